"""Finds conversations and lays their turns out as plain text, for the admin."""

import json
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from google_interactions import Client, Conversation, Media, Message, Text, Turn

PAGE_SIZE = 50
SEARCHED_AT_ONCE = 1000


class Found(NamedTuple):
    conversations: list[Conversation]
    next_cursor: str | None
    """Where the list goes on, or None at its end."""


class TranscriptRow(NamedTuple):
    """One item of a transcript."""

    label: str
    text: str


@cache
def offline_client() -> Client:
    """Return a client that is used only on stores, so that the project needs no API key."""
    return Client("unused")


def find(storage: str, *, words: str, prefix: str, status: Any, after: str | None) -> Found:
    """Return a page. No index holds the words, so a search looks at a limited number at once."""
    limit = SEARCHED_AT_ONCE if words.strip() else PAGE_SIZE + 1
    listed = offline_client().conversations(
        storage, prefix=prefix, status=status, limit=limit, after=after
    )
    matches = [each for each in listed if _has_words(each, words)]
    if len(matches) > PAGE_SIZE:
        return Found(matches[:PAGE_SIZE], matches[PAGE_SIZE - 1].cursor)
    return Found(matches, listed[-1].cursor if len(listed) == limit else None)


def _has_words(conversation: Conversation, words: str) -> bool:
    metadata = json.dumps(conversation.metadata, ensure_ascii=False)
    text = f"{conversation.id} {conversation.title} {metadata}".casefold()
    return all(word in text for word in words.casefold().split())


def last_turns(storage: str, id: str, count: int) -> list[Turn]:
    # Each turn says which dialect reads it, so the model's name does not matter.
    return offline_client().model("unused").chat(storage, id).turns(last=count)


def rows_of(turn: Turn) -> list[TranscriptRow]:
    """Return the input, then the tool calls, and then the answers."""
    rows = [
        TranscriptRow("User", _as_text(each.parts)) for each in turn.messages if each.role == "user"
    ]
    for call in turn.calls:
        rows.append(
            TranscriptRow(f"Call ({call.state})", f"{call.name} {_as_json(call.arguments)}")
        )
        if result := call.result:
            value = result.value
            text = _as_json(value) if isinstance(value, dict) else _as_text(value)
            rows.append(TranscriptRow("Error" if result.is_error else "Result", text))
    for message in turn.messages:
        if message.role == "assistant":
            rows += _answer_rows(message)
    return rows


def _answer_rows(message: Message) -> list[TranscriptRow]:
    rows = [
        TranscriptRow("Hosted tool", f"{use.tool} {_as_json(use.arguments)}")
        for use in message.hosted
    ]
    rows.append(TranscriptRow("Assistant", _as_text(message.parts)))
    if sources := dict.fromkeys(each.url or each.title or "" for each in message.citations):
        rows.append(TranscriptRow("Sources", "\n".join(sources)))
    return rows


def _as_text(parts: Iterable[object]) -> str:
    """Return parts as text. A file is only described, so its bytes are never read or served."""
    lines = []
    for part in parts:
        if isinstance(part, Text):
            lines.append(part.text)
        elif isinstance(part, Media):
            described = filter(None, (part.mime_type or part.kind, part.uri))
            lines.append(f"[File: {', '.join(described)}]")
    return "\n".join(lines)


def _as_json(value: object) -> str:
    # A model can write half a surrogate pair, which a page cannot hold.
    return json.dumps(value, ensure_ascii=False, indent=2).encode(errors="replace").decode()
