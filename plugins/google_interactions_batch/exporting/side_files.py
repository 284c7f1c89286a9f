"""The folder beside an export, for generated files and for text that no cell can hold."""

import re
from pathlib import Path

from google_interactions import Media


def side_folder(export: Path) -> Path:
    return export.with_name(f"{export.stem}-files")


def save_media(export: Path, name: str, media: Media) -> str:
    """Save a generated file, and return its path from the export's folder, or else its URL."""
    if media.data is None:
        return str(media.uri)
    return _save(export, name, media.suffix, media.playable().data or b"")


def save_text(export: Path, name: str, text: str) -> str:
    """Save text, and return its path from the export's folder."""
    return _save(export, name, ".txt", text.encode())


def _save(export: Path, name: str, ending: str, content: bytes) -> str:
    folder = side_folder(export)
    folder.mkdir(exist_ok=True)
    path = folder / (re.sub(r"[^A-Za-z0-9_-]+", "_", name) + ending)
    path.write_bytes(content)
    return f"{folder.name}/{path.name}"
