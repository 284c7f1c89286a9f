"""Decides what an error from the service means: its class, its reach and whether to retry.

Google gives unrelated failures the same status and code, so many rules here read the message.
"""

import re
from dataclasses import dataclass

from .._errors import (
    APIError,
    AuthenticationError,
    BlockedError,
    ContextLengthError,
    MissingFileError,
    QuotaError,
    RateLimitError,
    ServerError,
    SignatureError,
)

_BLOCKED_CODES = {
    *("safety", "recitation", "language", "prohibited_content", "spii", "blocklist"),
    *("content_blocked", "image_safety", "image_prohibited_content", "image_recitation"),
    "image_other",
}
_TRANSIENT_CODES = {"aborted", "malformed_function_call", "malformed_tool_call"}
# The statuses from 520 up come from gateways such as Cloudflare. Their 525 and 526 are left out,
# since those report a wrong certificate.
_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529, 598, 599}

_BAD_KEY = r"^API key (not valid|expired|not found)|API_KEY_(INVALID|EXPIRED)"
_NO_MONEY = r"spend(ing)? (cap|limit)|credits? (are|is|has been|have been) (depleted|exhausted)"
_ACCOUNT_UNUSABLE = (
    r"location is not supported for the API|not available in your (country|region)"
    r"|enable billing|billing (to be |is not )enabled|BILLING_DISABLED|SERVICE_DISABLED"
)
_DAILY_OR_ZERO_QUOTA = r"per[ _]?day|\bdaily\b|limit: 0(?![.,]?\d)"
_MISSING_FILE = (
    r"access the File \S+ or it may not exist|^File \S+ (is |was )?(not found|does not exist)"
)
_TOO_MANY_TOKENS = r"exceeds the maximum number of tokens|input token count is \d+ but"
_BAD_SIGNATURE = (
    r"(corrupted|invalid|missing( a)?) `?thought[ _]signature"
    r"|thought[ _]signature(`? is (not valid|invalid)|' \(TYPE_BYTES\))"
)
# A private video gets the bare "caller does not have permission", with a key that works.
_ONE_RESOURCE = (
    r"gs://|storage\.objects|\b(file|video|cached ?content|file ?search ?store)s?\b"
    r"|^The caller does not have permission\.?$"
)
_MODEL = r"\bmodels?\b"


@dataclass(frozen=True)
class Failure:
    """An error from the service, in one form whichever format it came in."""

    status: int
    """The HTTP status. For an error inside a 200, it is the status that the code stands for."""
    codes: frozenset[str]
    """The error's code and status name, in lower case."""
    text: str
    """The message, then one line for each reason and exceeded quota in the details."""

    def mentions(self, pattern: str) -> bool:
        return re.search(pattern, self.text, re.IGNORECASE | re.MULTILINE) is not None


@dataclass(frozen=True)
class Kind:
    error_class: type[APIError]
    retryable: bool = False
    affects_all_requests: bool = False
    affects_model: bool = False


def classify(failure: Failure) -> Kind:
    status = failure.status
    if failure.codes & _BLOCKED_CODES:
        return Kind(BlockedError)
    if status == 402 or (status in (400, 403, 429) and failure.mentions(_NO_MONEY)):
        return Kind(QuotaError, affects_all_requests=True)
    if status == 429:
        if "quota_exceeded" in failure.codes or failure.mentions(_DAILY_OR_ZERO_QUOTA):
            return Kind(QuotaError, affects_model=True)
        return Kind(RateLimitError, retryable=True)
    if status == 401 or failure.mentions(_BAD_KEY):
        return Kind(AuthenticationError, affects_all_requests=True)
    if status >= 500:
        return Kind(ServerError, retryable=status in _TRANSIENT_STATUSES)
    if status in _TRANSIENT_STATUSES or failure.codes & _TRANSIENT_CODES:
        return Kind(APIError, retryable=True)
    return _classify_refusal(failure)


def _classify_refusal(failure: Failure) -> Kind:
    if failure.mentions(_MISSING_FILE):
        return Kind(MissingFileError)
    if failure.mentions(_TOO_MANY_TOKENS):
        return Kind(ContextLengthError)
    if "missing_thought_signature" in failure.codes or failure.mentions(_BAD_SIGNATURE):
        return Kind(SignatureError)

    error_class = AuthenticationError if failure.status == 403 else APIError
    if failure.mentions(_ACCOUNT_UNUSABLE):
        return Kind(error_class, affects_all_requests=True)
    if failure.status == 403 and failure.mentions(_ONE_RESOURCE):
        return Kind(error_class)
    names_model = "model_not_found" in failure.codes or failure.mentions(_MODEL)
    if failure.status in (403, 404) and names_model:
        return Kind(error_class, affects_model=True)
    return Kind(error_class, affects_all_requests=failure.status == 403)
