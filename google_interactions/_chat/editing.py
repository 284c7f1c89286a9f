"""Changes to a conversation that need no model."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from .._dialects.base import Dialect
from .._errors import ConflictError, InteractionsError, RequestError, StoreError
from .._json import copy_json, encode_json
from .._prepare.conversation import arrange
from .._prepare.linking import set_aside_huge_files
from .._prepare.pipeline import encode_steps
from .._records.calls import ToolResult
from .._records.messages import Message
from .._records.stand_ins import parse_outline, with_references
from .._records.text import check_text
from .._stores.adapter import as_indexed
from .._stores.entries import index_key, is_draft, later_version, unseal
from .._turn.driver import new_turn_id
from .._turn.state import TurnState
from .head import now_in_microseconds
from .importing import turn_from_steps
from .owner import local_owner
from .packing import Packer
from .purges import PurgeGuard
from .removed_files import RemovedFiles
from .setup import ChatSetup
from .stored_turn import StoredTurn

R = TypeVar("R")

_MAX_TRIES = 50
_MAX_TITLE = 1000
_MAX_METADATA_BYTES = 64 * 1024


def undo(setup: ChatSetup) -> bool:
    try:
        log = setup.read(2)
    except StoreError:
        if _remove_damaged_end(setup):
            return True
        raise
    if count := log.head.turn_count:
        owner = local_owner(log.head)
        removed, files = RemovedFiles(setup.plugins, setup.chain.client), {}
        with suppress(InteractionsError):  # A turn that cannot be read can still be removed.
            files = removed.find_in_log(log, count - 1)
        log.write_turns(count - 1, (), removes=True)
        if owner:
            owner.displace()
        removed.add(files)
        removed.announce()
    return bool(count)


def stop(setup: ChatSetup) -> bool:
    def try_once() -> bool:
        log = setup.read(1)
        if owner := local_owner(log.head):
            owner.tick()  # The text that readers in this process have seen is saved first.
            log = setup.read(1)
        last = log.last_turn()
        if last is None or log.head.status != "running":
            return False
        turn = last.state()
        text = "".join(text for piece in log.draft() for kind, text in piece if kind == "text")
        kept = [] if turn.only_repeats else [Packer(setup.plugins).pack(turn.stopped(text))]
        log.write_turns(log.head.turn_count - 1, kept)
        if owner:
            owner.displace()
        return True

    return _retrying(try_once)


def update(setup: ChatSetup, title: str | None, metadata: Mapping[str, Any] | None) -> None:
    changes: dict[str, Any] = {}
    if title is not None:
        check_text(title, "The title")
        if len(title) > _MAX_TITLE:
            raise RequestError(f"A title may have at most {_MAX_TITLE:,} characters")
        changes["title"] = title or None
    if metadata is not None:
        if not isinstance(metadata, Mapping):
            raise RequestError("metadata must be a dict")
        changes["metadata"] = copy_json(metadata, "The metadata")
        if len(encode_json(changes["metadata"])) > _MAX_METADATA_BYTES:
            raise RequestError(f"The metadata may have at most {_MAX_METADATA_BYTES:,} bytes")

    def try_once() -> None:
        log, now = setup.read(0), now_in_microseconds()
        is_new = not (log.head.turn_count or log.head.created)
        if is_new and not any(changes.values()):  # There is nothing to keep.
            return
        log.write_head(updated=now, created=now if is_new else log.head.created, **changes)
        log.store.erase_replaced()

    if changes:
        _retrying(try_once)


def fork(setup: ChatSetup, copy: ChatSetup, at: str | None) -> None:
    target = copy.read(0)
    if target.head.turn_count:
        raise ConflictError(f"Cannot fork to {copy.id!r}, which holds a conversation")
    purges, log = PurgeGuard(target), setup.read(None)
    count = log.head.turn_count
    if at is not None:
        if (position := log.position_of(at)) is None:
            raise RequestError(f"The chat has no turn with the id {at!r}")
        count = position + 1
    packer = Packer(setup.plugins)
    turns = [
        turn
        if turn.notes["status"] in ("completed", "incomplete")
        else packer.pack(turn.state().copied())
        for turn in log.turns(0, count)
    ]
    selection = log.head.selection
    with purges.writing():
        target.write_turns(
            0,
            turns,
            title=target.head.title or log.head.title,
            metadata=target.head.metadata or log.head.metadata,
            selection=selection if selection and selection.start <= count else None,
        )


def extend(setup: ChatSetup, messages: Sequence[Message]) -> None:
    pipeline = setup.chain.pipeline
    template = pipeline.template(messages, {"context": setup.options.get("context")})
    has_instruction = any(message.role == "system" for message in messages)
    log = setup.read_idle(1)
    purges = PurgeGuard(log)
    if log.head.status == "paused":
        raise RequestError("The chat is paused on a call. Answer it, or undo the turn, first")
    count, last = log.head.turn_count, log.last_turn()
    if last and last.notes["dialect"] != template.dialect:
        raise RequestError(f"The chat is in the {last.notes['dialect']} dialect")
    instruction: str | int | None = log.instruction_position()
    packer = Packer(setup.plugins)
    turns: list[StoredTurn] = []
    for said in _split_into_turns(messages):
        request = pipeline.transform(template.replace(messages=arrange(said, (), is_history=True)))
        turn = _imported_turn(request.messages, pipeline.dialect)
        if has_instruction:
            instruction = count if turns else request.system_instruction
        turns.append(packer.pack(replace(turn, instruction=instruction)))
    if turns:
        with purges.writing():
            log.write_turns(count, turns)
    elif has_instruction:
        raise RequestError(
            "A history needs more than a system message. Give it as system_instruction="
        )


def reset_instruction(setup: ChatSetup) -> None:
    log = setup.read_idle(1)
    if (last := log.last_turn()) and last.notes["instruction"] is not None:
        turn = Packer(setup.plugins).pack(replace(last.state(), instruction=None))
        log.write_turns(log.head.turn_count - 1, [turn], updated=log.head.updated)


def _retrying(try_once: Callable[[], R]) -> R:
    """Retry a change after a conflict, since a running turn writes to the store often."""
    for _ in range(_MAX_TRIES):
        try:
            return try_once()
        except ConflictError:
            continue
    return try_once()


def _imported_turn(messages: Sequence[Message], dialect: Dialect) -> TurnState:
    said, huge_files = set_aside_huge_files(messages)
    steps = [parse_outline(step) for step in encode_steps(dialect, said)]
    turn = turn_from_steps(new_turn_id(), time.time(), steps, dialect)
    if not huge_files:
        return turn
    outlines = tuple(with_references(step, huge_files) for step in turn.continuation.outlines)
    continuation = replace(turn.continuation, outlines=outlines, attachments=huge_files)
    return replace(turn, continuation=continuation)


def _split_into_turns(messages: Sequence[Message]) -> list[list[Message]]:
    turns: list[list[Message]] = []
    for message in messages:
        if message.role != "system":
            answers_calls = any(isinstance(part, ToolResult) for part in message.parts)
            if not turns or (message.role == "user" and not answers_calls):
                turns.append([])
            turns[-1].append(message)
    return turns


def _remove_damaged_end(setup: ChatSetup) -> bool:
    """Remove a last entry that cannot be read. A head is then rebuilt from the other turns."""
    store = as_indexed(setup.store)
    revision, length, entries = store.read(setup.id)
    if not entries:
        return False
    try:
        unseal(entries[-1], length - 1)
    except StoreError:
        if later_version(entries[-1]):
            raise
        kept = [entry for entry in entries[:-1] if not is_draft(entry)]
        store.write(setup.id, revision, len(kept), (), index_key(kept[-1] if kept else b""))
        return True
    return False
