"""Files for a browser. A visitor or a model made them, so none may run as a page of the site."""

import re
from base64 import b64encode

from google_interactions import Media, Turn

from .http import WebResponse

# SVG and HTML can hold scripts, so they are missing here on purpose.
_SAFE_TYPES = re.compile(
    r"image/(png|jpeg|gif|webp|avif|heic|heif|bmp)|(audio|video)/[a-z0-9.-]+|application/pdf"
)
_RANGE = re.compile(r"bytes=([0-9]{1,15})-([0-9]{0,15})")


def files_of(turn: Turn) -> list[Media]:
    return [part for message in turn.messages for part in message.parts if isinstance(part, Media)]


def safe_type(media: Media) -> str:
    """Return the type under which a browser may get the file."""
    base = "audio/wav" if media.is_pcm else (media.mime_type or "").partition(";")[0].lower()
    return base if _SAFE_TYPES.fullmatch(base) else "application/octet-stream"


def data_url(media: Media) -> str:
    return f"data:{safe_type(media)};base64,{b64encode(media.playable().data or b'').decode()}"


def file_response(media: Media, range_header: str) -> WebResponse:
    data, content_type = media.playable().data or b"", safe_type(media)
    disposition = "attachment" if content_type.startswith("application/") else "inline"
    suffix = media.suffix if re.fullmatch(r"\.[a-z0-9]+", media.suffix) else ""
    headers = {
        "Content-Type": content_type,
        "Content-Disposition": f'{disposition}; filename="file{suffix}"',
        "Content-Security-Policy": "sandbox",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "private, no-cache",
        "Accept-Ranges": "bytes",  # Safari plays no sound or video without them.
    }
    if asked := _RANGE.fullmatch(range_header):
        first, last = int(asked[1]), min(int(asked[2] or len(data)), len(data) - 1)
        if first <= last:
            headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
            return WebResponse(status=206, headers=headers, body=data[first : last + 1])
    return WebResponse(headers=headers, body=data)
