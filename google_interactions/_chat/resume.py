"""Where a chat's turn stopped, so that it can go on."""

from dataclasses import dataclass, field
from typing import Any

from .._errors import ConflictError, RequestError
from .._prepare.conversation import as_messages
from .._records.calls import ToolResult
from .._records.continuation import Continuation
from .._records.messages import Input
from .._records.reply import Reply, Resume


@dataclass(frozen=True)
class ChatResume(Resume):
    """It holds the history, so anywhere else it would bring back undone turns, or a stranger's."""

    origin: object = field(default=None, repr=False)
    rounds: tuple[Reply[Any], ...] = field(default=(), repr=False)


def rounds_to_resume(resume: Resume, origin: object) -> tuple[Reply[Any], ...]:
    if not isinstance(resume, ChatResume):
        raise RequestError("A chat can resume only a turn of its own, and this is from a run")
    if resume.origin != origin:
        raise ConflictError("The conversation is not as it was when the resumed turn began")
    return resume.rounds


def resuming(paused: Continuation, input: Input) -> Input | Resume:
    """Results alone go on with the paused run, whose forced `tool_choice` has been met."""
    parts = [part for message in as_messages(input) for part in message.parts]
    results = [part for part in parts if isinstance(part, ToolResult)]
    return Resume(paused, tuple(results)) if len(results) == len(parts) else input
