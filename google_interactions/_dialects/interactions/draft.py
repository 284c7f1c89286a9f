"""One step while its deltas arrive."""

import base64
from collections.abc import Sequence
from typing import Any

from ..._errors import ProtocolError
from ..._json import decode_json
from ..._records.media import MEDIA_KINDS
from ..._records.reply import AudioDelta, Delta, TextDelta, ThoughtDelta
from ..shapes import expect, optional
from ..surrogates import SurrogateJoiner
from .decoder import check_block, check_step
from .reader import read_media

Deltas = Sequence[Delta]

_OWNERS: dict[str, str] = {
    **dict.fromkeys(("text", "text_annotation_delta", "image_annotation_delta"), "model_output"),
    **{str(kind): "model_output" for kind in MEDIA_KINDS},
    "thought_summary": "thought",
    "thought_signature": "thought",
    "arguments_delta": "function_call",
}


class Draft:
    def __init__(self, skeleton: object) -> None:
        self.step = check_step(skeleton, cut_short=True)
        self.kind: str = self.step["type"]
        self.text: list[str] | None = None
        """The pieces of the last block while that is text. Joining them late keeps it linear."""
        self.surrogates = SurrogateJoiner()
        self._audio: list[bytes] = []
        self._arguments: list[str] = []

    def opening(self) -> Deltas:
        """Return the deltas for the content that the step's opening event already holds."""
        if self.kind == "thought":
            return [ThoughtDelta(text) for text in self._joined(self.step.get("summary") or [])]
        if self.kind == "model_output":
            blocks = self.step.get("content") or []
            sounds = [read_media(block) for block in blocks if block["type"] == "audio"]
            texts = filter(None, self._joined(blocks))
            return [*map(TextDelta, texts), *AudioDelta.from_media(sounds)]
        return ()

    def add(self, delta: dict[str, Any]) -> Deltas:
        kind = expect(delta.get("type"), str, "A delta's type")
        fields = {key: value for key, value in delta.items() if key != "type"}
        owner = _OWNERS.get(kind)
        if owner is None and kind == self.kind:
            self._overlay(fields)
            return ()
        if owner is None:
            raise ProtocolError(f"A delta of unknown type {kind!r} came for a {self.kind} step")
        if owner != self.kind:
            raise ProtocolError(f"A {kind} delta came for a {self.kind} step")

        shown: Deltas = ()
        if kind == "text":
            return self._add_text(fields)
        if kind in MEDIA_KINDS:
            return self._add_media(check_block(delta))
        if kind == "thought_summary":
            if (content := fields.pop("content", None)) is not None:
                shown = self._add_summary(check_block(content))
        elif kind == "thought_signature":
            optional(fields, "signature", str)
        elif kind == "arguments_delta":
            self._arguments.append(self.surrogates.join(optional(fields, "arguments", str) or ""))
            fields.pop("arguments", None)
        else:
            self._annotate(kind.partition("_")[0], optional(fields, "annotations", list) or [])
            fields.pop("annotations", None)
        self._overlay(fields)
        return shown

    def stop(self) -> Deltas:
        """End the step, and return half a character whose other half never came."""
        if not (half := self.surrogates.flush()):
            return ()
        if self.kind == "function_call":
            self._arguments.append(half)
            return ()
        if self.kind == "thought":
            _list(self.step, "summary").append({"type": "text", "text": half})
            return (ThoughtDelta(half),)
        self._open_text().append(half)
        return (TextDelta(half),)

    def written(self) -> str:
        """Return this step's answer text so far."""
        self._close_block()
        return "".join(_texts(self.step.get("content"))) if self.kind == "model_output" else ""

    def finish(self, *, cut_short: bool) -> dict[str, Any]:
        self._close_block()
        if (arguments := "".join(self._arguments)).strip():
            try:
                self.step["arguments"] = expect(decode_json(arguments), dict, "A call's arguments")
            except ProtocolError:
                if not cut_short:
                    raise
                self.step["arguments"] = arguments
        return self.step

    def _overlay(self, fields: dict[str, Any]) -> None:
        if self.kind in ("model_output", "thought") and fields.keys() & {"content", "summary"}:
            raise ProtocolError(f"A delta would replace what a {self.kind} step has said")
        if not fields.get("signature") and self.step.get("signature"):
            fields.pop("signature", None)  # An empty one is only a placeholder.
        self.step.update(fields)

    def _add_text(self, fields: dict[str, Any]) -> Deltas:
        text = self.surrogates.join(expect(fields.pop("text", None), str, "A text delta's text"))
        self._open_text().append(text)
        self._annotate("text", optional(fields, "annotations", list) or [])
        fields.pop("annotations", None)
        self.step["content"][-1].update(fields)
        return (TextDelta(text),) if text else ()

    def _open_text(self) -> list[str]:
        """Return the pieces of the last block, which is added first if it is not text."""
        if self.text is None:
            self._close_block()
            content = _list(self.step, "content")
            if not content or content[-1]["type"] != "text":
                content.append({"type": "text", "text": ""})
            self.text = [content[-1]["text"]]
        return self.text

    def _add_summary(self, block: dict[str, Any]) -> Deltas:
        _list(self.step, "summary").append(block)
        return [ThoughtDelta(text) for text in self._joined([block])]

    def _joined(self, blocks: list[dict[str, Any]]) -> list[str]:
        """Pass the text of new blocks through the surrogate joiner, and return it."""
        for block in blocks:
            if block["type"] == "text":
                block["text"] = self.surrogates.join(block["text"])
        return _texts(blocks)

    def _add_media(self, block: dict[str, Any]) -> Deltas:
        content = _list(self.step, "content")
        is_sound = block["type"] == "audio" and block.get("data") is not None
        # Later pieces of one recording need not repeat its format.
        goes_on = self._audio and all(
            key == "data" or content[-1].get(key) == value for key, value in block.items()
        )
        if not (is_sound and goes_on):
            self._close_block()
            content.append(block)
        if not is_sound:
            return ()
        piece = read_media(content[-1] | block)
        self._audio.append(piece.data or b"")
        return AudioDelta.from_media([piece])

    def _annotate(self, kind: str, annotations: list[Any]) -> None:
        if not annotations:
            return
        blocks = (block for block in reversed(_list(self.step, "content")) if block["type"] == kind)
        if (block := next(blocks, None)) is None:
            raise ProtocolError(f"Annotations came before any {kind}")
        _list(block, "annotations").extend(annotations)

    def _close_block(self) -> None:
        if self.text is not None:
            self.step["content"][-1]["text"] = "".join(self.text)
        elif len(self._audio) > 1:
            self.step["content"][-1]["data"] = base64.b64encode(b"".join(self._audio)).decode()
        self.text, self._audio = None, []


def _list(owner: dict[str, Any], key: str) -> list[Any]:
    if optional(owner, key, list) is None:
        owner[key] = []
    items: list[Any] = owner[key]
    return items


def _texts(blocks: list[dict[str, Any]] | None) -> list[str]:
    return [block["text"] for block in blocks or () if block["type"] == "text"]
