"""A turn as the lines of an entry: its notes, its details, and then its steps.

The steps are always a history that the next turn can follow. For a turn that was cut off, they end
with its unanswered input and a result for each call, so a later turn need not repair anything.
"""

from collections.abc import Sequence

from .._dialects.base import Dialect
from .._json import Encoded, encode_json
from .._plugins.manager import Plugins
from .._prepare.linking import set_aside_huge_files
from .._prepare.pipeline import encode_steps
from .._records.attachments import Attachment, find_references, make_outline
from .._records.links import InlineFile
from .._records.media import MAX_INLINE_BYTES, Media
from .._records.messages import Message
from .._records.stand_ins import StoredMedia, encode_outline, stand_in_for, with_references
from .._turn.state import CallRecord, TurnState, closing_results
from .part_format import dump_message, dump_part, dump_usage, fields_of
from .stored_turn import PLAIN_NOTES, StoredTurn


class Packer:
    """Packs the states of one turn, and hashes each of its large values only once."""

    def __init__(self, plugins: Plugins) -> None:
        self._plugins = plugins
        self._attachments: dict[str, Attachment] = {}
        self._by_content: dict[bytes, Attachment] = {}
        self._outlines: dict[bytes, bytes] = {}
        # A turn is saved twice for every call in it, so each record is encoded only once. The key
        # is the record's identity, and keeping the record stops another from getting the same one.
        self._calls: dict[int, tuple[CallRecord, bytes]] = {}
        self._results: dict[tuple[int, bool], tuple[CallRecord, list[bytes]]] = {}

    def pack(self, turn: TurnState) -> StoredTurn:
        self._attachments.update(turn.continuation.attachments)
        notes = {name: getattr(turn, name) for name in PLAIN_NOTES} | {
            "dialect": turn.continuation.dialect,
            "open_calls": len(turn.continuation.pending),
            "charges": [
                {"model": each.model, "tier": each.service_tier, "usage": dump_usage(each.usage)}
                for each in turn.charges
            ],
        }
        details: dict[str, object] = {
            "input": [dump_message(each, self._attach_file) for each in turn.input],
            "last_input": [dump_message(each, self._attach_file) for each in turn.last_input],
            "stopped_text": turn.stopped_text,
            "rounds": [
                fields_of(each) | {"citations": [cited.as_dict() for cited in each.citations]}
                for each in turn.rounds
            ],
            "hosted": [[fields_of(use) for use in charge.hosted] for charge in turn.charges],
        }
        replay = (*turn.own_steps, *self._closing_steps(turn))
        if turn.inherited_rounds is not None:
            details["own_steps"] = [Encoded(self._outline(step)) for step in turn.own_steps]
            replay = self._without_inherited(replay, turn, turn.inherited_rounds)
        # Large values in the calls are references already, so only the other details are scanned.
        calls = b",".join(map(self._dump_call, turn.calls))
        lines = [
            encode_json(notes),
            b'{"calls":[%b],%b' % (calls, self._outline_of(details).removeprefix(b"{")),
            *map(self._outline, replay),
        ]
        digests = find_references(b"".join(lines))
        attachments = {digest: self._attachments[digest] for digest in digests}
        return StoredTurn(lines, attachments, self._plugins)

    def _closing_steps(self, turn: TurnState) -> Sequence[bytes]:
        if turn.has_answer:
            return ()
        dialect, calls = self._plugins.dialect(turn.continuation.dialect), turn.open_calls
        if not dialect.encodes_results_apart:
            return self._encode(dialect, turn.closing_messages(calls), calls)
        steps = [
            step for call in calls for step in self._result_steps(dialect, call, turn.withheld)
        ]
        return steps + self._encode(dialect, turn.closing_messages(()), ())

    def _result_steps(self, dialect: Dialect, call: CallRecord, withheld: bool) -> list[bytes]:
        key = id(call), withheld
        if key not in self._results:
            steps = self._encode(dialect, [closing_results([call], withheld)], [call])
            self._results[key] = call, steps
        return self._results[key][1]

    def _encode(
        self, dialect: Dialect, messages: Sequence[Message], answered: Sequence[CallRecord]
    ) -> list[bytes]:
        if not messages:
            return []
        said, huge_files = set_aside_huge_files(messages)
        self._attachments.update(huge_files)
        steps = encode_steps(dialect, said, [call.call for call in answered])
        return [with_references(step, huge_files) for step in steps]

    def _without_inherited(
        self, steps: tuple[bytes, ...], turn: TurnState, inherited_rounds: int
    ) -> tuple[bytes, ...]:
        """Leave out the steps that an interrupted regeneration shares with the turn before it.

        Sending their common part twice would tell the model that its calls had run twice.
        """
        if turn.only_repeats:
            return ()
        dialect = self._plugins.dialect(turn.continuation.dialect)
        asked = encode_steps(dialect, [Message("user", "Please answer that again.")])
        return asked + steps[turn.rounds[inherited_rounds].start :]

    def _dump_call(self, call: CallRecord) -> bytes:
        if id(call) not in self._calls:
            result = call.result and dump_part(call.result, self._attach_file)
            outline = self._outline_of(fields_of(call) | {"result": result})
            self._calls[id(call)] = call, outline
        return self._calls[id(call)][1]

    def _outline_of(self, value: object) -> bytes:
        return make_outline(encode_outline(value, self._attachments), self._attach)

    def _outline(self, step: bytes) -> bytes:
        if step not in self._outlines:
            self._outlines[step] = make_outline(step, self._attach)
        return self._outlines[step]

    def _attach(self, data: bytes) -> Attachment:
        if data not in self._by_content:
            attachment = self._by_content[data] = Attachment.of(data)
            self._attachments[attachment.digest] = attachment
        return self._by_content[data]

    def _attach_file(self, media: Media) -> str:
        if media.size > MAX_INLINE_BYTES:  # The store reads it piece by piece.
            attachment = InlineFile(media).attachment
            return stand_in_for(self._attachments.setdefault(attachment.digest, attachment))
        if isinstance(media, StoredMedia):
            # The file may come from another chat or store, so its bytes are read before the write.
            if media.attachment.digest not in self._attachments:
                media.attachment.read()
                self._attachments[media.attachment.digest] = media.attachment
            return stand_in_for(media.attachment)
        return stand_in_for(self._attach(media.encoded.data))
