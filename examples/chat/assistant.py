"""What the Django app and the Flask app have in common: the model, its tools and the limits."""

import os
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from google_interactions import Chat, Model, ToolError, needs_approval
from google_interactions_web import conversation_data

HERE = Path(__file__).resolve().parent
DATA = Path(os.environ.get("CHAT_DATA", ".")).resolve()
SECRET_KEY = os.environ.get("CHAT_SECRET_KEY")
# The public name of a deployed app. With it, cookies travel only over HTTPS.
HOST = os.environ.get("CHAT_HOST")

if not SECRET_KEY:
    raise SystemExit("Set CHAT_SECRET_KEY to a long random string. It signs the visitors' cookies.")
if not (HERE / "static" / "vendor").is_dir():
    raise SystemExit(f"Run `npm ci` in {HERE}. It installs the page's libraries.")

COOKIE_LIFETIME = timedelta(days=365)
LIMITS = {"max_characters": 50_000, "max_file_bytes": 10_000_000}
PAGE_SIZE = 30


def local_time(time_zone: str) -> str:
    """Tell the date and time now in an IANA time zone, such as Europe/Oslo."""
    try:
        zone = ZoneInfo(time_zone)
    except (KeyError, ValueError, OSError):
        raise ToolError(f"There is no time zone named {time_zone!r}") from None
    return f"{datetime.now(zone):%A %d %B %Y, %H:%M}"


@needs_approval
def contact_support(subject: str, body: str) -> str:
    """Leave a note for the people who run this site. The user is asked to approve it first."""
    with (DATA / "support.log").open("a", encoding="utf-8") as notes:
        notes.write(f"{subject!r}: {body!r}\n")
    return "The note was saved."


GOOGLE_INTERACTIONS = {
    "default": {
        "model": "gemini-3.6-flash",
        "options": {
            "system_instruction": "Answer briefly. Use Markdown where it helps.",
            "tools": [local_time, contact_support, "google_search"],
            "timeout": 300,
        },
    }
}


def open_chat(model: Model, storage: str, visitor: str, id: str) -> Chat:
    """The browser chooses `id`, but `visitor` comes from a signed cookie, and keeps others out."""
    return model.chat(storage=storage, id=f"{visitor}/{id}", max_history_tokens=200_000)


def list_chats(model: Model, storage: str, visitor: str, after: str | None) -> dict[str, Any]:
    """Return a page of the visitor's conversations, and the cursor of the next page."""
    prefix = f"{visitor}/"
    page = model.client.conversations(storage, prefix=prefix, limit=PAGE_SIZE, after=after or None)
    return {
        "conversations": [conversation_data(c) | {"id": c.id.removeprefix(prefix)} for c in page],
        "next": page[-1].cursor if len(page) == PAGE_SIZE else None,
    }
