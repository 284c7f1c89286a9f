"""`google-interactions ask`."""

import dataclasses
import json
import os
import sys
from pathlib import Path
from typing import Any

import click

from google_interactions import InteractionsError, Media, OutputError, Reply
from google_interactions_cost import price

from .answer import describe_tokens, require_whole, save_media, show_answer
from .approval import Approver
from .attachments import attachment
from .model_choice import ModelChoice
from .options import model_options, raw_option
from .terminal import note, write
from .tool_options import tool_options

_MAX_INPUT_BYTES = 100_000_000  # The service takes no larger request.


@click.command()
@click.argument("prompt", nargs=-1)
@click.option(
    "--attach",
    "-a",
    metavar="PATH_OR_URL",
    multiple=True,
    help="A file to send. Add ';type=MIME' to name its type. Repeatable.",
)
@click.option(
    "--output",
    "-o",
    "target",
    metavar="FILE",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Save the generated image, speech or video here.",
)
@click.option("--footnotes", is_flag=True, help="Wait, and put the sources in the answer.")
@click.option("--json", "as_json", is_flag=True, help="Write the reply as one line of JSON.")
@click.option("--usage", is_flag=True, help="Report the tokens and the price.")
@raw_option
@model_options
@tool_options
def ask(
    choice: ModelChoice,
    approver: Approver | None,
    prompt: tuple[str, ...],
    attach: tuple[str, ...],
    target: Path | None,
    footnotes: bool,
    as_json: bool,
    usage: bool,
    raw: bool,
) -> None:
    """Stream the answer to PROMPT. Text that is piped in goes before it."""
    structured = choice.schema is not None
    if footnotes and (as_json or structured):
        raise click.UsageError("--footnotes cannot go with --json or a schema")
    if target and not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
        raise click.UsageError(f"--output: {target.parent} is not a folder that can be written to")
    model = choice.model([approver] if approver else [])
    files = [attachment(each) for each in attach]
    text = "\n\n".join(part for part in (_piped_text(), " ".join(prompt)) if part.strip())
    if not text and not files:
        raise click.UsageError("Give a prompt, as an argument or on standard input")
    parts: list[Media | str] = [*files, text] if text else [*files]
    try:
        stream = model.run_stream(parts, approve=approver) if approver else model.stream(parts)
        if as_json:
            with stream:
                reply = stream.reply()
            write(json.dumps(_as_data(reply, target)) + "\n")
        else:
            reply = show_answer(
                stream,
                structured=structured,
                raw=raw,
                footnotes=footnotes,
                target=target,
            )
    except InteractionsError as error:
        if as_json and error.partial_text:
            note(error.partial_text)
        if isinstance(error, OutputError) and error.reply:
            require_whole(error.reply)
        raise
    if usage:
        cost = price(reply)
        note(f"{describe_tokens(reply.usage)}, {'price unknown' if cost is None else f'${cost:f}'}")
    require_whole(reply)
    if target and all(media.uri for media in reply.media):
        raise click.ClickException(
            f"The model generated no file, so {target} was not written. Choose an image or speech "
            "model with --model, or save text with > FILE"
        )


def _piped_text() -> str:
    if sys.stdin.isatty():
        return ""
    data = sys.stdin.buffer.read(_MAX_INPUT_BYTES + 1)
    if len(data) > _MAX_INPUT_BYTES:
        raise click.UsageError("Standard input is over the service's 100 MB for a request")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise click.UsageError(
            f"Standard input is not UTF-8 text (byte {error.start}). Convert it, or use --attach"
        ) from None


def _as_data(reply: Reply[Any], target: Path | None) -> dict[str, Any]:
    usage, cost = reply.usage, price(reply)
    counts = ("input", "output", "total", "thought", "tool_use", "cached")
    return {
        "status": reply.status,
        "model": reply.model,
        "text": reply.text,
        "parsed": None if reply.output_json is None else reply.parsed,
        "thoughts": reply.thoughts,
        "citations": [citation.as_dict() for citation in reply.citations],
        "hosted": [dataclasses.asdict(use) for use in reply.hosted],
        "files": save_media(reply, target),
        "usage": usage and {f"{name}_tokens": getattr(usage, f"{name}_tokens") for name in counts},
        "cost": None if cost is None else float(cost),
    }
