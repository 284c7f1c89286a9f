"""Refuses a request whose inline files the service would refuse."""

from .._dialects.base import Dialect
from .._errors import RequestError
from .._records.media import MAX_INLINE_BYTES, MAX_REQUEST_BYTES, Media
from .._records.request import Request

_MAX_INLINE_PDF_BYTES = 50_000_000

HOW_TO_SEND_MORE = (
    "Client(plugins=[Uploads()]) from google_interactions_files, or --upload on the command line, "
    "sends large files through Google's Files API, which keeps them for 48 hours. For many "
    "smaller files, lower its over=. Vertex has no Files API: pass a gs:// address to "
    "Media.from_uri there"
)


def check_inline_sizes(request: Request) -> None:
    total = 0
    for media in request.media():
        total += media.size
        _check_pdf(media)
    if total > MAX_INLINE_BYTES:
        raise RequestError(
            f"The inline files have {total:,} bytes, which in base64 is over the service's 100 MB "
            f"for a request. {HOW_TO_SEND_MORE}"
        )


def check_encoded_size(request: Request, dialect: Dialect, size: int) -> None:
    """Check the whole request, whose history may hold files that were never sent before."""
    if size > MAX_REQUEST_BYTES:
        raise RequestError(
            f"The request has {size:,} bytes, over the service's 100 MB. Send less history, or "
            f"upload its files: {HOW_TO_SEND_MORE}"
        )
    if size > _MAX_INLINE_PDF_BYTES and (history := request.continuation):
        from .linking import media_in  # Few programs ever send so much.

        for media in media_in(
            history.outlines, history.attachments, dialect, _MAX_INLINE_PDF_BYTES
        ):
            _check_pdf(media)


def _check_pdf(media: Media) -> None:
    if media.mime_type == "application/pdf" and media.size > _MAX_INLINE_PDF_BYTES:
        raise RequestError(
            f"A PDF has {media.size:,} bytes, over the service's 50 MB for an inline PDF. "
            + HOW_TO_SEND_MORE
        )
