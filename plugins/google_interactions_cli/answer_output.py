"""Writes an answer as it arrives: rendered on a terminal, and as it is anywhere else."""

import os
import sys
from typing import Protocol

from .terminal import write


class AnswerOutput(Protocol):
    def write(self, text: str) -> None: ...

    def pause(self) -> None:
        """Make room for something else, such as a thought, to be written to the terminal."""

    def close(self) -> None:
        """End the answer with a line break."""


def answer_output(markdown: bool) -> AnswerOutput:
    if markdown and sys.stdout.isatty() and os.environ.get("TERM", "dumb") != "dumb":
        from .markdown import MarkdownOutput

        return MarkdownOutput()
    return _PlainOutput()


class _PlainOutput:
    def __init__(self) -> None:
        self._line_is_open = False

    def write(self, text: str) -> None:
        write(text)
        if text:
            self._line_is_open = not text.endswith("\n")

    def pause(self) -> None:
        pass

    def close(self) -> None:
        if self._line_is_open:
            write("\n")
