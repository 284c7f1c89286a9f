"""What a visitor is told about an error. An exception's own message never reaches the browser."""

import logging
from collections.abc import Mapping
from typing import TypeAlias

from google_interactions import (
    BlockedError,
    BudgetError,
    BusyError,
    CapabilityError,
    ClosedError,
    ConflictError,
    ContextLengthError,
    DeadlineError,
    PendingCallsError,
    RateLimitError,
    RequestError,
    ServerError,
)

logger = logging.getLogger("google_interactions.web")

ErrorMap: TypeAlias = Mapping[type[Exception], tuple[str, str]]
"""An app's own code and message for each class of exception."""

_CODES: ErrorMap = {
    BusyError: ("busy", "An answer is still being written. Wait for it, or stop it."),
    PendingCallsError: ("approval_pending", "Approve or decline the pending action first."),
    ConflictError: ("conflict", "The conversation changed meanwhile, so this turn was not saved."),
    RateLimitError: ("rate_limited", "There are too many requests. Try again later."),
    BudgetError: ("over_budget", "The spending limit has been reached."),
    ContextLengthError: ("too_long", "The message or the conversation is too long."),
    CapabilityError: ("unsupported", "The model cannot handle this kind of request."),
    BlockedError: ("blocked", "A content filter stopped the answer."),
    DeadlineError: ("timeout", "The answer took too long."),
    ClosedError: ("interrupted", "The answer was interrupted."),
    Exception: ("failed", "The answer could not be completed."),
}
_OVERLOADED = ("overloaded", "The model is overloaded. Try again in a moment.")
_STATUSES = {
    "forbidden": 403,
    "not_found": 404,
    "wrong_method": 405,
    "approval_pending": 409,
    "busy": 409,
    "conflict": 409,
    "too_long": 413,
    "blocked": 422,
    "over_budget": 429,
    "rate_limited": 429,
    "failed": 500,
    "interrupted": 503,
    "overloaded": 503,
    "timeout": 504,
}


class VisitorError(Exception):
    """An error whose code and message are meant for the visitor. It is not logged.

    Args:
        code: What the page's script tests. The built-in codes decide the HTTP status, and any
            other gets 400.
        message: What the page may show.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    @property
    def status(self) -> int:
        """The HTTP status that suits the code."""
        return _STATUSES.get(self.code, 400)

    def as_dict(self) -> dict[str, str]:
        """Return the `code` and the `message`."""
        return {"code": self.code, "message": self.message}


def check_error_map(errors: ErrorMap) -> None:
    if not isinstance(errors, Mapping) or not all(
        isinstance(kind, type) and isinstance(shown, tuple | list) and len(shown) == 2
        for kind, shown in errors.items()
    ):
        raise RequestError("errors must map each class of exception to a code and a message")


def report(error: Exception, errors: ErrorMap) -> VisitorError:
    """Log an error, and return what the visitor may know of it."""
    if isinstance(error, VisitorError):
        return error
    is_routine = isinstance(error, BusyError | PendingCallsError)
    logger.log(logging.INFO if is_routine else logging.ERROR, "An answer failed", exc_info=error)
    codes = {**_CODES, **errors}
    if _is_overload(error):
        codes.setdefault(ServerError, _OVERLOADED)
    code, message = next(codes[kind] for kind in type(error).__mro__ if kind in codes)
    return VisitorError(code, str(message))  # The message may be a lazy translation.


def _is_overload(error: Exception) -> bool:
    if not isinstance(error, ServerError):
        return False
    # A turn's followers in other processes learn only the class of its error.
    is_unspecified = error.status_code == 200 and error.code is None
    return (
        is_unspecified
        or 503 in (error.status_code, error.code)
        or "unavailable" in str(error.code).lower()
    )
