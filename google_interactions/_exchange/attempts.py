"""Tries a request until it succeeds or may not be tried again, with a credential for each try."""

import logging
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from itertools import count
from typing import Any, TypeVar

from .._connection.credential import Credential, scrub
from .._connection.deadline import Deadline
from .._connection.retries import wait_before_retry
from .._dialects.base import Dialect
from .._errors import AuthenticationError, InteractionsError, PluginError, RateLimitError
from .._foreign import foreign_errors
from .._plugins.manager import Plugins
from .._records.request import Request
from .service import Service

logger = logging.getLogger("google_interactions")

R = TypeVar("R")

_MAX_API_KEYS = 100
_MAX_TOKENS = 4  # A hook may make a new token for each attempt, all for the same account.


RetryCondition = Callable[[InteractionsError], bool]


@dataclass(frozen=True)
class RetryLimits:
    """What a wrapping plugin asked for in `send`. None leaves the client's own rule."""

    max_retries: int | None = None
    retry_if: RetryCondition | None = None

    def over(self, outer: "RetryLimits") -> "RetryLimits":
        """Return these limits, with those of the outer plugins where these have none."""
        return RetryLimits(
            max_retries=outer.max_retries if self.max_retries is None else self.max_retries,
            retry_if=self.retry_if or outer.retry_if,
        )


CLIENTS_LIMITS = RetryLimits()


@dataclass
class Attempts:
    """The attempts at one request."""

    service: Service
    plugins: Plugins
    dialect: Dialect
    deadline: Deadline
    url: str
    request: Request | None
    max_retries: int
    retry_if: RetryCondition | None = None
    may_repeat: bool = True
    """An attempt clears this once the caller has seen an event, which a retry would repeat."""
    secrets: list[str] = field(default_factory=list)
    """The secrets to remove from any error."""

    def run(
        self, attempt: Callable[[int, Credential | None], Generator[Any, None, R]]
    ) -> Generator[Any, None, R]:
        """Call `attempt` with its number and credential, as often as the limits allow."""
        credential, tried, retries = self._credential(0, None), [], 0
        for number in count():
            tried.append(credential)
            try:
                return (yield from attempt(number, credential))
            except InteractionsError as error:
                if not self.may_repeat:
                    raise
                wait = wait_before_retry(error, retries, self.deadline)
                if retries >= self.max_retries or (self.retry_if and not self.retry_if(error)):
                    wait = None
                blames_credential = isinstance(error, AuthenticationError | RateLimitError)
                if wait is None and not blames_credential:
                    raise
                credential = self._credential(number + 1, error)
                if blames_credential and _is_worth_trying(credential, tried):
                    continue  # Another key has its own limits, so there is nothing to wait for.
                if wait is None:
                    raise
                # The log leaves the error's message out, since a service may quote the prompt in
                # it.
                cause = f"{type(error).__name__} {getattr(error, 'status_code', '')}".strip()
                is_limited = isinstance(error, RateLimitError)
            retries += 1
            subject = self.request.model if self.request else "a request"
            logger.warning(
                "Retry %d of %d for %s in %.2f s, after %s",
                *(retries, self.max_retries, subject, wait, cause),
            )
            with self.deadline.waiting("rate_limit" if is_limited else "retry"):
                self.deadline.sleep(wait)
        raise AssertionError("unreachable")

    def hide_secrets(self, error: BaseException) -> None:
        if isinstance(error, InteractionsError):
            scrub(error, self.secrets)

    def _credential(self, number: int, last_error: InteractionsError | None) -> Credential | None:
        answer = None
        if self.plugins.implements("credential"):
            with foreign_errors:
                answer = self.plugins.hook.credential(
                    request=self.request, attempt=number, last_error=last_error
                )
        if not isinstance(answer, Credential | str | None):
            raise PluginError(
                f"credential must return an API key, a Credential or None, not this "
                f"{type(answer).__name__}"
            )
        if not isinstance(answer, Credential):
            answer = self.service.credential(self.dialect, self.url, answer)
        if answer:
            self.secrets += [answer.secret, answer.secret.rpartition(" ")[2]]
        return answer


def _is_worth_trying(credential: Credential | None, tried: list[Credential | None]) -> bool:
    is_api_key = credential is not None and credential.header.lower() == "x-goog-api-key"
    return credential not in tried and len(tried) < (_MAX_API_KEYS if is_api_key else _MAX_TOKENS)
