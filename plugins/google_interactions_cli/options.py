"""The options that choose a model and say how to call it, which the commands share."""

import functools
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from google_interactions import Client, Model, Options
from google_interactions.dialect_kit import merge_json

DEFAULT_MODEL = "gemini-3.6-flash"
NO_KEY = "never-sent"  # For a client that makes no request.

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@dataclass(frozen=True)
class ModelChoice:
    """What the shared options asked for."""

    name: str
    """What `--model` gave: the name of a model, or of an entry in the bindings file."""
    settings: dict[str, Any]
    """An entry for `load_bindings` with the options laid over it: plain data, with no secret."""
    schema: dict[str, Any] | None
    """The JSON Schema of the answer. It is not in `settings`."""
    max_retries: int | None

    def model(self, plugins: Iterable[object] = ()) -> Model:
        """Return the model on a new client. Every option, the schema too, is its default."""
        entry = dict(self.settings)
        if self.schema is not None:
            from google_interactions_batch import json_schema_output

            entry["options"] = {**entry["options"], "output": json_schema_output(self.schema)}
        client_options: dict[str, Any] = {"plugins": plugins, "max_retries": self.max_retries}
        if entry.keys() <= {"model", "dialect", "options"}:  # Spares the import of marshmallow.
            name, options = entry.pop("model"), entry.pop("options")
            return Client(**client_options).model(name, **entry, **options)
        from google_interactions_bindings import load_bindings

        return load_bindings({self.name: entry})[self.name].model(**client_options)


def _json_object(text: str | bytes) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"It is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise click.BadParameter("It must be a JSON object")
    return value


def _pairs(texts: Iterable[str]) -> dict[str, str]:
    if bad := [text for text in texts if "=" not in text]:
        raise click.BadParameter(f"{bad[0]!r} has no '='")
    return dict(text.split("=", 1) for text in texts)


def _safety_settings(texts: Iterable[str]) -> list[dict[str, str]]:
    return [{"type": kind, "threshold": level} for kind, level in _pairs(texts).items()]


def _option(*names: str, convert: Callable[[Any], Any] = lambda value: value, **how: Any) -> Any:
    """An option that is None unless it is given."""
    return click.option(
        *names, callback=lambda _, __, value: None if value in (None, ()) else convert(value), **how
    )


bindings_option = click.option(
    "--bindings",
    type=_FILE,
    envvar="GOOGLE_INTERACTIONS_BINDINGS",
    show_envvar=True,
    help="A YAML file of named models.",
)
_OPTIONS = [
    _option(
        "--model",
        "-m",
        metavar="NAME",
        envvar="GOOGLE_INTERACTIONS_MODEL",
        show_envvar=True,
        help=f"A model, or an entry of --bindings. The default is {DEFAULT_MODEL}.",
    ),
    bindings_option,
    _option("--dialect", metavar="NAME", help="google_interactions (the default) or google_genai."),
    _option("--system", "--system-instruction", "-s", "system_instruction", help="How to behave."),
    _option("--thinking-level", metavar="LEVEL", help="Such as low or high."),
    _option("--thinking-summaries", type=click.Choice(["auto", "none"]), help="Show thoughts."),
    _option("--max-output-tokens", type=int, help="Thinking counts too."),
    _option("--stop", "stop_sequences", multiple=True, convert=list, help="End here. Repeatable."),
    _option("--seed", type=int, help="For sampling."),
    _option("--temperature", type=float, help="For sampling."),
    _option("--top-p", type=float, help="For sampling."),
    _option("--service-tier", metavar="TIER", help="Such as flex or priority."),
    _option(
        "--safety",
        "safety_settings",
        metavar="TYPE=THRESHOLD",
        multiple=True,
        convert=_safety_settings,
        help="Such as harassment=block_only_high. Repeatable.",
    ),
    _option(
        "--label", "labels", metavar="KEY=VALUE", multiple=True, convert=_pairs, help="Repeatable."
    ),
    click.option("--search", is_flag=True, help="Let the model use Google Search."),
    click.option(
        "--tool",
        "hosted",
        metavar="NAME",
        multiple=True,
        help="A hosted tool, such as url_context or code_execution. Repeatable.",
    ),
    _option("--tool-choice", metavar="MODE", help="auto, required, none or validated."),
    _option(
        "--schema",
        type=_FILE,
        convert=lambda path: _json_object(path.read_bytes()),
        help="A JSON Schema that the answer must fit.",
    ),
    _option("--extra", metavar="JSON", convert=_json_object, help="Merged into the request body."),
    _option("--timeout", type=float, metavar="SECONDS", help="For a call, with its retries."),
    _option("--max-retries", type=int, help="For each request."),
]


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options to a command, which gets them as one argument, `choice`."""

    @functools.wraps(command)
    def gather(
        model: str | None,
        bindings: Path | None,
        dialect: str | None,
        search: bool,
        hosted: tuple[str, ...],
        schema: dict[str, Any] | None,
        max_retries: int | None,
        **rest: Any,
    ) -> None:
        name, entry = _entry(model, bindings)
        given = {key: rest.pop(key) for key in list(rest) if key in Options.__optional_keys__}
        given = {key: value for key, value in given.items() if value is not None}
        options = merge_json(entry.get("options", {}), given)
        for tool in ("google_search", *hosted) if search else hosted:
            if tool not in options.get("tools", ()):
                options["tools"] = [*options.get("tools", ()), tool]
        bound_schema = options.pop("output", None)
        settings = {**entry, **({"dialect": dialect} if dialect else {}), "options": options}
        schema = bound_schema if schema is None else schema
        command(choice=ModelChoice(name, settings, schema, max_retries), **rest)

    decorated: Callable[..., None] = gather
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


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
