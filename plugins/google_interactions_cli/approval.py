"""Shows each function call, and asks the person at the terminal whether it may run."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from google_interactions import Function, InteractionsError, Request, ToolCall, hookimpl

from .terminal import note, one_line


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
        if not self._approves_all and (sys.stdin.isatty() or sys.stderr.isatty()):
            note(f"Run {shown}? [y/N] ", end="")
            return _read_answer().strip().lower() in ("y", "yes")
        if self._approves_all or call.name not in self._need_approval:
            note(f"Running {shown}")
            return True
        note(f"Declined {shown}, which needs approval. Use a terminal, or give --yes.")
        return False


def _read_answer() -> str:
    """Read the answer from the terminal. Piped text is part of the prompt, and never an answer."""
    if sys.stdin.isatty():
        return sys.stdin.readline()
    with open("CON" if sys.platform == "win32" else os.ttyname(sys.stderr.fileno())) as terminal:
        return terminal.readline()
