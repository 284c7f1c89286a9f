"""Whether to try again, and when."""

import random

from .._errors import APIError, InteractionsError, TransportError
from .deadline import Deadline

_FIRST_WAIT = 0.5
_LONGEST_BACKOFF = 8.0
_LONGEST_WAIT = 60.0
_WIDEST_SPREAD = 15.0

# Workers that seed or inherit `random` must not all retry at the same moment.
_random = random.SystemRandom()


def wait_before_retry(error: InteractionsError, attempt: int, deadline: Deadline) -> float | None:
    """Return the seconds to wait, or None if the error should be raised now."""
    if not error.retryable:
        return None
    try:
        left = deadline.remaining()
    except TransportError:
        return None
    asked = error.retry_after if isinstance(error, APIError) else None
    if asked is None:
        backoff = min(_FIRST_WAIT * 2.0 ** min(attempt, 9), _LONGEST_BACKOFF)
        wait = backoff * _random.uniform(0.75, 1.25)
    elif asked <= _LONGEST_WAIT:
        # Many callers get the same Retry-After, and must not all come back at that moment.
        wait = asked + _random.uniform(0, max(0, min(asked, _WIDEST_SPREAD, (left - asked) / 2)))
    else:
        return None
    return wait if wait < left else None
