"""A batch's progress on standard error, and its summary on standard output."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from google_interactions_batch import Summary

from .terminal import note, one_line, write

_SECONDS_BETWEEN_LINES = 30

_Show = Callable[[Summary], None]


@contextmanager
def show_progress(out: Path) -> Iterator[_Show]:
    """Yield an `on_progress` function, and print a summary however the run ends."""
    last: Summary | None = None

    def on_progress(summary: Summary) -> None:
        nonlocal last
        if summary.waiting and not (last and last.waiting == summary.waiting):
            note(f"Waiting for {summary.waiting}. Ctrl-C gives up.")
        last = summary
        show(summary)

    try:
        with _bar() if sys.stderr.isatty() else _lines() as show:
            yield on_progress
    finally:
        if last:
            _sum_up(last, out)


@contextmanager
def _bar() -> Iterator[_Show]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = BarColumn(None), TextColumn("{task.description}"), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, expand=True) as bar:
        task = bar.add_task("Checking the input", total=None)
        yield lambda now: bar.update(
            task, total=now.planned, completed=now.sent, description=_describe(now)
        )


@contextmanager
def _lines() -> Iterator[_Show]:
    """Show progress as occasional lines, for a log in which a bar cannot be redrawn."""
    due = _SECONDS_BETWEEN_LINES

    def show(now: Summary) -> None:
        nonlocal due
        if now.seconds >= due:
            due += _SECONDS_BETWEEN_LINES
            note(_describe(now))

    yield show


def _describe(now: Summary) -> str:
    rate = now.sent / now.seconds if now.seconds else 0
    failed = f" ({now.failed:,} failed)" if now.failed else ""
    tokens = now.input_tokens + now.output_tokens
    return f"{now.sent:,}/{now.planned:,}{failed}, {rate:,.1f}/s, {tokens:,} tokens, {_cost(now)}"


def _cost(now: Summary) -> str:
    return "price unknown" if now.cost is None else f"${now.cost:,.4f}"


def _sum_up(end: Summary, out: Path) -> None:
    lines = [
        f"{end.total:,} rows: {end.completed:,} completed, {end.incomplete:,} incomplete, "
        f"{end.failed:,} failed, {end.remaining:,} remaining",
        f"This run: {end.sent:,} rows in {end.seconds:,.1f} s",
        f"All runs: {end.input_tokens:,} tokens in, {end.output_tokens:,} out, {_cost(end)}",
        f"Results: {out / 'results.jsonl'}",
    ]
    if end.lost_requests:
        lines.insert(
            3,
            f"Not in that cost: {end.lost_requests:,} requests without a whole reply, which a cap "
            f"counts as ${end.lost_cost:,.4f}",
        )
    if end.incomplete:
        lines.append("To redo the incomplete rows, run again with a higher --max-output-tokens")
    if end.failed:
        lines.append(f"Failures: {out / 'failures.jsonl'}")
    if end.stopped:
        note(f"Stopped early. {one_line(end.stopped)}")
    write("\n".join(lines) + "\n")
