"""Reads the text, calls, files and citations out of checked contents."""

from collections.abc import Sequence
from typing import Any

from google_interactions import InteractionsError, ProtocolError
from google_interactions.dialect_kit import Content, Outcome, SurrogateJoiner

from .citations import read_citations
from .hosted import TOOL_PARTS, read_hosted
from .parts import answer_media, answer_text, read_call


def read(outcomes: Sequence[Outcome]) -> Content:
    """Read a response and its follow-ups as one content."""
    responses = [[part for step in each.steps for part in step["parts"]] for each in outcomes]
    parts = [part for response in responses for part in response]
    if len(parts) > 1:  # A follow-up can begin in the middle of a character.
        SurrogateJoiner.join_blocks(filter(answer_text, parts))
        SurrogateJoiner.join_blocks(x for x in parts if x.get("thought") and x.get("text"))
    fields = {key: value for each in outcomes for step in each.steps for key, value in step.items()}
    calls = [part["functionCall"] for part in parts if part.get("functionCall") is not None]
    # A truncated call can look complete, and other calls of its round may be missing.
    cut_short = outcomes[-1].status == "incomplete"
    kept = [part for part in parts if not (cut_short and "functionCall" in part)]
    content = Content(
        steps=[fields | {"parts": parts}] if parts else [],
        replay=[fields | {"parts": kept}] if kept else [],
        text="".join(map(answer_text, parts)),
        last_text=_last_text(parts),
        thoughts=[part["text"] for part in parts if part.get("thought") and part.get("text")],
    )
    metadata = [each.metadata for each in outcomes]
    try:
        content.media = [media for media in map(answer_media, parts) if media]
        content.hosted = read_hosted(parts, metadata)
        content.citations = read_citations(content.text, responses, metadata)
        content.tool_calls = [] if cut_short else list(map(read_call, calls))
        if len({call.id for call in content.tool_calls}) < len(content.tool_calls):
            raise ProtocolError("Two function calls in the reply share an id")
    except InteractionsError as error:
        # The core adds the text of the earlier responses.
        error.partial_text = "".join(map(answer_text, responses[-1]))
        raise
    return content


def _last_text(parts: list[dict[str, Any]]) -> str:
    texts: list[str] = []
    for part in reversed(parts):
        if text := answer_text(part):
            texts.append(text)
        elif texts and not TOOL_PARTS.isdisjoint(part):
            break
    return "".join(reversed(texts))
