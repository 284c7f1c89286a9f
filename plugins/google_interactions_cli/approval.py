"""Shows each function call, and asks the person at the terminal whether it may run."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

import click

from google_interactions import Function, InteractionsError, Request, ToolCall, hookimpl

from .terminal import note, one_line, safe


class Approver:
    """The `approve` function of a run. It is also a plugin, to see the tools and their failures."""

    def __init__(self, approves_all: bool) -> None:
        self._approves_all = approves_all
        self._need_approval: set[str] = set()

    @hookimpl
    def transform_request(self, request: Request) -> None:
        self._need_approval |= {
            tool.name
            for tool in request.tools
            if isinstance(tool, Function) and tool.needs_approval
        }

    @hookimpl
    @contextmanager
    def around_tool(self, call: ToolCall) -> Iterator[None]:
        try:
            yield
        except InteractionsError:
            raise
        except Exception as error:
            raise click.ClickException(
                one_line(f"The function {call.name} failed: {type(error).__name__}: {error}")
            ) from error

    def __call__(self, call: ToolCall) -> bool:
        shown = f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})"
        if not self._approves_all and (terminal := _terminal()):
            return _ask(terminal, f"Run {shown}? [y/N] ").strip().lower() in ("y", "yes")
        if self._approves_all or call.name not in self._need_approval:
            note(f"Running {shown}")
            return True
        note(f"Declined {shown}, which needs approval. Use a terminal, or give --yes.")
        return False


def _terminal() -> TextIO | None:
    """Return a standard stream that is a terminal, even if the others are redirected."""
    return next((each for each in (sys.stdin, sys.stderr, sys.stdout) if each.isatty()), None)


def _ask(terminal: TextIO, question: str) -> str:
    """Read the answer from the terminal. Piped text is part of the prompt, never an answer."""
    device = "CON" if sys.platform == "win32" else os.ttyname(terminal.fileno())
    if sys.stderr.isatty():
        note(question, end="")
    else:
        with open(device, "w", errors="backslashreplace") as screen:
            screen.write(safe(question))
    if terminal is sys.stdin:
        return terminal.readline()
    with open(device) as keyboard:
        return keyboard.readline()
