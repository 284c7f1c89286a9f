"""The `google_genai` dialect: Gemini's generateContent API. Builds on the `audit` plugin.

Every client loads this file, so the modules that do the work are imported on first use.
"""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from google_interactions import (
    HostedUse,
    Media,
    Message,
    Request,
    ToolCall,
    ToolResult,
    Usage,
    WireRequest,
    hookimpl,
)
from google_interactions.dialect_kit import Assembler, Content, Dialect, Outcome

if TYPE_CHECKING:
    from .counting import count_tokens
    from .models import ModelInfo, list_models

__all__ = ["ModelInfo", "count_tokens", "list_models"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = ".counting" if name == "count_tokens" else ".models"
    return getattr(import_module(module, __name__), name)


class GenerateContent(Dialect):
    name = "google_genai"
    uses_google_key = encodes_every_option = True

    def encode(self, request: Request, base_url: str) -> WireRequest:
        from .encoder import encode

        return encode(request, base_url)

    def decode(self, document: Any) -> Outcome:
        from .assembler import decode

        return decode(document)

    def assembler(self) -> Assembler:
        from .assembler import ChunkAssembler

        return ChunkAssembler()

    def read(self, outcomes: Sequence[Outcome]) -> Content:
        from .reader import read

        return read(outcomes)

    def transcript(self, steps: Sequence[dict[str, Any]]) -> list[Message]:
        from .history import transcript

        return transcript(steps)

    def declares_function(self, declaration: Mapping[str, Any]) -> bool:
        return "functionDeclarations" in declaration or "function_declarations" in declaration

    def declares_action(self, declaration: Mapping[str, Any]) -> bool:
        return "mcpServers" in declaration or "mcp_servers" in declaration

    def attribute_use(self, use: HostedUse, declarations: Sequence[Mapping[str, Any]]) -> HostedUse:
        from .grounding import attribute_use

        return attribute_use(use, declarations)

    def tool_parts(self, step: dict[str, Any]) -> list[ToolCall | ToolResult]:
        from .history import tool_parts

        return tool_parts(step)

    def mend(self, steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
        from .mending import mend

        return mend(steps)

    def unsign(self, steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
        from .mending import unsign

        return unsign(steps)

    def replace_media(
        self, steps: list[dict[str, Any]], change: Callable[[Media], Media | str]
    ) -> list[dict[str, Any]]:
        from .history import replace_media

        return replace_media(steps, change)


@hookimpl
def dialects() -> list[Dialect]:
    return [GenerateContent()]


@hookimpl
def audit_request(request: Request, wire: WireRequest) -> None:
    if wire.dialect == GenerateContent.name:
        from .audit import audit

        audit(request, wire)


@hookimpl
def normalize_usage(dialect: str, raw: dict[str, Any]) -> Usage | None:
    if dialect != GenerateContent.name:
        return None
    tool_use, thoughts = raw.get("toolUsePromptTokenCount"), raw.get("thoughtsTokenCount")
    output = raw.get("candidatesTokenCount", 0) + (thoughts or 0)
    # Some replies leave the prompt's count out, though their total includes it.
    rest = raw.get("totalTokenCount", 0) - output - (tool_use or 0)
    return Usage(
        input_tokens=raw.get("promptTokenCount", max(rest, 0)) + (tool_use or 0),
        output_tokens=output,
        thought_tokens=thoughts,
        tool_use_tokens=tool_use,
        cached_tokens=raw.get("cachedContentTokenCount"),
        raw=raw,
    )
