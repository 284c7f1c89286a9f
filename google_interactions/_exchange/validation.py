"""Checks a reply against the request's `tool_choice`, `output` and `validate`."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from typing import Any

from .._errors import InteractionsError, OutputError, ProtocolError, ToolChoiceError
from .._foreign import foreign_errors
from .._json import decode_json
from .._records.reply import Reply
from .._records.request import Request
from .._records.tools import TypeSchema

_FENCED = re.compile(r"(?s)(`{3,}+|~{3,}+)[^\S\n]*+(?:\w*+[^\S\n]*+\n|(?i:json))?+(.*)\1")


def validate_reply(reply: Reply[Any], last_text: str, request: Request) -> Reply[Any]:
    """Check a final reply, and load its structured output. `last_text` follows any tool use."""
    try:
        _check_choice(reply, request.tool_choice)
        if reply.status == "requires_action" or not (request.output or request.validate):
            return reply
        if reply.status == "incomplete":
            raise OutputError("The output was cut short: raise max_output_tokens")
        with foreign_errors:
            if request.output:
                reply = with_output(reply, _json_text(reply.text, last_text), request.output)
            if request.validate:
                _run_check(request.validate, reply.parsed if request.output else reply.text)
        return reply
    except InteractionsError as error:
        error.reply, error.partial_text = reply, reply.text
        raise


def with_output(reply: Reply[Any], text: str, schema: TypeSchema) -> Reply[Any]:
    try:
        parsed = schema.load(decode_json(text))
    except (ProtocolError, ValueError, RecursionError) as cause:
        error = OutputError(f"The structured output does not fit its schema: {cause}")
    else:
        return dataclasses.replace(reply, output_json=text, _parsed=parsed)
    error.reply, error.partial_text = reply, reply.text
    raise error


def _run_check(check: Callable[[Any], object], value: object) -> None:
    try:
        if check(value) is not False:
            return
        reason = "validate returned False"
    except ValueError as error:
        if isinstance(error, InteractionsError):  # It is the program's mistake, not the model's.
            raise
        reason = str(error)
    raise OutputError(f"The output failed its check: {reason}")


def _json_text(text: str, last_text: str) -> str:
    if last_text != text:
        try:
            decode_json(text)
        except ProtocolError:
            text = last_text
    fenced = _FENCED.fullmatch(text.strip()) if text.lstrip()[:1] in ("`", "~") else None
    return fenced[2].strip() if fenced else text


def _check_choice(reply: Reply[Any], choice: str | Sequence[str] | None) -> None:
    for call in reply.tool_calls:
        if choice == "none" or (isinstance(choice, list | tuple) and call.name not in choice):
            raise ToolChoiceError(f"The model called {call.name!r} despite tool_choice={choice!r}")
