"""Reads the service's errors, in every shape that its APIs and gateways give them."""

import re
import time
from collections.abc import Iterator, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from .._errors import APIError, ProtocolError
from .._json import decode_json

# An error inside an HTTP 200 has only its code to identify it. The small numbers are gRPC's.
_CODES_BY_STATUS: dict[int, tuple[str | int, ...]] = {
    401: ("authentication", "unauthenticated", "unauthorized", 16),
    402: ("payment_required",),
    403: ("permission_denied", "forbidden", 7),
    404: ("not_found", "model_not_found", 5),
    408: ("request_timeout",),
    429: ("rate_limit_exceeded", "too_many_requests", "quota_exceeded", "resource_exhausted", 8),
    500: ("api_error", "internal", "internal_error", "internal_server_error", 13),
    501: ("unimplemented", "not_implemented", 12),
    502: ("bad_gateway",),
    503: ("service_unavailable", "unavailable", 14),
    504: ("deadline_exceeded", "gateway_timeout", 4),
}
_STATUS_BY_CODE = {code: status for status, codes in _CODES_BY_STATUS.items() for code in codes}
_GRPC_ABORTED = 10
_PAYLOAD = r"(?<![\w+/=.-])[\w+/=.-]{1000,}"  # The service quotes base64 that it cannot read.
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
_NUMBER = r"\d{1,12}(?:\.\d{1,12})?"
_DURATION = rf"({_NUMBER})(ms|h|m|s)"
_MARKUP = r"(?is)<(style|script)\b.*?(?:</\1>|$)|<[^<>]*>|&#\d{9,}"  # unescape fails on the last.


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
    """Return the exception for an error that arrived inside an HTTP 200.

    Args:
        document: An object with `code` and `message`, alone, in a list or under `error`.
        fallback: The message to use if the document has none.
    """
    return _build(document, 200, None, fallback)


def _build(document: Any, http_status: int, wait: float | None, fallback: str) -> APIError:
    error = _unwrap(document)
    message = error.get("message")
    message = message if isinstance(message, str) and message else fallback
    message = re.sub(_PAYLOAD, lambda found: f"[{len(found[0]):,} characters]", message)
    code = error.get("code") if type(error.get("code")) in (str, int) else None
    details = _objects(error.get("details"))
    names = [str(error.get(key)).lower() for key in ("code", "status")]

    status = http_status
    if status == 200:
        meanings = (_STATUS_BY_CODE.get(key) for key in (*names, code or 0))
        status = next(filter(None, meanings), code if isinstance(code, int) else 200)
    if code == _GRPC_ABORTED:
        names.append("aborted")
    text = "\n".join([message, *_detail_lines(details)])
    from .error_kinds import Failure, classify  # Only a failure needs it.

    kind = classify(Failure(status=status, codes=frozenset(names), text=text))
    built = kind.error_class(
        message,
        status_code=http_status,
        code=code,
        retry_after=_wait_in_body(details, message) if wait is None else wait,
        retryable=kind.retryable,
    )
    built.affects_all_requests = kind.affects_all_requests
    built.affects_model = kind.affects_model
    return built


def _unwrap(document: Any) -> dict[str, Any]:
    if isinstance(document, list) and document:
        document = document[0]
    if not isinstance(document, dict):
        return {}
    error = document.get("error", document)
    return error if isinstance(error, dict) else {"message": error}


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _detail_lines(details: list[dict[str, Any]]) -> Iterator[str]:
    for detail in details:
        yield str(detail.get("reason", ""))
        for violation in _objects(detail.get("violations")):
            yield f"{violation.get('quotaId')} limit: {violation.get('quotaValue')}"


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
