"""Folds a stream's events into the steps that an unstreamed reply would hold."""

from typing import Any

from ..._errors import ProtocolError
from ..._records.reply import TextDelta
from ..base import Outcome
from ..service_errors import service_error
from ..shapes import expect, expect_count, optional
from . import decoder
from .draft import Deltas, Draft
from .reconcile import reconcile

_LEGACY_EVENTS = ("interaction.start", "interaction.complete", "content.start", "content.delta")
_OPEN_EVENTS = (
    *("step.start", "step.delta", "step.stop"),
    *("interaction.created", "interaction.status_update", "interaction.completed"),
)


class StepAssembler:
    def __init__(self) -> None:
        self.finished = False
        self._drafts: dict[int, Draft] = {}
        self._open: dict[int, Draft] = {}
        self._interaction: dict[str, Any] = {}
        self._usage: dict[str, Any] | None = None
        self._checkpoint: str | None = None  # The last token, until more output follows it.

    @property
    def usage(self) -> dict[str, Any] | None:
        return self._usage

    @property
    def text(self) -> str:
        return "".join(draft.written() for _, draft in sorted(self._drafts.items()))

    def feed(self, event: Any) -> Deltas:
        # Fast path: nearly every event only adds text to an open block, and has no other field.
        try:
            index, delta = event["index"], event["delta"]
            draft, text = self._open[index], delta["text"]
            if (
                len(event) == 3
                and len(delta) == 2
                and event["event_type"] == "step.delta"
                and delta["type"] == "text"
                and type(index) is int
                and type(text) is str
                and draft.text is not None
            ):
                self._checkpoint = None
                if draft.surrogates.held or not text.isascii():
                    text = draft.surrogates.join(text)
                draft.text.append(text)
                return (TextDelta(text),) if text else ()
        except (KeyError, TypeError):
            pass
        return self._feed_any(event)

    def outcome(self) -> Outcome:
        status = self._interaction["status"]
        steps = [
            draft.finish(cut_short=status == "incomplete")
            for _, draft in sorted(self._drafts.items())
        ]
        steps = decoder.check_steps(steps, status)
        if listed := optional(self._interaction, "steps", list):
            listed = decoder.check_steps(listed, status)
            steps = reconcile(steps, listed, cut_short=status == "incomplete") if steps else listed
        return decoder.outcome(self._interaction, steps, self._usage)

    def so_far(self) -> Outcome:
        steps = [draft.finish(cut_short=True) for _, draft in sorted(self._drafts.items())]
        return Outcome(status="incomplete", steps=steps)

    def checkpoint(self) -> Outcome | None:
        # A follow-up starts new steps, so it can add to text but cannot finish a tool's step.
        resumable = all(
            draft.kind in ("model_output", "thought") and not draft.surrogates.held
            for draft in self._open.values()
        )
        if self.finished or not self._checkpoint or not resumable:
            return None
        steps = [draft.finish(cut_short=False) for _, draft in sorted(self._drafts.items())]
        state = {"status": "requires_continuation", "continuation_token": self._checkpoint}
        steps = decoder.check_steps(steps, "requires_continuation")
        return decoder.outcome(self._interaction | state, steps, self._usage)

    def _feed_any(self, value: Any) -> Deltas:
        decoder.raise_for_error(value)
        event = expect(value, dict, "An event")
        kind = expect(event.get("event_type"), str, "An event's event_type")
        if kind == "error":
            raise service_error(event)
        if kind in _LEGACY_EVENTS:
            raise ProtocolError(decoder.LEGACY)
        if kind not in _OPEN_EVENTS:
            return ()
        if self.finished:
            raise ProtocolError(f"A {kind} event came after interaction.completed")
        self._note_usage(event)
        if kind.startswith("step."):
            return self._feed_step(kind, event)
        if kind == "interaction.created":
            created = optional(event, "interaction", dict) or {}
            self._note_usage(created)
            self._interaction = {key: created.get(key) for key in ("model", "service_tier")}
        elif kind == "interaction.status_update":
            self._checkpoint = optional(event, "continuation_token", str) or self._checkpoint
        else:
            self._complete(expect(event.get("interaction"), dict, "The closing interaction"))
        return ()

    def _feed_step(self, kind: str, event: dict[str, Any]) -> Deltas:
        index = expect_count(event.get("index"), "A step's index")
        if kind != "step.stop":
            self._checkpoint = None
        if kind == "step.start":
            if index in self._drafts:
                raise ProtocolError(f"Step {index} was started twice")
            draft = self._drafts[index] = self._open[index] = Draft(event.get("step"))
            return draft.opening()
        if index not in self._open:
            raise ProtocolError(f"A {kind} event came for step {index}, which is not open")
        if kind == "step.delta":
            return self._open[index].add(expect(event.get("delta"), dict, "A delta"))
        decoder.check_usage(event.get("step_usage"))
        return self._open.pop(index).stop()

    def _note_usage(self, owner: dict[str, Any]) -> None:
        metadata = optional(owner, "metadata", dict) or {}
        for usage in (metadata.get("usage"), metadata.get("total_usage"), owner.get("usage")):
            if usage is not None:
                self._usage = decoder.check_usage(usage) or self._usage

    def _complete(self, interaction: dict[str, Any]) -> None:
        status = decoder.check_status(interaction)
        for index, draft in self._open.items():
            if not (status == "incomplete" and draft.kind == "function_call"):
                raise ProtocolError(f"Step {index} was never closed")
        self._open.clear()
        self._interaction |= interaction
        self.finished = True
