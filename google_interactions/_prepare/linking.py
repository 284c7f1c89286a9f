"""Lists a request's inline files, and puts its links in their place for sending."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from .._dialects.base import Dialect
from .._dialects.shapes import expect_base64
from .._errors import AuditError, ProtocolError
from .._records.attachments import MARK, Attachment, make_outline
from .._records.calls import ToolResult
from .._records.continuation import Continuation
from .._records.links import InlineFile, Link
from .._records.media import MAX_INLINE_BYTES, Media
from .._records.messages import Message, Part
from .._records.request import Request
from .._records.stand_ins import encode_outline, parse_outline, restore_media, with_stand_in

_Position = tuple[int, ...]


def inline_files(request: Request, dialect: Dialect, over: int) -> list[InlineFile]:
    """Return each distinct file of more than `over` bytes that has no link yet, oldest first."""
    history = request.continuation
    found = media_in(history.outlines, history.attachments, dialect, over) if history else []
    files = (InlineFile(media) for media in (*found, *request.media()) if media.uri is None)
    by_digest = {file.digest: file for file in files if file.is_larger_than(over)}
    linked = {link.file.digest for link in request.links}
    return [file for digest, file in by_digest.items() if digest not in linked]


def media_in(
    outlines: Sequence[bytes], attachments: Mapping[str, Attachment], dialect: Dialect, over: int
) -> list[Media]:
    """Return the files in some steps, and read none. One of up to `over` bytes may be left out."""
    found: list[Media] = []

    def note(media: Media) -> Media:
        found.append(media)
        return media

    attachments = dict(attachments)
    for outline in outlines:
        if len(outline) > over or MARK in outline:
            _replace_in_step(_parse(outline, attachments), attachments, dialect, note)
    return found


def set_aside_huge_files(
    messages: Sequence[Message],
) -> tuple[tuple[Message, ...], dict[str, Attachment]]:
    """Put stand-ins for the files too large to go inline, and return their attachments too."""
    attachments: dict[str, Attachment] = {}

    def swap(media: Media) -> Media:
        if media.size <= MAX_INLINE_BYTES:
            return media
        attachment = InlineFile(media).attachment
        attachments[attachment.digest] = attachment
        return with_stand_in(media, attachment)

    return replace_in_messages(tuple(messages), swap), attachments


def apply_links(request: Request, dialect: Dialect) -> Request:
    """Return the request that is encoded, audited and sent, in which linked files are URIs.

    Raises:
        AuditError: A link does not stand for the same bytes as its file.
    """
    for link in request.links:
        if not link.file.matches(size=link.size, sha256=link.sha256):
            raise AuditError(f"The copy at {link.uri} does not have the content of {link.file!r}")
    links = {link.file.digest: link for link in request.links}

    def swap(media: Media) -> Media:
        link = None if media.uri else links.get(InlineFile(media).digest)
        if link is None:
            return media
        return Media(kind=media.kind, mime_type=media.mime_type, uri=link.uri, **media.options)

    history = request.continuation
    return request.replace(
        messages=replace_in_messages(request.messages, swap),
        continuation=history and _link_history(history, dialect, swap, links),
    )


def replace_in_messages(
    messages: tuple[Message, ...], change: Callable[[Media], Media]
) -> tuple[Message, ...]:
    """Return messages with each file passed through, those in tool results included."""

    def replace(part: Part) -> Part:
        if isinstance(part, ToolResult) and any(isinstance(item, Media) for item in part.value):
            return dataclasses.replace(part, content=list(map(replace, part.value)))
        return change(part) if isinstance(part, Media) else part

    return tuple(Message(each.role, list(map(replace, each.parts))) for each in messages)


def _link_history(
    history: Continuation,
    dialect: Dialect,
    swap: Callable[[Media], Media],
    links: Mapping[str, Link],
) -> Continuation:
    attachments, outlines = dict(history.attachments), list(history.outlines)
    shortest = min(link.file.attachment.size for link in links.values())
    for index, outline in enumerate(outlines):
        if len(outline) < shortest and MARK not in outline:
            continue
        step = _parse(outline, attachments)
        linked = _replace_in_step(step, attachments, dialect, swap)
        if linked != step:
            _audit_step(step, linked, attachments, links)
            outlines[index] = encode_outline(linked, attachments)
    return dataclasses.replace(history, outlines=tuple(outlines), attachments=attachments)


def _parse(outline: bytes, attachments: dict[str, Attachment]) -> dict[str, Any]:
    """Parse a step without its large strings, and add any that were inline to `attachments`."""

    def attach(data: bytes) -> Attachment:
        attachment = Attachment.of(data)
        attachments[attachment.digest] = attachment
        return attachment

    step: dict[str, Any] = parse_outline(make_outline(outline, attach))
    return step


def _replace_in_step(
    step: dict[str, Any],
    attachments: Mapping[str, Attachment],
    dialect: Dialect,
    change: Callable[[Media], Media],
) -> dict[str, Any]:
    def change_stand_in(stand_in: Media) -> Media:
        media = restore_media(stand_in, attachments)
        changed = change(media)
        return stand_in if changed is media else changed

    return dialect.replace_media([step], change_stand_in)[0]


def _audit_step(
    step: object, linked: object, attachments: Mapping[str, Attachment], links: Mapping[str, Link]
) -> None:
    """Check the dialect's work without its help: each link is where its file was, and no more."""
    before, after = set(_values(step)), set(_values(linked))
    expected = set()
    for position, value in before - after:
        content = b""
        with suppress(ProtocolError):  # Then the value that went was no file, and has no link.
            content = expect_base64(value, "A linked file")
        media = restore_media(Media(kind="document", mime_type=None, data=content), attachments)
        link = links.get(InlineFile(media).digest)
        expected.add((position, link and link.uri))
    if expected != after - before:
        raise AuditError("The encoded request differs from the call: linking changed its history")


def _values(value: object, position: _Position = ()) -> Iterator[tuple[_Position, object]]:
    """Yield each value with its place in the lists around it, whatever the dialect's keys are."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _values(item, (*position, index))
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in ("mime_type", "mimeType"):  # A type may get its standard spelling.
                yield from _values(item, position)
    else:
        yield position, value
