"""The one place where each attempt's use of tokens is worked out and reported."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._errors import APIError, TransportError
from .._plugins.manager import Plugins
from .._records.charge import BYTES_PER_TOKEN, Charge, estimate_tokens
from .._records.reply import Reply
from .._records.request import Request
from .._records.usage import Usage
from .._records.wire import WireRequest

logger = logging.getLogger("google_interactions")


def charge_for_reply(wire: WireRequest, reply: Reply[Any]) -> Charge:
    written = "".join([reply.text, *reply.thoughts]) if reply.usage is None else ""
    return Charge(
        model=reply.model,
        usage=reply.usage or estimate(wire, None, written),
        estimated=reply.usage is None,
        service_tier=reply.service_tier,
        hosted=reply.hosted,
    )


def charge_for_failure(
    request: Request, wire: WireRequest, error: BaseException, reported: Usage | None, written: str
) -> Charge:
    """Return the charge for an attempt that reached the connection and produced no reply."""
    charge = Charge(model=request.model, service_tier=request.settings.get("service_tier"))
    refused = isinstance(error, APIError) and error.status_code != 200
    if refused or (isinstance(error, TransportError) and error.unsent):
        return charge
    return replace(charge, usage=estimate(wire, reported, written), estimated=True)


def estimate(wire: WireRequest, reported: Usage | None, written: str) -> Usage:
    """Return the reported usage, with estimates where it is absent or older than the text."""
    reported = reported or Usage(input_tokens=0, output_tokens=0)
    answer_tokens = -(-len(written.encode(errors="replace")) // BYTES_PER_TOKEN)
    return replace(
        reported,
        input_tokens=reported.input_tokens or estimate_tokens(wire.encoded),
        output_tokens=max(reported.output_tokens, answer_tokens + (reported.thought_tokens or 0)),
    )


def normalize(plugins: Plugins, dialect: str, counters: Mapping[str, Any] | None) -> Usage | None:
    if not counters:
        return None
    return plugins.first("normalize_usage", Usage, dialect=dialect, raw=counters)


def report(
    plugins: Plugins,
    request: Request,
    wire: WireRequest,
    reply: Reply[Any] | None,
    error: BaseException | None,
    charge: Charge,
) -> None:
    """Call each plugin's `exchange_finished`. A failure is logged, and affects nobody else."""
    for observer in plugins.one_by_one("exchange_finished"):
        try:
            observer(request=request, wire=wire, reply=reply, error=error, charge=charge)
        except Exception:
            logger.exception("A plugin failed in exchange_finished")
