"""One prompt's call, and the record of how it went."""

import dataclasses
import json
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

from google_interactions import (
    APIError,
    InteractionsError,
    Model,
    OutputError,
    PluginError,
    ProtocolError,
    QuotaError,
    Reply,
    StoreError,
    ToolLoopError,
    TransportError,
    Usage,
)
from google_interactions_cost import price

from .media_json import dump_media
from .prompts import Prompt

logger = logging.getLogger("google_interactions.batch")

_COUNTERS = ("input", "output", "total", "thought", "tool_use", "cached")
_QUOTA_PROBE_SECONDS = 600.0


@dataclass(frozen=True)
class RowResult:
    """What became of one prompt, as plain data."""

    record: dict[str, Any]
    """Its line in the result directory, but for the id and the digest."""
    stop: str | None = None
    """Why other rows would fail alike."""
    retry_after: float | None = None
    """For a quota that comes back: the seconds until it is worth trying again."""

    @classmethod
    def failed(cls, error: Exception, *paid: Reply[Any]) -> Self:
        """Return the outcome of an error, after which these replies are still billed."""
        text = getattr(error, "partial_text", "")
        reason = {"error": type(error).__name__, "reason": str(error)}
        return cls({"status": "failed", **reason, "text": text, **_bill(*paid)})

    @classmethod
    def stopping(cls, error: Exception, *paid: Reply[Any]) -> Self:
        """Like `failed`, for an error that is no fault of the row, and so stops the run."""
        record = cls.failed(error, *paid).record | {"status": "stopped"}
        return cls(record, f"{type(error).__name__}: {error}", _quota_wait(error))

    def with_lost(self, requests: int) -> Self:
        """Add requests that ended without a reply to price, and that Google may have billed."""
        lost = self.record["lost_requests"] + requests
        return dataclasses.replace(self, record=self.record | {"lost_requests": lost})


def answer(model: Model, options: Mapping[str, Any], prompt: Prompt) -> RowResult:
    try:
        reply = model.run(prompt.messages, **options)
    except Exception as error:
        return _from_error(error, prompt)
    if reply.status == "requires_action":
        names = ", ".join(call.name for call in reply.tool_calls)
        return RowResult.failed(
            ToolLoopError(f"The model called {names}, which has no code"), reply
        )
    if reply.status == "completed" and not (reply.text.strip() or reply.media):
        return RowResult.failed(OutputError("The model gave an empty answer"), reply)
    return _result(reply, reply)


def _from_error(error: Exception, prompt: Prompt) -> RowResult:
    last = error.reply if isinstance(error, InteractionsError) else None
    resume = None if isinstance(error, ToolLoopError) else getattr(error, "resume", None)
    paid = [reply for reply in (getattr(resume, "reply", None), last) if reply]
    if isinstance(error, OutputError) and last and last.status == "incomplete":
        return _result(last, *paid)
    if not isinstance(error, InteractionsError):
        logger.error("A tool or a plugin failed on row %r", prompt.id, exc_info=error)
    outcome = (RowResult.stopping if _concerns_all(error) else RowResult.failed)(error, *paid)
    return outcome.with_lost(1) if _may_be_billed(error) and not last else outcome


def _may_be_billed(error: Exception) -> bool:
    if isinstance(error, APIError):  # With another status, the service did no work.
        return error.status_code == 200
    return isinstance(error, TransportError | ProtocolError)


def _concerns_all(error: Exception) -> bool:
    if not isinstance(error, InteractionsError) or isinstance(error, PluginError | StoreError):
        return True
    return error.affects_all_requests or error.affects_model


def _quota_wait(error: Exception) -> float | None:
    # A limit of zero says that the account's tier lacks the model, today and tomorrow.
    if not isinstance(error, QuotaError) or re.search(r"limit: 0(?![.,]?\d)", error.message):
        return None
    if error.affects_all_requests:  # Credit that has run out does not come back by itself.
        return None
    return min(error.retry_after or _QUOTA_PROBE_SECONDS, _QUOTA_PROBE_SECONDS)


def _result(reply: Reply[Any], *paid: Reply[Any]) -> RowResult:
    return RowResult(
        {
            "status": reply.status,
            "text": reply.text,
            "parsed": None if reply.output_json is None else json.loads(reply.output_json),
            "citations": [citation.as_dict() for citation in reply.citations],
            "media": list(map(dump_media, reply.media)),
            "model": reply.model,
            **_bill(*paid),
        }
    )


def _bill(*replies: Reply[Any]) -> dict[str, Any]:
    usage = Usage.sum(reply.usage for reply in replies)
    known = [cost for reply in replies if (cost := price(reply)) is not None]
    return {
        "usage": usage and {f"{x}_tokens": getattr(usage, f"{x}_tokens") for x in _COUNTERS},
        "cost": f"{sum(known, Decimal()):f}" if len(known) == len(replies) else None,
        "lost_requests": 0,
    }
