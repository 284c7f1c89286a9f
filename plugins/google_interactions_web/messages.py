"""A message, as a page needs it."""

import re
from bisect import bisect_left
from typing import Any

from google_interactions import Message, Reply
from google_interactions_search import search_suggestions

_TWO_UNITS = re.compile("[\U00010000-\U0010ffff]")


def message_data(message: Message | Reply[Any]) -> dict[str, Any]:
    """Return a reply, or one of `chat.messages`, as JSON data for a browser.

    Offsets count UTF-16 units, as JavaScript does. A `url` that is not http(s) becomes None.
    """
    text = message.text
    wide = [found.start() for found in _TWO_UNITS.finditer(text)] if message.citations else []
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
    }


def _web_link(url: str | None) -> str | None:
    return url if url and url.lower().startswith(("http://", "https://")) else None
