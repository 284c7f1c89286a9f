"""Builds the bundled plugins that an entry names, since YAML cannot hold objects."""

import importlib
import inspect
from collections.abc import Iterable, Mapping

from google_interactions import RequestError

# Each is imported only when an entry names it.
_CLASSES = {
    "budget": ("google_interactions_cost", "Budget"),
    "cache": ("google_interactions_cache", "Cache"),
    "fallback": ("google_interactions_fallback", "Fallback"),
    "rate_limit": ("google_interactions_ratelimit", "RateLimit"),
    "uploads": ("google_interactions_files", "Uploads"),
}


def as_list(plugins: object) -> object:
    """Return `{cache: a, fallback: b}` as `[{cache: a}, {fallback: b}]`, and else `plugins`."""
    if isinstance(plugins, Mapping):
        return [{name: arguments} for name, arguments in plugins.items()]
    return plugins


def build_plugins(items: Iterable[object]) -> list[object]:
    """Return the plugins for a list of objects, names, and mappings from a name to arguments."""
    plugins = []
    for item in items:
        named = {item: None} if isinstance(item, str) else item
        if not isinstance(named, Mapping):
            plugins.append(item)
        elif len(named) != 1:
            raise RequestError(
                f"each item names one plugin, but one has {list(named)}. Indent a plugin's "
                "arguments below its name"
            )
        else:
            plugins.append(_build(*next(iter(named.items()))))
    return plugins


def _build(name: str, arguments: object) -> object:
    if name not in _CLASSES:
        raise RequestError(
            f"{name!r} is not one of {', '.join(_CLASSES)}. To insist on an installed plugin, "
            "list it under require"
        )
    module, class_name = _CLASSES[name]
    plugin_class = getattr(importlib.import_module(module), class_name)
    keywords = dict(arguments) if isinstance(arguments, Mapping) else {}
    if isinstance(arguments, Mapping):
        arguments = keywords.pop("models", None) if name == "fallback" else None
    if arguments is False:
        raise RequestError(f"{name} cannot be false. To go without it, leave it out")
    if arguments is None or arguments is True:
        arguments = []
    positional = arguments if isinstance(arguments, list) else [arguments]
    signature = inspect.signature(plugin_class)
    try:
        signature.bind(*positional, **keywords)
    except TypeError as error:
        raise RequestError(f"{name}: {error}. It takes {', '.join(signature.parameters)}") from None
    return plugin_class(*positional, **keywords)
