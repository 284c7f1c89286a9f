"""Writes text so that it cannot control a terminal, even at the far end of a pipe."""

import os
import re
import sys
from collections.abc import Iterable, Sequence

import click

# Exit statuses. Click has 1 for a failure and 2 for a mistake; the last two are the shell's.
TRUNCATED = 3
INTERRUPTED = 130
PIPE_CLOSED = 141

# Control characters except tab and line feed, direction overrides, and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff]")


def safe(text: str) -> str:
    """Drop carriage returns, and spell out other controls. JSON text keeps its meaning."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r", ""))


def one_line(text: str) -> str:
    """Like `safe`, for a title, an id or a cell, which must not start a line of its own."""
    return safe(" ".join(text.split()))


def write(text: str) -> None:
    """Put text on standard output at once."""
    click.echo(safe(text), nl=False)


def note(text: str, end: str = "\n") -> None:
    """Write a remark, which is not part of the answer, to standard error."""
    text = safe(text) if os.environ.get("NO_COLOR") else click.style(safe(text), dim=True)
    click.echo(text + end, nl=False, err=True)


def write_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Draw a table on a terminal. Anywhere else, write the rows with tabs between the cells."""
    cleaned = [[one_line(cell) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        write("".join("\t".join(row) + "\n" for row in cleaned))
        return
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in header), box=None, pad_edge=False)
    for row in cleaned:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False).print(table)
