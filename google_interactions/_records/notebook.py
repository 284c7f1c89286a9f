"""How media and replies are shown in a notebook. Imported on first use."""

import base64
from collections.abc import Iterable
from html import escape

from .media import MAX_INLINE_BYTES, Media

_NATIVE_IMAGES = ("image/png", "image/jpeg", "image/gif")
_TAGS = {
    "image": '<img src="{}" style="max-width: 100%">',
    "audio": '<audio controls src="{}"></audio>',
    "video": '<video controls src="{}" style="max-width: 100%"></video>',
}


def media_bundle(media: Media) -> dict[str, str]:
    if not _can_show(media):
        return {"text/plain": repr(media)}
    if media.mime_type in _NATIVE_IMAGES:
        return {media.mime_type: _base64(media), "text/plain": repr(media)}
    return {"text/html": _element(media), "text/plain": repr(media)}


def reply_html(text_html: str, media: Iterable[Media]) -> str:
    """Return a reply's HTML. The text is not rendered as Markdown, which could load images."""
    # The classes keep Jupyter from reading two prices in dollars as a formula.
    classes = 'class="tex2jax_ignore mathjax_ignore"'
    return "".join([f"<div {classes}>{text_html}</div>", *map(_element, media)])


def _can_show(media: Media) -> bool:
    return media.kind in _TAGS and 0 < media.size <= MAX_INLINE_BYTES


def _element(media: Media) -> str:
    if not _can_show(media):
        return f"<pre>{escape(repr(media))}</pre>"
    media = media.playable()
    return _TAGS[media.kind].format(f"data:{escape(media.mime_type or '')};base64,{_base64(media)}")


def _base64(media: Media) -> str:
    return base64.b64encode(media.data or b"").decode()
