"""Decides when to cut a history, and where.

Google's cache matches the start of a request, and each cut changes that start. So a history grows
until it is over its budget, and is then cut by enough to leave room for many more turns.
"""

import json
from collections.abc import Iterable, Sequence

from google_interactions import (
    Media,
    Message,
    PastTurns,
    Selection,
    Text,
    ToolCall,
    ToolResult,
    Turn,
)

_TURNS_BETWEEN_CUTS = 12
_BYTES_PER_TOKEN = 4
_TOKENS_PER_FILE = 1000


def first_turn_to_keep(history: PastTurns, current: Selection, budget: int) -> int:
    if current.start == history.count:
        return current.start
    new_input = _estimate_messages(history.input)
    (last,) = history.turns(history.count - 1)
    reported = _context_tokens(last) if last.history_start == current.start else None
    if reported is not None and reported + new_input <= budget:
        return current.start

    sizes = _sizes(history.turns(current.start))
    total = reported or sum(sizes) + estimate_text(current.summary or "")
    if total + new_input <= budget:
        return current.start
    overhead = max(total - sum(sizes), 0)  # The instruction, the tools and the summary.
    room = budget - overhead - new_input
    typical = sorted(sizes)[len(sizes) // 2]
    target = max(min(room // 2, room - _TURNS_BETWEEN_CUTS * typical), min(sizes[-1], room))
    start, kept = history.count, 0
    for size in reversed(sizes[1:]):
        if (kept := kept + size) > target:
            break
        start -= 1
    return start


def estimate_text(text: str) -> int:
    """Count all of the text. `estimate_tokens` would take a long run of hex in it for a file."""
    return len(text.encode(errors="replace")) // _BYTES_PER_TOKEN


def _sizes(turns: Sequence[Turn]) -> list[int]:
    """Return each turn's tokens: the growth of the reported context, or else an estimate."""
    sizes = []
    for before, turn in zip([None, *turns], turns, strict=False):
        now, earlier = _context_tokens(turn), before and _context_tokens(before)
        is_comparable = before is not None and before.history_start == turn.history_start
        grown = now - earlier if now and earlier and is_comparable else 0
        sizes.append(grown if grown > 0 else _estimate_turn(turn))
    return sizes


def _context_tokens(turn: Turn) -> int | None:
    """Return the size of the history after a turn: its last request, and the reply to that."""
    if turn.status not in ("completed", "incomplete") or not (usage := turn.usage):
        return None
    last = usage.parts[-1] if usage.parts else usage
    return last.total_tokens - (last.tool_use_tokens or 0)


def _estimate_turn(turn: Turn) -> int:
    results = [call.result for call in turn.calls if call.result]
    arguments = estimate_text(json.dumps([call.arguments for call in turn.calls]))
    return _estimate_messages(turn.messages) + _estimate_parts(results) + arguments + 1


def _estimate_messages(messages: Iterable[Message]) -> int:
    return _estimate_parts(part for message in messages for part in message.parts)


def _estimate_parts(parts: Iterable[Text | Media | ToolCall | ToolResult]) -> int:
    total = 0
    for part in parts:
        if isinstance(part, Text):
            total += estimate_text(part.text)
        elif isinstance(part, ToolResult):
            value = part.value
            total += (
                _estimate_parts(value) if isinstance(value, tuple) else estimate_text(str(value))
            )
        elif isinstance(part, Media):
            total += _TOKENS_PER_FILE
    return total
