"""Tries each model in turn."""

import logging
from collections.abc import Generator
from typing import Any

from google_interactions import (
    CapabilityError,
    Delta,
    InteractionsError,
    RateLimitError,
    Reply,
    Request,
    RequestError,
    Send,
    ServerError,
    SignatureError,
    hookimpl,
)

from .adapting import adapt, makes_same_media

logger = logging.getLogger("google_interactions.fallback")


class Fallback:
    """A plugin that tries other models when one is overloaded, failing or out of quota.

    Give it to `Client(plugins=[...])`. `reply.model` then says which model answered.

    Args:
        models: The models to try, in order, after the one that the request names.

    Raises:
        RequestError: No model is named.
    """

    cache_neutral = True

    def __init__(self, *models: str) -> None:
        if not models or not all(isinstance(name, str) and name.strip() for name in models):
            raise RequestError(
                "Fallback takes model names, as in Fallback('gemini-3.5-flash-lite')"
            )
        self.models = tuple(dict.fromkeys(name.removeprefix("models/") for name in models))

    def __repr__(self) -> str:
        return f"Fallback({', '.join(map(repr, self.models))})"

    @hookimpl
    def wrap_request(self, request: Request, send: Send) -> Generator[Delta, None, Reply[Any]]:
        own = send.profile(request.model)
        others = {name: send.profile(name) for name in self.models if name != request.model}
        adapted = [
            adapt(request, name, profile)
            for name, profile in others.items()
            if makes_same_media(request, own, profile)
        ]
        queue = [request, *filter(send.supports, adapted)]
        failure: InteractionsError | None = None
        while True:
            current = queue.pop(0)
            try:
                # Only the last model waits out an overload.
                answer = send(current, retry_if=_same_model_should_retry if queue else None)
                first = next(answer, None)
                break
            except InteractionsError as error:
                if failure is None or not isinstance(error, CapabilityError):
                    if not _another_model_may_answer(error):
                        raise
                    failure = error
            if not queue:
                raise failure
            # The error's message is left out, because the service may quote the prompt in it.
            cause = type(failure).__name__
            logger.warning(
                "Falling back from %s to %s after %s", current.model, queue[0].model, cause
            )
        # From here on, the caller has seen output, and another model would repeat it.
        if first is not None:
            yield first
        yield from answer
        return answer.reply()


def _same_model_should_retry(error: InteractionsError) -> bool:
    """Whether a failure, such as a dropped connection, is no reason to change the model."""
    return not _another_model_may_answer(error)


def _another_model_may_answer(error: InteractionsError) -> bool:
    if error.may_have_acted:
        return False
    # A `SignatureError` counts: after a fallback to a model that does not sign its calls, only that
    # model can finish the run.
    model_failed = isinstance(error, ServerError | RateLimitError | SignatureError)
    return error.affects_model or (model_failed and not error.affects_all_requests)
