"""What a scenario works with, and how it gives a verdict."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from google_interactions import (
    AuditError,
    Charge,
    Client,
    InteractionsError,
    Model,
    Reply,
    Usage,
    WireRequest,
    hookimpl,
)

E = TypeVar("E", bound=InteractionsError)

# This list is repeated on purpose: a check that shared the core's would share its mistakes.
_STATEFUL_FIELDS = frozenset(
    ["previous_interaction_id", "background", "agent", "agent_config"]
    + ["environment", "webhook_config"]
)


class Failed(Exception):
    """The client or the service did not do what the scenario expects."""


class Inconclusive(Exception):
    """The model did not do what the scenario examines, which it is free not to do."""


class RequestMonitor:
    """A plugin that checks each request just before it is sent, and records bodies and tokens."""

    def __init__(self) -> None:
        self.bodies: list[dict[str, Any]] = []
        self.tokens = 0
        self.violation: str | None = None

    @hookimpl(trylast=True)
    def exchange_starting(self, wire: WireRequest) -> None:
        if wire.url.endswith(":batchEmbedContents"):  # That API has no `store`.
            return
        body = json.loads(wire.body)
        if body.get("store") is not False:
            self.violation = "A request lacks store: false"
        elif fields := _STATEFUL_FIELDS.intersection(body):
            self.violation = f"A request has the stateful field {min(fields)}"
        if self.violation:
            raise AuditError(self.violation)
        self.bodies.append(body)

    @hookimpl
    def exchange_finished(self, charge: Charge) -> None:
        if charge.usage and not charge.estimated:
            self.tokens += charge.usage.total_tokens


@dataclass(frozen=True)
class Trial:
    """One run of one scenario on one version of the API."""

    client: Client
    model: Model
    monitor: RequestMonitor

    @property
    def sent(self) -> dict[str, Any]:
        """The body of the latest request."""
        return self.monitor.bodies[-1]


Scenario = Callable[[Trial], str | None]
"""It raises unless it passes, and may return a remark for the report."""


def variants(scenario: Callable[..., str | None], **cases: object) -> dict[str, Scenario]:
    """Return a scenario for each case, whose value becomes the second argument."""
    return {
        f"{scenario.__name__}/{name}": partial(_with_case, scenario, case)
        for name, case in cases.items()
    }


def both_modes(scenario: Callable[[Trial, bool], None]) -> dict[str, Scenario]:
    return variants(scenario, unstreamed=False, streamed=True)


def once(*scenarios: Scenario) -> dict[str, Scenario]:
    return {scenario.__name__: scenario for scenario in scenarios}


def _with_case(scenario: Callable[..., str | None], case: object, trial: Trial) -> str | None:
    return scenario(trial, case)


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


def expect_answer(reply: Reply[Any], *words: str) -> None:
    """The reply is whole, and holds each of these words or its plural."""
    expect(reply.status == "completed", f"The status is {reply.status}")
    expect(reply.text.strip(), "The answer is empty")
    for word in words:
        found = re.search(rf"(?<![a-z0-9]){re.escape(word)}s?(?![a-z0-9])", reply.text, re.I)
        expect(found, f"No {word!r} in {reply.text[:80]!r}")


def expect_usage(reply: Reply[Any]) -> Usage:
    """Tokens were reported, and our sum is the service's own."""
    usage = reply.usage
    if not (usage and usage.input_tokens and usage.output_tokens):
        raise Failed("Tokens went unreported")
    total = usage.raw.get("total_tokens")
    expect(usage.total_tokens == total, f"We count {usage.total_tokens}, and the service {total}")
    return usage


def has_summary(reply: Reply[Any]) -> bool:
    """Whether the service sent a thought summary. If it did, the reply must show it."""
    blocks = [block for step in reply.steps for block in step.get("summary") or ()]
    sent = [block["text"] for block in blocks if block["type"] == "text"]
    expect(list(reply.thoughts) == sent, "The reply's thoughts are not the summaries that came")
    return bool(sent)


def expect_error(kind: type[E], call: Callable[[], object]) -> E:
    try:
        call()
    except kind as error:
        return error
    raise Failed(f"No {kind.__name__} was raised")


def follow_up(trial: Trial, reply: Reply[Any], input: Any, **options: Any) -> Reply[Any]:
    """Answer the latest reply, and check that its input and its steps went first, unchanged."""
    prefix = [*trial.sent["input"], *reply.steps]
    second: Reply[Any] = trial.model.generate(input, continuation=reply.continuation, **options)
    expect(trial.sent["input"][: len(prefix)] == prefix, "The history was not replayed exactly")
    return second
