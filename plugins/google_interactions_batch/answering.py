"""Makes the call for one prompt, and records how it went."""

import json
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from google_interactions import (
    APIError,
    BudgetError,
    DeadlineError,
    InteractionsError,
    Media,
    MissingFileError,
    Model,
    OutputError,
    PluginError,
    QuotaError,
    Reply,
    StoreError,
    ToolLoopError,
    TransportError,
)

from .media_json import dump_media
from .prompts import Prompt

logger = logging.getLogger("google_interactions.batch")

EMPTY_ANSWER = "The model gave an empty answer"
_QUOTA_PROBE_SECONDS = 600.0


@dataclass(frozen=True)
class RowResult:
    """How the call for one prompt ended, as plain data."""

    record: dict[str, Any]
    """The row's line in the result directory. The run adds the id, the digest and the cost."""
    stop: str | None = None
    """Why the run must stop, if every other row would fail in the same way."""
    retry_after: float | None = None
    """For a quota that will return: the seconds until it is worth trying again."""
    may_concern_all_rows: bool = False
    """Whether the failure should stop the run if it repeats, as a refused connection should."""

    @classmethod
    def failed(cls, error: Exception) -> Self:
        """Return the result for an `error` that fails this row and lets the run continue."""
        is_unsent = isinstance(error, TransportError) and error.unsent
        # A row can also time out while it waits for a rate limit, which says nothing about later
        # rows.
        is_unreachable = is_unsent and not isinstance(error, DeadlineError)
        return cls(
            record=_failure("failed", error),
            may_concern_all_rows=is_unreachable or _is_denied(error),
        )

    @classmethod
    def stopping(cls, error: Exception) -> Self:
        """Return the result for an `error` that stops the run and leaves the row pending."""
        return cls(
            record=_failure("stopped", error),
            stop=f"{type(error).__name__}: {error}",
            retry_after=_quota_wait(error),
        )


def answer(model: Model, options: Mapping[str, Any], prompt: Prompt) -> RowResult:
    try:
        reply = model.run(prompt.messages, **options)
    except InteractionsError as error:
        if isinstance(error, OutputError) and error.reply and error.reply.status == "incomplete":
            return _result(error.reply)
        stops = _concerns_all_rows(error, prompt)
        return RowResult.stopping(error) if stops else RowResult.failed(error)
    except Exception as error:
        logger.exception("A tool or a plugin failed on row %r", prompt.id)
        return RowResult.stopping(error)
    if reply.status == "requires_action":
        names = ", ".join(call.name for call in reply.tool_calls)
        problem = f"The model called {names}, which has no code or needs approval"
        return RowResult.failed(ToolLoopError(problem))
    if reply.status == "completed" and not (reply.text.strip() or reply.media):
        return RowResult.failed(OutputError(EMPTY_ANSWER))
    return _result(reply)


def _concerns_all_rows(error: InteractionsError, prompt: Prompt) -> bool:
    if error.affects_all_requests or error.affects_model:
        return True
    # A row without a URL or an upload cannot itself be the cause of a 403 or a 404.
    if _is_denied(error):
        parts = (part for message in prompt.messages for part in message.parts)
        has_link = any(isinstance(part, Media) and part.uri for part in parts)
        return not (has_link or isinstance(error, MissingFileError))
    return isinstance(error, BudgetError | PluginError | StoreError)


def _is_denied(error: Exception) -> bool:
    return isinstance(error, APIError) and error.status_code in (403, 404)


def _quota_wait(error: Exception) -> float | None:
    # Waiting does not help if the credit is spent, or if the account's limit for the model is zero.
    if not isinstance(error, QuotaError) or error.affects_all_requests:
        return None
    if re.search(r"limit: 0(?![.,]?\d)", error.message):
        return None
    return min(error.retry_after or _QUOTA_PROBE_SECONDS, _QUOTA_PROBE_SECONDS)


def _failure(status: str, error: Exception) -> dict[str, Any]:
    text = error.partial_text if isinstance(error, InteractionsError) else ""
    return {"status": status, "error": type(error).__name__, "reason": str(error), "text": text}


def _result(reply: Reply[Any]) -> RowResult:
    return RowResult(
        record={
            "status": reply.status,
            "text": reply.text,
            "parsed": None if reply.output_json is None else json.loads(reply.output_json),
            "citations": [citation.as_dict() for citation in reply.citations],
            "media": list(map(dump_media, reply.media)),
            "model": reply.model,
        }
    )
