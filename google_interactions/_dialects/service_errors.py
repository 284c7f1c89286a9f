"""Google's ways of saying no, which all its dialects share."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from .._errors import (
    APIError,
    AuthenticationError,
    BlockedError,
    ProtocolError,
    QuotaError,
    RateLimitError,
    ServerError,
)
from .._json import decode_json

_BLOCKS = {
    *("safety", "recitation", "language", "prohibited_content", "spii", "blocklist"),
    *("content_blocked", "image_safety", "image_prohibited_content", "image_recitation"),
    "image_other",
}
# Inside a 200 the code is all there is to go by. The small numbers are gRPC's.
_CODES_BY_STATUS: dict[int, tuple[str | int, ...]] = {
    401: ("authentication", "unauthenticated", "unauthorized", 16),
    403: ("permission_denied", "forbidden", 7),
    408: ("request_timeout",),
    429: ("rate_limit_exceeded", "too_many_requests", "quota_exceeded", "resource_exhausted", 8),
    500: ("api_error", "internal", "internal_error", "internal_server_error", 13),
    501: ("unimplemented", "not_implemented", 12),
    502: ("bad_gateway",),
    503: ("service_unavailable", "unavailable", 14),
    504: ("deadline_exceeded", "gateway_timeout", 4),
}
_STATUS_BY_CODE = {code: status for status, codes in _CODES_BY_STATUS.items() for code in codes}
_PASSING = (408, 429, 500, 502, 503, 504)
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
_NUMBER = r"\d{1,12}(?:\.\d{1,12})?"
_DURATION = rf"({_NUMBER})(ms|h|m|s)"
_MARKUP = r"(?is)<(style|script)\b.*?(?:</\1>|$)|<[^<>]*>|&#\d{9,}"  # unescape fails on the last.
_LASTING_QUOTA = r"(?i)per[ _]?day|\bdaily\b|limit: 0(?![.,]?\d)"


def read_http_error(status: int, headers: Mapping[str, str], body: bytes) -> APIError:
    import html  # Its table of entities would slow every start.

    text = body.decode("utf-8-sig", "replace")
    frame = re.search(r'(?m)^data:(.*"error".*)', text) or re.search(r"(?m)^data:(.*)", text)
    try:
        document = decode_json(frame[1] if frame else text)
    except ProtocolError:
        document = None
    if 300 <= status < 400:
        fallback = "The server answered with a redirect, which is never followed"
    else:
        page = re.sub(_MARKUP, " ", text[:20_000])
        fallback = " ".join(html.unescape(page).split())[:300] or "The server gave no reason"
    return _build(document, status, _wait_in_header(headers), fallback)


def service_error(document: Any, fallback: str = "The service reported an error") -> APIError:
    """Explain an error inside a 200: an object with `code` and `message`, however wrapped."""
    return _build(document, 200, None, fallback)


def _build(document: Any, http_status: int, wait: float | None, fallback: str) -> APIError:
    error = _unwrap(document)
    message = error.get("message")
    message = message if isinstance(message, str) and message else fallback
    code = error.get("code") if type(error.get("code")) in (str, int) else None
    details = _objects(error.get("details"))
    names = [str(error.get(key)).lower() for key in ("code", "status")]

    status = http_status
    if status == 200:
        meanings = (_STATUS_BY_CODE.get(key) for key in (*names, code or 0))
        status = next(filter(None, meanings), code if isinstance(code, int) else 200)
    kind = _class_of(status, names, message, details)
    if wait is None:
        wait = _wait_in_body(details, message)
    retryable = status in _PASSING and kind not in (QuotaError, BlockedError)
    return kind(message, status_code=http_status, code=code, retry_after=wait, retryable=retryable)


def _unwrap(document: Any) -> dict[str, Any]:
    if isinstance(document, list) and document:
        document = document[0]
    if not isinstance(document, dict):
        return {}
    error = document.get("error", document)
    return error if isinstance(error, dict) else {"message": error}


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _class_of(
    status: int, names: list[str], message: str, details: list[dict[str, Any]]
) -> type[APIError]:
    if _BLOCKS.intersection(names):
        return BlockedError
    bad_key = any(detail.get("reason") == "API_KEY_INVALID" for detail in details)
    if status in (401, 403) or bad_key or message.startswith("API key not valid"):
        return AuthenticationError
    if status == 429:
        # Daily and per-minute limits share their codes: only the words tell them apart.
        violations = [each for detail in details for each in _objects(detail.get("violations"))]
        words = [message, *(f"{v.get('quotaId')} limit: {v.get('quotaValue')}" for v in violations)]
        lasting = "quota_exceeded" in names or re.search(_LASTING_QUOTA, "\n".join(words))
        return QuotaError if lasting else RateLimitError
    return ServerError if 500 <= status < 600 else APIError


def _wait_in_header(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(_NUMBER, value):
        return float(value)
    try:
        date = parsedate_tz(value)
        return None if date is None else max(0.0, mktime_tz(date) - time.time())
    except (ValueError, OverflowError):
        return None


def _wait_in_body(details: list[dict[str, Any]], message: str) -> float | None:
    delays = [f"retry in {detail['retryDelay']}" for detail in details if "retryDelay" in detail]
    for text in (*delays, message):
        if found := re.search(rf"[Rr]etry in ((?:{_DURATION}){{1,4}})", text):
            return sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_DURATION, found[1]))
    return None
