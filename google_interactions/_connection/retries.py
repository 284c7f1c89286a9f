"""Whether to try again, and when."""

import random

from .._errors import APIError, InteractionsError, TransportError
from .deadline import Deadline

_FIRST_WAIT = 0.5
_LONGEST_BACKOFF = 8.0
_LONGEST_WAIT = 60.0

_random = random.SystemRandom()  # Workers that seed or inherit `random` must not retry in step.


def wait_before_retry(error: InteractionsError, attempt: int, deadline: Deadline) -> float | None:
    """Return the seconds to wait, or None if the error should be raised now."""
    if not error.retryable:
        return None
    asked = error.retry_after if isinstance(error, APIError) else None
    if asked is None:
        wait = min(_FIRST_WAIT * 2.0 ** min(attempt, 9), _LONGEST_BACKOFF) * _random.uniform(
            0.75, 1.25
        )
    elif asked <= _LONGEST_WAIT:
        wait = asked + _random.uniform(0, min(asked, 5) / 10)
    else:
        return None
    try:
        return wait if wait < deadline.remaining() else None
    except TransportError:
        return None
