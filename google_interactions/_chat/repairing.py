"""Mends a history that the service refuses, and keeps all of its text."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from .._errors import (
    APIError,
    MissingFileError,
    RequestError,
    SignatureError,
)
from .._records.media import Media
from .._records.messages import Message
from .._records.stand_ins import encode_outline, parse_outline
from .._turn.state import TurnState
from .packing import Packer
from .setup import ChatSetup

Steps = list[dict[str, Any]]

_UPLOAD = re.compile(r"https?://(?P<host>[^/]+)(/.*)?/v1\w*/files/(?P<id>[\w-]+)")
_NAMED_FILE = re.compile(r"\bFile \W?(?:\S*files/)?([\w-]+)", re.IGNORECASE)


def repair(setup: ChatSetup, error: APIError | None) -> bool:
    if not isinstance(error, SignatureError | MissingFileError | None):
        raise RequestError("repair takes a SignatureError, a MissingFileError or nothing")
    log = setup.read_idle(None)

    @cache
    def is_missing(uri: str) -> bool:
        if not (upload := _UPLOAD.fullmatch(uri)) or isinstance(error, SignatureError):
            return False
        if error:
            return upload["id"] in _NAMED_FILE.findall(error.message)
        is_googles = setup.chain.service.is_own(uri) or upload["host"].endswith(".googleapis.com")
        return is_googles and not _exists(setup.chain.client, upload["id"])

    def without_missing(media: Media) -> Media | str:
        if media.uri and is_missing(media.uri):
            return f"[A file is no longer available: {media.uri}]"
        return media

    def mended(steps: Steps, dialect_name: str) -> Steps:
        dialect = setup.plugins.dialect(dialect_name)
        steps = dialect.replace_media(steps, without_missing)
        return steps if isinstance(error, MissingFileError) else dialect.unsign(steps)

    packer = Packer(setup.plugins)
    old = [turn.state() for turn in log.turns(0, log.head.turn_count)]
    new = [packer.pack(_with_steps_mended(turn, mended, without_missing)) for turn in old]
    # The stored lines are no guide, since another release may have spelled the same turn otherwise.
    first = next((i for i, turn in enumerate(old) if packer.pack(turn).lines != new[i].lines), None)
    if first is not None:
        log.write_turns(first, new[first:])
    return first is not None


def _exists(client: Any, upload_id: str) -> bool:
    try:
        client.request("GET", f"files/{upload_id}")
    except APIError as error:
        if isinstance(error, MissingFileError) or error.status_code == 404:
            return False
        raise
    return True


def _with_steps_mended(
    turn: TurnState,
    mended: Callable[[Steps, str], Steps],
    change_media: Callable[[Media], Media | str],
) -> TurnState:
    """Repair each round's input and reply separately, since a repair may add or remove steps."""
    history = turn.continuation
    steps: list[bytes] = []

    def add(start: int, stop: int) -> int:
        parsed = [parse_outline(step) for step in turn.own_steps[start:stop]]
        steps.extend(
            encode_outline(x, history.attachments) for x in mended(parsed, history.dialect)
        )
        return len(steps)

    def changed(messages: tuple[Message, ...]) -> tuple[Message, ...]:
        return tuple(
            Message(each.role, [change_media(x) if isinstance(x, Media) else x for x in each.parts])
            for each in messages
        )

    rounds, position = [], 0
    for each in turn.rounds:
        rounds.append(replace(each, start=add(position, each.start), end=add(each.start, each.end)))
        position = each.end
    return replace(
        turn,
        continuation=replace(history, outlines=tuple(steps)),
        rounds=tuple(rounds),
        input=changed(turn.input),
        last_input=changed(turn.last_input),
    )
