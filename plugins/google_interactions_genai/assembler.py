"""Combines a stream's chunks into an `Outcome`. An unstreamed reply counts as one chunk."""

import base64
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from google_interactions import (
    AudioDelta,
    Delta,
    InteractionsError,
    ProtocolError,
    TextDelta,
    ThoughtDelta,
)
from google_interactions.dialect_kit import Outcome, SurrogateJoiner, expect_base64, optional

from .checks import check_finish, check_part, check_response, check_usage, only_candidate
from .hosted import TOOL_PARTS, results_due
from .parts import answer_media, answer_text

_VERTEX_TIERS = {
    "ON_DEMAND": "standard",
    "ON_DEMAND_FLEX": "flex",
    "ON_DEMAND_PRIORITY": "priority",
}
_METADATA = ("groundingMetadata", "urlContextMetadata", "citationMetadata")


def decode(document: Any) -> Outcome:
    assembler = ChunkAssembler()
    try:
        assembler.feed(document)
        if not assembler.finished:
            raise ProtocolError("The reply has no candidate with a finishReason")
        return assembler.outcome(join=False)
    except InteractionsError as error:
        error.partial_text = assembler.text
        raise


class ChunkAssembler:
    def __init__(self) -> None:
        self.finished = False
        self.may_go_on = False
        self._outcome = Outcome("incomplete", [], metadata={})
        self._content: dict[str, Any] = {}
        self._parts: list[dict[str, Any]] = []
        self._token: str | None = None
        self._at_checkpoint = False  # Whether no output has come since the token.
        self._in_hosted_use = False  # Whether the last output was a hosted tool's call or result.
        self._results_due = 0  # The number of hosted calls that have no result yet.
        self._surrogates = {False: SurrogateJoiner(), True: SurrogateJoiner()}  # By `thought`.

    @property
    def usage(self) -> dict[str, Any] | None:
        return self._outcome.usage

    @property
    def text(self) -> str:
        return "".join(map(answer_text, self._parts))

    def feed(self, event: Any) -> list[Delta]:
        response, outcome = check_response(event), self._outcome
        candidate = only_candidate(response)
        deltas = self._add_content(optional(candidate, "content", dict) or {})
        if usage := optional(response, "usageMetadata", dict):
            check_usage(usage)
            if not all(type(value) is str for value in usage.values()):  # Some name only the tier.
                outcome.usage = usage
            tier = _VERTEX_TIERS.get(str(usage.get("trafficType")))
            tier = optional(usage, "serviceTier", str) or tier
            outcome.service_tier = tier or outcome.service_tier
        outcome.model = optional(response, "modelVersion", str) or outcome.model
        for name in _METADATA:
            if name in candidate:
                self._add_metadata(name, optional(candidate, name, dict) or {})
        status = check_finish(candidate)  # A chunk that fails shows no text, so its token is void.
        if token := optional(candidate, "continuationToken", str):
            # A later chunk may end with CONTINUATION, which needs this token.
            self._token, self._at_checkpoint = token, True
        # Usage may still follow with the reason repeated. Then the first reason counts.
        if status and (self.may_go_on or not self.finished):
            reason = candidate["finishReason"]
            if reason == "CONTINUATION" and not self._token:
                raise ProtocolError("The reply requires continuation, but has no token")
            outcome.continuation_token = self._token if reason == "CONTINUATION" else None
            self.finished, outcome.status = True, status
            # Google can send STOP with a hosted tool's call, run the tool, and then answer.
            self.may_go_on = reason == "STOP" and (self._in_hosted_use or self._results_due > 0)
            deltas += self._flush_surrogates()
        return deltas

    def checkpoint(self) -> Outcome | None:
        ended = self.finished and not self.may_go_on
        if ended or not self._at_checkpoint or any(s.held for s in self._surrogates.values()):
            return None
        self._outcome.status, self._outcome.continuation_token = "incomplete", self._token
        return self.outcome()

    def so_far(self) -> Outcome:
        return self.outcome()

    def outcome(self, *, join: bool = True) -> Outcome:
        if parts := list(_joined(self._parts)) if join else self._parts:
            self._outcome.steps = [{**self._content, "role": "model", "parts": parts}]
        return self._outcome

    def _add_content(self, content: dict[str, Any]) -> list[Delta]:
        if content.get("role") not in ("model", "", None):
            raise ProtocolError("The role of the reply's content is not 'model'")
        self._content.update(content)
        deltas: list[Delta] = []
        for part in map(check_part, optional(content, "parts", list) or ()):
            if part.get("text"):
                part["text"] = self._surrogates[bool(part.get("thought"))].join(part["text"])
                self._note_output(hosted=self._in_hosted_use and part["text"].isspace())
            elif "functionCall" in part or not TOOL_PARTS.isdisjoint(part):
                self._note_output(hosted="functionCall" not in part)
                self._results_due = results_due(self._results_due, part)
            elif "inlineData" in part or "fileData" in part:  # A plot is part of its code's result.
                self._note_output(hosted=self._in_hosted_use)
            deltas += self._add_part(part)
        return deltas

    def _note_output(self, *, hosted: bool) -> None:
        """Record new output. After a finishReason, it means that another one must follow."""
        self.finished = self.may_go_on = self._at_checkpoint = False
        self._in_hosted_use = hosted

    def _add_part(self, part: dict[str, Any]) -> list[Delta]:
        self._parts.append(part)
        if text := part.get("text"):
            return [ThoughtDelta(text) if part.get("thought") else TextDelta(text)]
        if str((part.get("inlineData") or {}).get("mimeType")).lower().startswith("audio/"):
            return [*AudioDelta.from_media([answer_media(part)])]
        return []

    def _flush_surrogates(self) -> Iterator[Delta]:
        """Keep half a character whose other half never came, as an unstreamed reply would."""
        for thought, joiner in self._surrogates.items():
            if half := joiner.flush():
                yield from self._add_part({"text": half, **({"thought": True} if thought else {})})

    def _add_metadata(self, name: str, fields: dict[str, Any]) -> None:
        """Merge a chunk's metadata. It lists only new sources, but its indices span all chunks."""
        known = self._outcome.metadata.setdefault(name, {})
        for key, value in fields.items():
            if type(value) is list and type(known.get(key)) is list:
                known[key] += value
            elif value not in (None, {}):
                known[key] = value


def _joined(parts: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Join the parts that streaming had split. A signed part stays exactly as it came."""
    for kind, pieces in groupby(parts, _kind_of_piece):
        if kind is None:
            yield from pieces
        elif kind == "text":
            if text := "".join([piece["text"] for piece in pieces]):
                yield {"text": text}
        else:
            sound = b"".join(expect_base64(p["inlineData"]["data"], "Audio data") for p in pieces)
            yield {"inlineData": {"mimeType": kind, "data": base64.b64encode(sound).decode()}}


def _kind_of_piece(part: dict[str, Any]) -> str | None:
    """Return "text", or the type of raw sound, if the part holds nothing else."""
    if len(part) != 1:
        return None
    if part.get("text") is not None:
        return "text"
    blob = part.get("inlineData") or {}
    kind = str(blob.get("mimeType"))
    is_raw_sound = kind.lower().startswith(("audio/l16", "audio/pcm"))
    return kind if is_raw_sound and blob.keys() == {"mimeType", "data"} else None
