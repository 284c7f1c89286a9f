"""Rewrites the contents that the service would refuse to take back as history.

No function here changes its argument. A content that needs no change is returned as it is.
"""

import json
from collections.abc import Callable
from typing import Any

from google_interactions.dialect_kit import holds_reference

Step = dict[str, Any]
Part = dict[str, Any]

PLACEHOLDER_SIGNATURE = "skip_thought_signature_validator"


def mend(steps: list[Step]) -> list[Step]:
    """Return the contents without blank parts, and with no `$ref` key in a function's result."""
    mended = [map_parts(step, _mend_part) for step in steps]
    return [step for step in mended if step.get("parts")]  # The service refuses an empty content.


def unsign(steps: list[Step]) -> list[Step]:
    """Return the contents with the placeholder for each signature, and on a turn's first call."""
    has_call = False

    def unsign_part(part: Part) -> Part:
        nonlocal has_call
        is_first_call = "functionCall" in part and not has_call
        has_call = "functionResponse" not in part and (has_call or is_first_call)
        if is_first_call or part.get("thoughtSignature"):
            return part | {"thoughtSignature": PLACEHOLDER_SIGNATURE}
        return part

    return [map_parts(step, unsign_part) for step in steps]


def map_parts(step: Step, change: Callable[[Part], Part | None]) -> Step:
    """Pass each part through `change`, which returns None to remove it."""
    before = step.get("parts")
    if not isinstance(before, list):
        return step
    after = [change(part) if isinstance(part, dict) else part for part in before]
    if all(new is old for new, old in zip(after, before, strict=True)):
        return step
    return step | {"parts": [part for part in after if part is not None]}


def _is_blank(part: Part) -> bool:
    """Return whether a part has no text, no signature and no other content."""
    return not part.get("text") and all(key in ("thought", "text") for key in part)


def _mend_part(part: Part) -> Part | None:
    if _is_blank(part):
        return None
    result = part.get("functionResponse")
    response = result.get("response") if isinstance(result, dict) else None
    if not isinstance(response, dict) or not holds_reference(response):
        return part
    as_text = {
        key: json.dumps(value, ensure_ascii=False) if holds_reference(value) else value
        for key, value in response.items()
    }
    return part | {"functionResponse": part["functionResponse"] | {"response": as_text}}
