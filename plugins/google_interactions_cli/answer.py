"""Shows a reply: the answer on standard output, and all else on standard error."""

import os
import tempfile
from pathlib import Path
from typing import Any

import click

from google_interactions import (
    InteractionsError,
    Reply,
    Stream,
    TextDelta,
    ThoughtDelta,
    ToolCall,
    Usage,
)

from .answer_output import answer_output
from .terminal import TRUNCATED, note, one_line

_LONGEST_QUOTE = 72


class Truncated(click.ClickException):
    exit_code = TRUNCATED


def show_answer(
    stream: Stream[Any],
    *,
    structured: bool,
    raw: bool,
    footnotes: bool = False,
    target: Path | None = None,
) -> Reply[Any]:
    """Read the stream to its end. JSON and text with footnotes are written only when whole."""
    live = not (structured or footnotes)
    output = answer_output(markdown=live and not raw)
    try:
        with stream:
            for event in stream:
                if isinstance(event, ThoughtDelta):
                    output.pause()
                    note(event.text, end="" if event.text.endswith("\n") else "\n")
                elif isinstance(event, TextDelta) and event.text and live:
                    output.write(event.text)
                elif isinstance(event, ToolCall):  # The next round's text starts on a new line.
                    output.close()
                    output = answer_output(markdown=live and not raw)
            reply = stream.reply()
        if not live:
            output.write((reply.output_json or "") if structured else reply.footnoted())
    except InteractionsError as error:
        if not live and error.partial_text:  # Show the text, but not as if it were the answer.
            note(error.partial_text)
        raise
    finally:
        output.close()
    if not footnotes:
        _note_sources(reply)
    for place in save_media(reply, target):
        note(f"File: {one_line(place)}")
    return reply


def require_whole(reply: Reply[Any]) -> None:
    if reply.status == "incomplete":
        raise Truncated("The answer was cut short. Raise --max-output-tokens")
    if reply.status != "completed":
        raise click.ClickException("The model called a function instead of answering")


def save_media(reply: Reply[Any], target: Path | None = None) -> list[str]:
    """Write the generated files, and return where each is.

    The first goes to `target`. The others get new names, beside it or in the current directory.
    """
    places = []
    folder = target.parent if target else Path()
    for media in reply.media:
        if media.uri is not None:
            places.append(media.uri)
            continue
        if target is None:
            handle, name = tempfile.mkstemp(media.suffix, "gemini-", folder)
            os.close(handle)
            target = folder / Path(name).name
        places.append(str(media.save(target)))
        target = None
    return places


def describe_tokens(usage: Usage | None) -> str:
    if usage is None:
        return "No tokens reported"
    return f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"


def _note_sources(reply: Reply[Any]) -> None:
    """List the sources. The answer is already printed, so each source quotes the passage it
    supports.
    """
    passages: dict[str, list[str]] = {}
    for cited in reply.citations:
        if source := one_line(f"{cited.title or ''} {cited.url or ''}"):
            passages.setdefault(source, []).append(one_line(reply.text[cited.start : cited.end]))
    if passages:
        note("\nSources:")
    for number, (source, quotes) in enumerate(passages.items(), 1):
        note(f"[{number}] {source}")
        for quote in filter(None, quotes):
            note(f'    "{quote[:_LONGEST_QUOTE]}{"..." if quote[_LONGEST_QUOTE:] else ""}"')
