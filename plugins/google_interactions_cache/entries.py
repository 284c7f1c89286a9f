"""A reply as a cache entry. An entry omits the history, so its size depends only on the reply."""

import json
from dataclasses import dataclass, replace
from typing import Any, Self

from google_interactions import Reply, Request, StoreError, Usage, dumps, loads

Steps = tuple[bytes, ...]

_VERSION = 1


@dataclass(frozen=True)
class CacheEntry:
    reply: Reply[Any]
    """The reply, with the request's history removed from its continuation."""
    omits_input: bool
    """Whether the input and system instruction are removed too. They stay if a plugin changed them.
    """
    was_reasked: bool
    """Whether the reply was rejected, and a re-ask then got one that was accepted."""

    @classmethod
    def of(cls, reply: Reply[Any], request: Request, asked: Steps, was_reasked: bool) -> Self:
        """Return the entry for a reply. `asked` holds the steps of the request's input."""
        continuation = reply.continuation
        added = continuation.outlines[len(_history(request)) :]
        added = replace(continuation, outlines=added).steps
        omits_input = (
            added[: len(asked)] == asked
            and continuation.system_instruction == request.system_instruction
        )
        if omits_input:
            added = added[len(asked) :]
            continuation = replace(continuation, system_instruction=None)
        continuation = replace(continuation, outlines=added, attachments={})
        return cls(
            reply=replace(reply, continuation=continuation),
            omits_input=omits_input,
            was_reasked=was_reasked,
        )

    def reply_to(self, request: Request, asked: Steps) -> Reply[Any]:
        """Return the reply with its whole history. It used no tokens this time."""
        kept, history = self.reply.continuation, request.continuation
        if self.omits_input:
            kept = replace(
                kept,
                outlines=asked + kept.outlines,
                system_instruction=request.system_instruction,
            )
        continuation = replace(
            kept,
            outlines=_history(request) + kept.outlines,
            attachments=history.attachments if history else {},
        )
        unspent = Usage(input_tokens=0, output_tokens=0)
        return replace(self.reply, continuation=continuation, usage=unspent)

    def encode(self) -> bytes:
        """Return two lines of JSON: the entry's own fields, and the reply as `dumps` writes it."""
        head = {
            "version": _VERSION,
            "omits_input": self.omits_input,
            "was_reasked": self.was_reasked,
        }
        return f"{json.dumps(head)}\n{dumps(self.reply)}\n".encode()

    @classmethod
    def decode(cls, data: bytes) -> Self:
        line, _, saved = data.partition(b"\n")
        try:
            head, reply = json.loads(line), loads(saved)
            if head["version"] == _VERSION and isinstance(reply, Reply):
                return cls(
                    reply=reply, omits_input=head["omits_input"], was_reasked=head["was_reasked"]
                )
        except (ValueError, KeyError, TypeError, RecursionError):
            pass
        raise StoreError("It is not a cache entry that this release can read")


def _history(request: Request) -> tuple[bytes, ...]:
    return request.continuation.outlines if request.continuation else ()
