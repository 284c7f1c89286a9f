"""The dialect itself."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..._records.calls import ToolCall, ToolResult
from ..._records.media import Media
from ..._records.messages import Message
from ..._records.request import Request
from ..._records.wire import WireRequest
from ..base import Assembler, Content, Dialect, Outcome
from . import assembler, decoder, encoder, history, mending, reader


class Interactions(Dialect):
    name = "google_interactions"
    uses_google_key = encodes_every_option = encodes_results_apart = True

    def encode(self, request: Request, base_url: str) -> WireRequest:
        return encoder.encode(request, base_url)

    def decode(self, document: Any) -> Outcome:
        return decoder.decode(document)

    def assembler(self) -> Assembler:
        return assembler.StepAssembler()

    def read(self, outcomes: Sequence[Outcome]) -> Content:
        steps = [step for outcome in outcomes for step in outcome.steps]
        return reader.read(steps, cut_short=outcomes[-1].status == "incomplete")

    def transcript(self, steps: Sequence[dict[str, Any]]) -> list[Message]:
        return history.transcript(steps)

    def declares_function(self, declaration: Mapping[str, Any]) -> bool:
        return declaration.get("type") == "function"

    def declares_action(self, declaration: Mapping[str, Any]) -> bool:
        return declaration.get("type") == "mcp_server"

    def tool_parts(self, step: dict[str, Any]) -> list[ToolCall | ToolResult]:
        return history.tool_parts(step)

    def mend(self, steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return mending.mend(steps)

    def unsign(self, steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return mending.unsign(steps)

    def replace_media(
        self, steps: list[dict[str, Any]], change: Callable[[Media], Media | str]
    ) -> list[dict[str, Any]]:
        return history.replace_media(steps, change)
