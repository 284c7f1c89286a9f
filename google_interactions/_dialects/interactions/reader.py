"""Reads the text, calls, files and citations out of checked steps."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

from ..._errors import ProtocolError
from ..._json import decode_json
from ..._records.calls import ToolCall
from ..._records.media import MEDIA_KINDS, Media
from ..._records.media_settings import with_wire_options
from ..._records.tools import HostedUse
from ..base import Content
from ..shapes import expect_base64, optional
from ..surrogates import SurrogateJoiner
from .citations import media_citations, text_citations

_PREFIX = "default_api:"
_MCP = "mcp_server_tool"


def read(steps: list[dict[str, Any]], *, cut_short: bool) -> Content:
    _join_surrogates(steps)
    content = Content(steps, steps)
    texts: list[str] = []
    tool_steps = []
    length = since_tool = at_last_tool = 0
    for step in steps:
        if step["type"] == "model_output":
            since_tool = at_last_tool
            for block in step.get("content") or ():
                if block["type"] == "text":
                    if block.get("annotations"):
                        content.citations += text_citations(block, length)
                    texts.append(block["text"])
                    length += len(block["text"])
                elif block["type"] in MEDIA_KINDS:
                    if block.get("annotations"):
                        content.citations += media_citations(block, length, len(content.media))
                    content.media.append(read_media(block))
        elif step["type"] == "thought":
            summary = step.get("summary") or ()
            content.thoughts += [block["text"] for block in summary if block["type"] == "text"]
        elif step["type"].endswith(("_call", "_result")):
            tool_steps.append(step)
            at_last_tool = len(texts)
    content.text = "".join(texts)
    content.last_text = "".join(texts[since_tool:]) if since_tool else content.text
    if tool_steps:
        _read_tools(content, tool_steps, cut_short)
    return content


def _join_surrogates(steps: list[dict[str, Any]]) -> None:
    """Make a character whole that is split over two steps, as it can be at a follow-up."""
    for kind, field in (("model_output", "content"), ("thought", "summary")):
        blocks = [x for step in steps if step["type"] == kind for x in step.get(field) or ()]
        if len(blocks) > 1:
            SurrogateJoiner.join_blocks(block for block in blocks if block["type"] == "text")


def _read_tools(content: Content, steps: list[dict[str, Any]], cut_short: bool) -> None:
    waiting = []
    for call, result in _pair(steps):
        if call and call["type"] == "function_call" and not result:
            waiting.append(call)
        else:
            content.hosted.append(_hosted_use(call, result))
    if cut_short:
        # A truncated call can look complete, and other calls of its round may be missing.
        cut = set(map(id, waiting))
        content.replay = [step for step in content.steps if id(step) not in cut]
    elif len({call["id"] for call in waiting}) < len(waiting):
        raise ProtocolError("Two function calls in the reply share an id")
    else:
        content.tool_calls = [read_call(call) for call in waiting]


def _pair(steps: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """Return `[call, result]` in order, with `{}` for a missing half."""
    pairs: list[list[dict[str, Any]]] = []
    unanswered: dict[str, dict[str, list[dict[str, Any]]]] = {}
    for step in steps:
        tool, _, half = step["type"].rpartition("_")
        waiting = unanswered.setdefault(tool, {})
        if half == "call":
            pairs.append([step, {}])
            waiting[str(step.get("id"))] = pairs[-1]
        elif (call_id := str(step.get("call_id"))) in waiting:
            waiting.pop(call_id)[1] = step
        elif waiting and tool != "function":  # The ids of hosted steps do not always match.
            waiting.pop(next(iter(waiting)))[1] = step
        else:
            pairs.append([{}, step])
    return pairs


def read_call(step: dict[str, Any]) -> ToolCall:
    prefix = _PREFIX if step["name"].startswith(_PREFIX) else ""
    arguments = deepcopy(step.get("arguments") or {})
    return ToolCall(
        id=step["id"], name=step["name"].removeprefix(prefix), arguments=arguments, prefix=prefix
    )


def _hosted_use(call: dict[str, Any], result: dict[str, Any]) -> HostedUse:
    step = call or result
    tool = step["type"].rpartition("_")[0]
    arguments = call.get("arguments") or {}
    use = HostedUse(
        tool=str(step.get("name", tool)) if tool == "function" else tool,
        arguments=arguments if isinstance(arguments, dict) else {"value": arguments},
        result=result.get("result"),
        is_error=result.get("is_error") is True,
    )
    answer = use.result if isinstance(use.result, dict) else {}
    # For a time, Google sent MCP calls as function calls that were answered already.
    if tool == _MCP or (tool == "function" and "call_tool_result_json" in answer):
        full_name = optional(step, "name", str) or ""
        server = optional(step, "server_name", str) or full_name.rpartition(":")[0]
        return replace(
            use,
            tool=_MCP,
            is_error=use.is_error or _mcp_failed(answer),
            server=server or None,
            name=full_name.removeprefix(f"{server}:") or None,
        )
    return use


def _mcp_failed(answer: dict[str, Any]) -> bool:
    """Whether an MCP tool failed, which is marked inside its result and not on the step."""
    if answer.get("is_error") is True:
        return True
    try:
        whole = decode_json(str(answer.get("call_tool_result_json")))
    except ProtocolError:  # The server's own text is passed on, whatever it holds.
        return False
    return isinstance(whole, dict) and whole.get("isError") is True


def read_media(block: dict[str, Any]) -> Media:
    inline, is_audio = block.get("data") is not None, block["type"] == "audio"
    media = Media(
        kind=block["type"],
        mime_type=block.get("mime_type"),
        data=expect_base64(block["data"], "Media data") if inline else None,
        uri=None if inline else block["uri"],
        sample_rate=_positive(block, "sample_rate") if is_audio else None,
        channels=_positive(block, "channels") if is_audio else None,
    )
    clip = block["processing"] if isinstance(block.get("processing"), dict) else {}
    return with_wire_options(
        media,
        resolution=block.get("resolution"),
        start_offset=clip.get("start_offset"),
        end_offset=clip.get("end_offset"),
        fps=clip.get("fps"),
    )


def _positive(block: dict[str, Any], key: str) -> int | None:
    return max(optional(block, key, int) or 0, 0) or None
