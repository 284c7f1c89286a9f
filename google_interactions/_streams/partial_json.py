"""Parses JSON text as it arrives, reading each character once.

The published partial parsers either start again for each piece, which takes quadratic time, or
show nothing of a string until it ends. This one is lenient, because the whole text is parsed
strictly when the reply is built.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from .._errors import ProtocolError
from .._json import MAX_DEPTH, decode_json

_OPENING = re.compile(r"\s*+(?:`{3,}+\w*+\s*+)?")  # The text may be inside a Markdown fence.
_TOKEN = re.compile(r'[\s,:]*+([\[\]{}"]|[^\s,:\[\]{}"]*+)')
_STRING_BODY = re.compile(r'(?:[^"\\]++|\\u[0-9a-fA-F]{4}|\\[^u])*+')
_STRINGS = json.JSONDecoder(strict=False)
_LONGEST_TOKEN = 5000


@dataclass
class _Open:
    """An array or an object that has not ended, with its finished members."""

    members: Any
    key: str | None = None
    """In an object, the key of the value that is being read."""

    @property
    def wants_key(self) -> bool:
        return isinstance(self.members, dict) and self.key is None

    def add_to(self, members: Any, value: object) -> None:
        if isinstance(members, list):
            members.append(value)
        else:
            members[self.key] = value


class PartialJSON:
    """One JSON text. Whatever follows the value, or a fault in it, is ignored."""

    def __init__(self) -> None:
        self.has_grown = False
        """Whether `snapshot` would show something new."""
        self._stack = [_Open([])]  # The outermost array receives the whole value.
        self._string: list[str] | None = None
        self._string_length = 0
        self._unread = ""
        self._started = self._stopped = False

    @property
    def snapshot_cost(self) -> int:
        """Roughly how many pointers `snapshot` would copy."""
        return sum(len(each.members) for each in self._stack) + self._string_length // 8

    def feed(self, piece: str) -> None:
        if self._stopped:
            return
        text = self._unread + piece
        try:
            self._unread = text[self._read(text) :]
        except (ValueError, ProtocolError):
            self._stopped = True
        self._stopped |= len(self._unread) > _LONGEST_TOKEN

    def snapshot(self) -> Any:
        """Return the value so far. Only the parts that can still change are copied."""
        self.has_grown = False
        unfinished: list[Any] = []
        if self._string is not None and not self._stack[-1].wants_key:
            unfinished = self._string = ["".join(self._string)]
        for each in reversed(self._stack):
            members = each.members.copy()
            if unfinished:
                each.add_to(members, unfinished[0])
            unfinished = [members]
        return unfinished[0][0]

    def _read(self, text: str) -> int:
        """Read all that is certain, and return the position of the rest."""
        position = 0
        if not self._started:
            position = _match(_OPENING, text, 0).end()
            if text[position:] in ("", "`", "``"):
                return 0
            self._started = True
        while position < len(text) and not self._stopped:
            if self._string is not None:
                position = self._read_string(self._string, text, position)
                if self._string is not None:
                    break
                continue
            found = _match(_TOKEN, text, position)
            if found.end() == len(text) and found[1] not in ("[", "]", "{", "}", '"'):
                return found.start(1)  # The number 1 may still become 12.
            self._read_token(found[1])
            position = found.end()
        return position

    def _read_token(self, token: str) -> None:
        wants_key = self._stack[-1].wants_key
        if token == '"':
            self._string = []
            self.has_grown |= not wants_key
        elif token in ("]", "}") and len(self._stack) > 1:
            self._finish(self._stack.pop().members)
        elif wants_key or len(self._stack) > MAX_DEPTH:
            raise ValueError("not JSON")
        elif token in ("[", "{"):
            self._stack.append(_Open([] if token == "[" else {}))
            self.has_grown = True
        else:
            self._finish(decode_json(token))
            self.has_grown = True

    def _read_string(self, pieces: list[str], text: str, start: int) -> int:
        end = _match(_STRING_BODY, text, start).end()
        piece = _STRINGS.decode(f'"{text[start:end]}"')
        is_closed = text.startswith('"', end)
        if not is_closed and "\ud800" <= piece[-1:] <= "\udbff":  # Wait for the pair's other half.
            end -= 1 if text[end - 1] == piece[-1] else len(r"\ud800")
            piece = piece[:-1]
        pieces.append(piece)
        self._string_length += len(piece)
        top = self._stack[-1]
        self.has_grown |= bool(piece) and not top.wants_key
        if not is_closed:
            return end
        self._string, self._string_length = None, 0
        if top.wants_key:
            top.key = "".join(pieces)
        else:
            self._finish("".join(pieces))
        return end + 1

    def _finish(self, value: object) -> None:
        top = self._stack[-1]
        top.add_to(top.members, value)
        top.key = None
        self._stopped = len(self._stack) == 1


def _match(pattern: re.Pattern[str], text: str, position: int) -> re.Match[str]:
    found = pattern.match(text, position)
    assert found  # Each of the patterns matches an empty string.
    return found
