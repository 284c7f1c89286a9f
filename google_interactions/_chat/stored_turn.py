"""A turn as it was read from a store. Each part is decoded only when it is asked for."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from .._plugins.manager import Plugins
from .._records.attachments import Attachment, fill
from .._records.charge import Charge
from .._records.citations import Citation
from .._records.continuation import Continuation
from .._records.media import Media
from .._records.messages import Message, Part
from .._records.reply import Reply
from .._records.stand_ins import encode_outline, parse_outline, restore_media, restore_text
from .._records.text import Text
from .._records.tools import HostedUse
from .._records.usage import Usage
from .._turn.state import CallRecord, Round, TurnState
from .part_format import load_message, load_part

PLAIN_NOTES = (
    *("id", "status", "created", "instruction", "history_start", "replaces", "inherited_rounds"),
    *("in_background", "asks_approval", "restarts", "result_order", "withheld", "failure"),
    "input_id",
)
"""The fields of `TurnState` that are stored as they are."""


class StoredTurn:
    def __init__(
        self, lines: Sequence[bytes], attachments: Mapping[str, Attachment], plugins: Plugins
    ) -> None:
        self.lines, self.attachments, self._plugins = lines, attachments, plugins

    @property
    def replay(self) -> Sequence[bytes]:
        """The steps that a later turn sends as its history."""
        return self.lines[2:]

    @cached_property
    def notes(self) -> dict[str, Any]:
        notes: dict[str, Any] = json.loads(self.lines[0])
        return notes

    @property
    def id(self) -> str:
        return str(self.notes["id"])

    def usages(self, *, with_inherited: bool = False) -> list[Usage | None]:
        """Return each reply's usage.

        A regeneration's inherited rounds are left out unless `with_inherited` is set, because they
        count in the older turn for as long as that exists.
        """
        charges = self.notes["charges"][0 if with_inherited else self.notes["inherited_rounds"] :]
        return [Usage.sum(Usage(**each) for each in charge["usage"]) for charge in charges]

    def charges(self) -> list[Charge]:
        return [
            Charge(
                model=charge["model"],
                usage=usage,
                service_tier=charge["tier"],
                hosted=[HostedUse(**use) for use in restore_text(hosted, self.attachments)],
            )
            for charge, usage, hosted in zip(
                self.notes["charges"],
                self.usages(with_inherited=True),
                self._details["hosted"],
                strict=True,
            )
        ]

    def calls(self) -> list[CallRecord]:
        return [self._load_call(call) for call in self._details["calls"]]

    def waiting_calls(self) -> list[CallRecord]:
        calls = self._details["calls"]
        return [self._load_call(call) for call in calls if call["state"] == "waiting"]

    def rounds(self) -> list[Round]:
        return [
            Round(**each | {"citations": [Citation(**cited) for cited in each["citations"]]})
            for each in restore_text(self._details["rounds"], self.attachments)
        ]

    def state(self, history: Continuation | None = None) -> TurnState:
        """Return the turn as a state, which goes on from `history` if that is given."""
        calls = tuple(self.calls())
        open_calls = calls[len(calls) - self.notes["open_calls"] :]
        earlier = history.outlines if history else ()
        notes = {name: self.notes[name] for name in PLAIN_NOTES}
        return TurnState(
            **{name: tuple(x) if isinstance(x, list) else x for name, x in notes.items()},  # type: ignore[arg-type]
            continuation=Continuation(
                dialect=self.notes["dialect"],
                system_instruction=history.system_instruction if history else None,
                outlines=(*earlier, *self._own_steps),
                pending=tuple(call.call for call in open_calls),
                held=tuple(call.id for call in open_calls if call.held),
                attachments={**(history.attachments if history else {}), **self.attachments},
            ),
            first_step=len(earlier),
            input=self._messages_in("input"),
            last_input=self._messages_in("last_input"),
            stopped_text=self.stopped_text,
            rounds=tuple(self.rounds()),
            calls=calls,
            charges=tuple(self.charges()),
        )

    def messages(self) -> list[Message]:
        """Return the text and files of both sides."""
        said: list[Message] = []
        start = 0
        for each in self.rounds():
            said += self.transcript(start, each.end)
            if each.citations and each.end > each.start and said and said[-1].role == "assistant":
                said[-1] = replace(said[-1], citations=tuple(each.citations))
            start = each.end
        hosted = tuple(use for charge in self.charges() for use in charge.hosted)
        if hosted and said and said[-1].role == "assistant":
            said[-1] = replace(said[-1], hosted=hosted)
        for message in self._messages_in("input"):
            if shown := [part for part in message.parts if isinstance(part, Text | Media)]:
                said.append(self._message(message, shown))
        return said + ([Message("assistant", self.stopped_text)] if self.stopped_text else [])

    def transcript(self, start: int, stop: int) -> list[Message]:
        steps = parse_outline(b"[%b]" % b",".join(self._own_steps[start:stop]))
        said = self._plugins.dialect(self.notes["dialect"]).transcript(steps)
        return [self._message(each, each.parts) for each in said] if self.attachments else said

    def reply(self, turn: TurnState) -> Reply[Any]:
        """Return what a caller of `send` would have got. `turn` is this turn's own state."""
        last = turn.rounds[-1] if turn.rounds and turn.status != "stopped" else Round(0, 0)
        said = self.transcript(last.start, last.end)
        steps = [step for each in turn.rounds for step in self._own_steps[each.start : each.end]]
        status: Any = "requires_action" if turn.status == "paused" else turn.status
        return Reply(
            status=status,
            text="".join(message.text for message in said) or turn.stopped_text,
            thoughts=list(last.thoughts),
            tool_calls=[call.call for call in turn.waiting_calls if turn.status == "paused"],
            hosted=[use for charge in turn.charges for use in charge.hosted],
            citations=list(last.citations),
            media=[part for message in said for part in message.parts if isinstance(part, Media)],
            model=turn.charges[-1].model if turn.charges else "",
            usage=Usage.sum(charge.usage for charge in turn.charges),
            steps=[json.loads(fill(step, self.attachments)) for step in steps],
            continuation=turn.continuation,
            service_tier=turn.charges[-1].service_tier if turn.charges else None,
            _charges=turn.charges,
        )

    @cached_property
    def _details(self) -> Any:
        return parse_outline(self.lines[1])

    @cached_property
    def _own_steps(self) -> Sequence[bytes]:
        if "own_steps" in self._details:
            return [encode_outline(step, self.attachments) for step in self._details["own_steps"]]
        rounds = self._details["rounds"]
        return self.replay[: rounds[-1]["end"] if rounds else 0]

    @property
    def stopped_text(self) -> str:
        return str(restore_text(self._details["stopped_text"], self.attachments))

    def _messages_in(self, name: str) -> tuple[Message, ...]:
        return tuple(load_message(each, self.attachments) for each in self._details[name])

    def _load_call(self, data: dict[str, Any]) -> CallRecord:
        arguments = restore_text(data["arguments"], self.attachments)
        result = data["result"] and load_part(data["result"], self.attachments)
        return CallRecord(**data | {"arguments": arguments, "result": result})

    def _message(self, like: Message, parts: Sequence[Part]) -> Message:
        shown = [self._restored(part) for part in parts]
        return Message(like.role, shown[0] if len(shown) == 1 else shown)

    def _restored(self, part: Part) -> Any:
        if isinstance(part, Media):
            return restore_media(part, self.attachments)
        return restore_text(part.text, self.attachments) if isinstance(part, Text) else part
