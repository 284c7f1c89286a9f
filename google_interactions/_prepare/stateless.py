"""Ensures that no request asks Google to store an interaction. No plugin can switch it off."""

from collections.abc import Mapping
from typing import Any

from .._errors import RequestError
from .._records.request import Request
from .._records.wire import WireRequest
from .._skim import skim_json

_STATEFUL = {
    *("previous_interaction_id", "background", "agent", "agent_config", "environment"),
    *("webhook_config", "previousInteractionId", "agentConfig", "webhookConfig"),
}


def refuse_state(fields: Mapping[str, Any]) -> None:
    if fields.get("store", False) is not False:
        raise RequestError(
            "store must be False: this client never asks Google to store an interaction"
        )
    if found := _STATEFUL.intersection(fields):
        raise RequestError(
            f"{min(found)} needs state at Google, which this client never uses. "
            "To go on with a conversation, pass continuation=reply.continuation"
        )


def check_final_bytes(request: Request, wire: WireRequest) -> None:
    try:
        body = skim_json(wire.encoded, request.spans)
    except (ValueError, RecursionError) as error:
        raise RequestError(f"The encoded request is not valid JSON: {error}") from None
    if not isinstance(body, dict):
        raise RequestError("The encoded request is not a JSON object")
    refuse_state(body)
    if wire.is_interaction and "store" not in body:
        raise RequestError("The encoded request lacks store: false, so Google would store it")
