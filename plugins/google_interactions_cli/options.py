"""The options that choose a model and say how to call it, which the commands share."""

import functools
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from google_interactions import Options

from .model_choice import DEFAULT_MODEL, ModelChoice

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_CHOOSING = ("model", "bindings", "dialect", "search", "hosted", "schema", "max_retries")
_PLUGINS = ("fallback", "cache", "upload")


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
    type=FILE,
    envvar="GOOGLE_INTERACTIONS_BINDINGS",
    show_envvar=True,
    help="A YAML file of named models.",
)
raw_option = click.option("--raw", is_flag=True, help="Do not render Markdown on a terminal.")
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
        "--modality",
        "modalities",
        type=click.Choice(["text", "image", "audio", "video"]),
        multiple=True,
        convert=list,
        help="A kind of output to ask for. Repeatable.",
    ),
    _option("--aspect-ratio", metavar="W:H", help="Ask for an image of this shape."),
    _option("--image-size", metavar="SIZE", help="Ask for an image of this size, such as 2K."),
    _option("--voice", metavar="NAME", help="Ask for speech in this voice, such as Kore."),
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
        type=FILE,
        convert=lambda path: _json_object(path.read_bytes()),
        help="A JSON Schema that the answer must fit.",
    ),
    _option("--extra", metavar="JSON", convert=_json_object, help="Merged into the request body."),
    _option("--timeout", type=float, metavar="SECONDS", help="For a call, with its retries."),
    _option("--max-retries", type=int, help="For each request."),
    _option("--reasks", type=int, help="Times to ask again for an answer that misses --schema."),
    click.option(
        "--fallback",
        metavar="MODEL",
        multiple=True,
        help="A model to try after an overload, a server error or a quota. Repeatable.",
    ),
    click.option(
        "--cache",
        type=click.Path(file_okay=False, path_type=Path),
        help="Keep replies here, and reuse them for identical requests.",
    ),
    click.option(
        "--upload",
        is_flag=True,
        help="Send files over 1 MB through Google's Files API, which keeps them for 48 hours.",
    ),
]


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options to a command, which gets them as one argument, `choice`."""

    @functools.wraps(command)
    def gather(**values: Any) -> None:
        choosing = {key: values.pop(key) for key in _CHOOSING + _PLUGINS}
        call = {key: values.pop(key) for key in list(values) if key in Options.__optional_keys__}
        given = {key: value for key, value in call.items() if value is not None}
        command(choice=ModelChoice.of(given, **choosing), **values)

    decorated: Callable[..., None] = gather
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
