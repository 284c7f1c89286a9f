"""Reads server-sent events strictly, with sseclient-py.

By itself, that library replaces invalid UTF-8, dispatches a half-received last event, and drops the
bare JSON with which a server may explain why it stops. This module prevents all three.
"""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from sseclient import SSEClient

from .._errors import ProtocolError

# A reply holds at most 65,536 tokens, so no real stream has this many lines. An endless stream of
# tiny lines reaches this limit long before the limit on bytes.
_MAX_LINES = 2_000_000
_MAX_TRAILER_BYTES = 1 << 20
_LF, _CR = b"\n\r"
# Nearly every event arrives whole, with one line of data. Reading those here, and only the others
# with sseclient-py, saves a quarter of a stream's CPU time.
_USUAL_EVENT = re.compile(rb"(?:event:[^\r\n]*+\r?\n)?data: ([^\r\n]*+)\r?\n\r?\n")


class _EndOfBody(Exception):
    """Stops sseclient-py before it can flush an unfinished event."""


class EventReader:
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = chunks
        # The chunks since the one in which the last event ended. The first may start in mid-line.
        self._recent = [b"\n"]

    def __iter__(self) -> Iterator[str]:
        """Yield each whole event's data."""
        recent, chunks = self._recent, self._checked()
        try:
            for chunk in chunks:
                position = 0
                while usual := _USUAL_EVENT.match(chunk, position):
                    position, data = usual.end(), usual[1].decode()
                    # An error's bare JSON may come before [DONE], so those chunks are kept.
                    if data != "[DONE]":
                        del recent[:-1]
                    yield data
                if position < len(chunk):
                    for event in SSEClient(_to_end_of_event(chunk[position:], chunks)).events():
                        if event.data != "[DONE]":
                            del recent[:-1]
                        yield event.data
        except _EndOfBody:
            return

    def trailer(self) -> bytes | None:
        """Return the JSON that stands outside any event at the end of the body, if any does."""
        tail = b"".join(self._recent)[-_MAX_TRAILER_BYTES:].decode(errors="replace")
        for found in islice(re.finditer(r"\n[\[{]", tail), 3):
            start = found.start() + 1
            try:
                _, end = json.JSONDecoder().raw_decode(tail, start)
            except (ValueError, RecursionError):
                continue
            return tail[start:end].encode()
        return None

    def _checked(self) -> Iterator[bytes]:
        decoder, lines, mid_character = codecs.getincrementaldecoder("utf-8")(), 0, False
        for chunk in self._chunks:
            if mid_character or not chunk.isascii():
                try:
                    decoder.decode(chunk)
                except UnicodeDecodeError as error:
                    yield chunk[: max(0, error.start - len(decoder.getstate()[0]))]
                    raise ProtocolError("The stream is not valid UTF-8") from None
                mid_character = bool(decoder.getstate()[0])
            self._recent.append(chunk)
            if _LF in chunk or _CR in chunk:  # Most chunks of a large event have no line break.
                lines += chunk.count(_LF) or chunk.count(_CR)
                if lines > _MAX_LINES:
                    raise ProtocolError(f"The stream has over {_MAX_LINES:,} lines, and no end")
            yield chunk
        raise _EndOfBody


def _to_end_of_event(chunk: bytes, following: Iterator[bytes]) -> Iterator[bytes]:
    """Yield chunks up to the first one that ends where an event does."""
    yield chunk
    while not chunk.endswith((b"\n\n", b"\r\n\r\n")):
        yield (chunk := next(following))
