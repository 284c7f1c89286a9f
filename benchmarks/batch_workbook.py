"""The time and memory of a batch that reads a workbook and exports one, at two sizes.

A plugin answers each row at once, so no request is sent. `batch.py` measures the requests.
"""

import argparse
import multiprocessing
import random
import resource
import string
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from pathlib import Path
from typing import Any

from google_interactions import Client, Reply, hookimpl
from google_interactions_batch import Batch

SPAWN = multiprocessing.get_context("spawn")


class Answerer:
    @hookimpl
    def wrap_request(self, request):
        return Reply.from_text(request.messages[-1].text[::-1])


def write_input(path: Path, rows: int, characters: int) -> None:
    """Write distinct texts as shared strings, as Excel does. A reader holds those in memory."""
    import xlsxwriter

    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=5)) for _ in range(5000)]
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "product", "price", "date", "review"])
        for row in range(1, rows + 1):
            review = " ".join(chance.choices(words, k=characters // 6))
            cells = [f"row-{row:08}", chance.choice(words), row / 100, date(2026, 1, 1), review]
            sheet.write_row(row, 0, cells)


def run_batch(folder: Path, rows: int) -> tuple[float, int]:
    model = Client("never-sent", plugins=[Answerer()]).model("gemini-3.6-flash")
    batch = Batch(model, template="Rate {product}, bought on {date} for {price}: {review}")
    start = time.process_time()
    summary = batch.run(folder / "in.xlsx", folder / "out", export=folder / "out.xlsx")
    seconds = time.process_time() - start
    if summary.completed != rows:
        raise RuntimeError(f"Not every row was answered: {summary}")
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, SPAWN) as process:
        return process.submit(function, *arguments).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--characters", type=int, default=450, help="in each review and answer")
    arguments = parser.parse_args()
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            in_new_process(write_input, Path(folder, "in.xlsx"), rows, arguments.characters)
            seconds, peak = in_new_process(run_batch, Path(folder), rows)
        print(
            f"{rows:>9,} rows: {seconds:.1f} s of CPU, {seconds / rows * 1000:.2f} ms a row, "
            f"{peak / 1e6:.1f} MB at the peak"
        )
