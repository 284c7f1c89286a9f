"""The plugins that `--fallback`, `--cache` and `--upload` add to a client."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any


def flag_plugins(fallback: Sequence[str], cache: Path | None, upload: bool) -> dict[str, object]:
    """Return each plugin that was asked for, under the name that it has in a bindings file."""
    plugins: dict[str, object] = {}
    if fallback:
        from google_interactions_fallback import Fallback

        plugins["fallback"] = Fallback(*fallback)
    if cache:
        from google_interactions_cache import Cache

        plugins["cache"] = Cache(cache)
    if upload:
        from google_interactions_files import Uploads

        plugins["uploads"] = Uploads()
    return plugins


def without_plugins(entry: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Return a binding's entry without the plugins of these names, which flags replace."""
    if not (listed := entry.get("client", {}).get("plugins")):
        return entry
    kept = [x for x in listed if (next(iter(x)) if isinstance(x, Mapping) else x) not in names]
    return {**entry, "client": {**entry["client"], "plugins": kept}}
