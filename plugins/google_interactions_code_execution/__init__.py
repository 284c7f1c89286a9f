"""Code execution, as the hosted tool `code_execution`: Google runs what the model writes."""

from typing import Any

from google_interactions import HostedTool, HostedUse, hookimpl
from google_interactions.dialect_kit import expect, optional

_NAME = "code_execution"


@hookimpl
def hosted_tools() -> list[HostedTool]:
    declarations: dict[str, dict[str, Any]] = {
        "google_interactions": {"type": _NAME},
        "google_genai": {"codeExecution": {}},
    }
    readers = {"google_interactions": _read_interactions, "google_genai": _read_genai}
    return [HostedTool(name=_NAME, declarations=declarations, readers=readers)]


def _read_interactions(use: HostedUse) -> HostedUse | None:
    if use.tool != _NAME:
        return None
    output = use.result
    if output is not None and not isinstance(output, str):
        blocks = [expect(each, dict, "Code output") for each in expect(output, list, "Code output")]
        output = "".join(optional(block, "text", str) or "" for block in blocks)
    return _run(use.arguments, output, use.is_error)


def _read_genai(use: HostedUse) -> HostedUse | None:
    if use.tool != "executableCode":
        return None
    if use.result is None:
        return _run(use.arguments, None, False)
    failed = optional(use.result, "outcome", str) not in (None, "OUTCOME_OK")
    return _run(use.arguments, optional(use.result, "output", str) or "", failed)


def _run(arguments: dict[str, Any], output: str | None, is_error: bool) -> HostedUse:
    code = optional(arguments, "code", str) or ""
    language = (optional(arguments, "language", str) or "python").lower()
    return HostedUse(
        tool=_NAME,
        arguments=arguments | {"code": code, "language": language},
        result=output,
        is_error=is_error,
    )
