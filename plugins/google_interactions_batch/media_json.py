"""Converts `Media` to and from plain JSON data."""

import base64
from collections.abc import Mapping
from typing import Any

from google_interactions import Media


def dump_media(media: Media) -> dict[str, Any]:
    data = None if media.data is None else base64.b64encode(media.data).decode()
    fields = {"kind": media.kind, "mime_type": media.mime_type, "data": data, "uri": media.uri}
    return fields | media.options


def load_media(saved: Mapping[str, Any]) -> Media:
    data = None if saved["data"] is None else base64.b64decode(saved["data"])
    return Media(**{**saved, "data": data})
