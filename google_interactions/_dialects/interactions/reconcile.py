"""Checks that the streamed steps agree with the steps that the closing event lists."""

import json
from typing import Any

from ..._errors import ProtocolError
from ..._records.media import MEDIA_KINDS
from .reader import read

Steps = list[dict[str, Any]]


def reconcile(streamed: Steps, listed: Steps, *, cut_short: bool) -> Steps:
    """Return the steps to keep, with every signature that either list has."""
    ours, theirs = _facts(streamed, cut_short), _facts(listed, cut_short)
    for name in ours:
        if ours[name] != theirs[name]:
            raise _disagreement(name)
    if _count_files(listed) > _count_files(streamed):  # The list may well leave large files out.
        raise _disagreement("files")

    # Text may be cut into steps differently, so unsigned output takes no part in the pairing.
    outputs_signed = any(_signatures([s for s in streamed + listed if s["type"] == "model_output"]))
    left, right = (
        [step for step in steps if outputs_signed or step["type"] != "model_output"]
        for steps in (streamed, listed)
    )
    if [step["type"] for step in left] == [step["type"] for step in right]:
        for step, twin in zip(left, right, strict=True):
            if twin.get("signature") and not step.get("signature"):
                step["signature"] = twin["signature"]
            elif twin.get("signature") and twin["signature"] != step["signature"]:
                raise _disagreement("signatures")
        return streamed
    # One list has steps that the other lacks. Keep a list that has all the signatures.
    for fuller, other in ((streamed, listed), (listed, streamed)):
        remaining = iter(_signatures(fuller))
        if all(signature in remaining for signature in _signatures(other)):
            return fuller
    raise _disagreement("signatures")


def _facts(steps: Steps, cut_short: bool) -> dict[str, object]:
    content = read(steps, cut_short=cut_short)
    calls = [(call.id, call.name, call.arguments) for call in content.tool_calls]
    hosted = [(use.tool, use.arguments) for use in content.hosted]
    return {
        "text": content.text,
        "summaries": "".join(content.thoughts),
        "calls": json.dumps([calls, hosted], sort_keys=True),  # As JSON, true is not 1.
        "citations": [each for each in content.citations if each.media_index is None],
    }


def _count_files(steps: Steps) -> int:
    outputs = [step.get("content") or () for step in steps if step["type"] == "model_output"]
    return sum(block["type"] in MEDIA_KINDS for blocks in outputs for block in blocks)


def _signatures(steps: Steps) -> list[object]:
    return [step["signature"] for step in steps if step.get("signature")]


def _disagreement(what: str) -> ProtocolError:
    return ProtocolError(f"The streamed steps and the closing event disagree on the {what}")
