"""A message or a conversation, as a page needs it."""

import re
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

from google_interactions import Conversation, Media, Message, Reply
from google_interactions_search import search_suggestions

from .files import data_url, safe_type

_TWO_UNITS = re.compile("[\U00010000-\U0010ffff]")


def message_data(
    message: Message | Reply[Any], *, url_for: Callable[[Media], str] = data_url
) -> dict[str, Any]:
    """Return a reply, or one of `chat.messages`, as JSON data for a browser.

    Offsets count UTF-16 units, as JavaScript does. A link that is not http(s) becomes None.

    Args:
        message: What to show.
        url_for: Returns the address of a file's content. The default is a data URL.
    """
    text = message.text
    wide = [found.start() for found in _TWO_UNITS.finditer(text)] if message.citations else []
    parts = message.parts if isinstance(message, Message) else message.media
    return {
        "role": message.role if isinstance(message, Message) else "assistant",
        "text": text,
        "citations": [
            {
                "url": _web_link(citation.url),
                "title": citation.title,
                "start": citation.start + bisect_left(wide, citation.start),
                "end": citation.end + bisect_left(wide, citation.end),
            }
            for citation in message.citations
        ],
        "search_suggestions": search_suggestions(message),
        "files": [
            {
                "kind": part.kind,
                "mime_type": safe_type(part),
                "url": url_for(part) if part.uri is None else _web_link(part.uri),
            }
            for part in parts
            if isinstance(part, Media)
        ],
    }


def conversation_data(conversation: Conversation) -> dict[str, Any]:
    """Return a listed `conversation` as JSON data, without its metadata, which stays private."""
    return {
        "id": conversation.id,
        "title": conversation.title,
        "status": conversation.status,
        "created": conversation.created and conversation.created.isoformat(),
        "updated": conversation.updated and conversation.updated.isoformat(),
        "cursor": conversation.cursor,
    }


def _web_link(url: str | None) -> str | None:
    return url if url and url.lower().startswith(("http://", "https://")) else None
