"""The replay rules, which come from reports. Each must be both sufficient and necessary."""

import base64
import os
from collections.abc import Callable
from typing import Any

from google_interactions import APIError, Reply, SignatureError
from google_interactions.dialect_kit import holds_reference

from ..raw_requests import Step, dialect_of, expect_refusal, post, text, user
from ..trial import Failed, Inconclusive, Trial, expect, expect_error, once, variants
from .functions import temperature
from .replies import PUZZLE

_IMAGE_MODEL = "gemini-3.1-flash-image"
_NEXT = user(text("Thank you. Say OK."))
_PREAMBLE = {"type": "model_output", "content": [text("Here it is.")]}


def _try_rule(trial: Trial, history: list[Step], **fields: Any) -> str:
    """The service must accept the history as the client mends it, and refuse it as it is."""
    try:
        post(trial, input=dialect_of(trial).mend(history), **fields)
    except APIError as error:
        if error.status_code != 400:
            raise
        raise Failed(f"The mended history is refused too: {error.message}") from None
    return expect_refusal(trial, input=history, **fields)


def _turn(trial: Trial, reply: Reply[Any]) -> list[Step]:
    return [*trial.sent["input"], *reply.steps]


def _tool_turn(trial: Trial, result: object) -> list[Step]:
    reply = trial.model.generate("How warm is Oslo?", tools=[temperature], tool_choice="required")
    expect(reply.tool_calls, "The model called nothing")
    results = [
        {"type": "function_result", "call_id": call.id, "name": call.name, "result": result}
        for call in reply.tool_calls
    ]
    return [*_turn(trial, reply), *results]


def _empty_answer(trial: Trial) -> list[Step]:
    asked, *steps = _turn(trial, trial.model.generate("Say OK."))
    thoughts = [step for step in steps if step["type"] == "thought"]
    return [asked, *thoughts, {"type": "model_output", "content": [text("")]}, _NEXT]


def _unsigned_thought(trial: Trial) -> list[Step]:
    asked, *steps = _tool_turn(trial, [text("17")])
    if not (steps[0]["type"] == "thought" and steps[0].get("signature")):
        raise Inconclusive("The model gave no signed thought")
    return [asked, {"type": "thought", "summary": [text("I will look it up.")]}, *steps]


def _text_before_summary(trial: Trial) -> list[Step]:
    reply = trial.model.generate(PUZZLE, thinking_level="high", thinking_summaries="auto")
    if not reply.thoughts:
        raise Inconclusive("The model gave no summary")
    asked, *steps = _turn(trial, reply)
    return [asked, _PREAMBLE, *steps, _NEXT]


def replay_rule(trial: Trial, make_history: Callable[[Trial], list[Step]]) -> str:
    history = make_history(trial)
    declared = {"tools": trial.sent["tools"]} if "tools" in trial.sent else {}
    return _try_rule(trial, history, **declared)


def text_before_image(trial: Trial) -> str:
    try:
        reply = trial.client.model(_IMAGE_MODEL).generate("Draw a plain red circle.")
    except APIError as error:
        if error.status_code not in (403, 404, 429):
            raise
        raise Inconclusive(f"This key cannot use {_IMAGE_MODEL}: {error.message}") from None
    expect(reply.media, "The model drew nothing")
    asked, *steps = _turn(trial, reply)
    history = [asked, _PREAMBLE, *steps, user(text("Make it blue."))]
    return _try_rule(trial, history, model=_IMAGE_MODEL)


def _use_mcp(trial: Trial, prompt: str) -> Reply[Any]:
    url = os.environ.get("MATRIX_MCP_URL")
    if not url:
        raise Inconclusive("MATRIX_MCP_URL does not name an MCP server that Google can reach")
    reply: Reply[Any] = trial.model.generate(
        prompt, tools=[{"type": "mcp_server", "name": "probe", "url": url}]
    )
    expect(any(use.server == "probe" for use in reply.hosted), "The reply shows no MCP call")
    return reply


def mcp_reference(trial: Trial) -> str:
    reply = _use_mcp(trial, "Call the tool that returns an image.")
    if not any(holds_reference(use.result) for use in reply.hosted):
        raise Inconclusive("No result held a $ref")
    return _try_rule(trial, [*_turn(trial, reply), _NEXT], tools=trial.sent["tools"])


def mcp_failure(trial: Trial) -> None:
    reply = _use_mcp(trial, "Call the tool that always fails, once.")
    expect(any(use.is_error for use in reply.hosted), "The failure reads as a success")


def bad_signature(trial: Trial) -> None:
    garbage = base64.b64encode(b"This was never signed by Google.").decode()
    history = [
        step | {"signature": garbage} if step.get("signature") else step
        for step in _tool_turn(trial, [text("17")])
    ]
    tools = trial.sent["tools"]
    expect_error(SignatureError, lambda: post(trial, input=history, tools=tools))
    post(trial, input=dialect_of(trial).unsign(history), tools=tools)


def placeholder_on_hosted_steps(trial: Trial) -> None:
    reply = trial.model.generate("Search the web for today's news.", tools=["google_search"])
    expect(reply.hosted, "The reply shows no search")
    history = dialect_of(trial).unsign([*_turn(trial, reply), _NEXT])
    post(trial, input=history, tools=trial.sent["tools"])


SCENARIOS = {
    **variants(
        replay_rule,
        empty_answer=_empty_answer,
        empty_result=lambda trial: _tool_turn(trial, [text("")]),
        native_reference=lambda trial: _tool_turn(trial, {"celsius": {"$ref": "#/reading"}}),
        unsigned_thought=_unsigned_thought,
        text_before_summary=_text_before_summary,
    ),
    **once(text_before_image, mcp_reference, mcp_failure),
    **once(bad_signature, placeholder_on_hosted_steps),
}
