"""What the Django app and the Flask app have in common."""

import os
import secrets
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from google_interactions import ToolError

HERE = Path(__file__).resolve().parent
DATA = Path(os.environ.get("CHAT_DATA", "."))
SECRET_KEY = os.environ.get("CHAT_SECRET_KEY")
if not SECRET_KEY:
    raise SystemExit("Set CHAT_SECRET_KEY to a long random string. It signs the visitors' cookies.")

MAX_MESSAGE = 4000
BAD_MESSAGE = f"A message has 1 to {MAX_MESSAGE} characters."


def local_time(time_zone: str) -> str:
    """Tell the date and time now in an IANA time zone, such as Europe/Oslo."""
    try:
        zone = ZoneInfo(time_zone)
    except (KeyError, ValueError, OSError):
        raise ToolError(f"There is no time zone named {time_zone!r}") from None
    return f"{datetime.now(zone):%A %d %B %Y, %H:%M}"


GOOGLE_INTERACTIONS = {
    "default": {
        "model": "gemini-3.6-flash",
        "options": {
            "system_instruction": "Answer briefly, in plain text without Markdown.",
            "tools": [local_time, "google_search"],
            "timeout": 120,
        },
    }
}


def new_token() -> str:
    return secrets.token_urlsafe(32)


def is_acceptable(message: str) -> bool:
    return bool(message.strip()) and len(message) <= MAX_MESSAGE
