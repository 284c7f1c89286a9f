"""Builds the model that the shared options describe."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import click

from google_interactions import Client, Model
from google_interactions.dialect_kit import merge_json

from .plugin_flags import flag_plugins, without_plugins

DEFAULT_MODEL = "gemini-3.6-flash"
NO_KEY = "never-sent"  # For a client that makes no request.


@dataclass(frozen=True)
class ModelChoice:
    """What the shared options asked for."""

    name: str
    """What `--model` gave: the name of a model, or of an entry in the bindings file."""
    settings: dict[str, Any]
    """An entry for `load_bindings` with the flags applied. It never holds a key."""
    schema: dict[str, Any] | None
    """The JSON Schema of the answer. It is not in `settings`."""
    max_retries: int | None
    plugins: Sequence[object]
    """The plugins that flags asked for."""

    @classmethod
    def of(
        cls,
        given: dict[str, Any],
        *,
        model: str | None,
        bindings: Path | None,
        dialect: str | None,
        search: bool,
        hosted: Sequence[str],
        schema: dict[str, Any] | None,
        max_retries: int | None,
        fallback: Sequence[str],
        cache: Path | None,
        upload: bool,
    ) -> Self:
        """Return the choice for these flags, which override the model's entry in `bindings`."""
        name, entry = _entry(model, bindings)
        plugins = flag_plugins(fallback, cache, upload)
        entry = without_plugins(entry, plugins)
        options = merge_json(entry.get("options", {}), given)
        for tool in ("google_search", *hosted) if search else hosted:
            if tool not in options.get("tools", ()):
                options["tools"] = [*options.get("tools", ()), tool]
        bound_schema = options.pop("output", None)
        settings = {**entry, **({"dialect": dialect} if dialect else {}), "options": options}
        schema = bound_schema if schema is None else schema
        return cls(
            name=name,
            settings=settings,
            schema=schema,
            max_retries=max_retries,
            plugins=list(plugins.values()),
        )

    def model(self, plugins: Iterable[object] = (), *, sends: bool = True) -> Model:
        """Return the model on a new client. Every option, the schema too, is its default.

        A model that will send nothing needs no key.
        """
        entry = dict(self.settings)
        if self.schema is not None:
            from google_interactions_batch import json_schema_output

            entry["options"] = {**entry["options"], "output": json_schema_output(self.schema)}
        client_options: dict[str, Any] = {
            "plugins": [*self.plugins, *plugins],
            "max_retries": self.max_retries,
        }
        if not sends:
            client_options["api_key"] = NO_KEY
        if entry.keys() <= {"model", "dialect", "options"}:  # This avoids importing marshmallow.
            name, options = entry.pop("model"), entry.pop("options")
            return Client(**client_options).model(name, **entry, **options)
        from google_interactions_bindings import load_bindings

        return load_bindings({self.name: entry})[self.name].model(**client_options)


def _entry(name: str | None, path: Path | None) -> tuple[str, dict[str, Any]]:
    if path is None:
        name = DEFAULT_MODEL if name is None else name
        return name, {"model": name}
    from google_interactions_bindings import load_bindings

    bindings = load_bindings(path)
    if name is None:
        name = next(iter(bindings)) if len(bindings) == 1 else "default"
    if name not in bindings:
        raise click.UsageError(
            f"{path} has no entry {name!r}. Give --model one of: {', '.join(bindings)}"
        )
    return name, bindings[name].settings
