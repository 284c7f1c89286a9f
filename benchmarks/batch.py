"""How a batch's time and memory grow with its rows, and how near it comes to the ideal throughput.

Each batch runs in a new process, against an emulator in another.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from google_interactions import Client
from google_interactions_batch import Batch
from google_interactions_testing import Emulator, Say

SPAWN = multiprocessing.get_context("spawn")
TEXT = "A sentence of the kind that a row of a batch might hold. " * 8


class Figures(NamedTuple):
    seconds: float
    """All of `Batch.run`, the check of the input included."""
    sending_seconds: float
    cpu_seconds: float
    peak_bytes: int


def serve(delay: float, parent: Connection) -> None:
    with Emulator(default=Say(TEXT, delay=delay), strict=False) as emulator:
        emulator.requests = deque(maxlen=0)
        parent.send(emulator.url)
        parent.recv()


@contextmanager
def server(delay: float) -> Iterator[str]:
    ours, theirs = SPAWN.Pipe()
    process = SPAWN.Process(target=serve, args=(delay, theirs))
    process.start()
    try:
        yield ours.recv()
    finally:
        ours.send(None)
        process.join()


def run_batch(url: str, rows: int, concurrency: int) -> Figures:
    with tempfile.TemporaryDirectory() as folder, Client("a-key", base_url=url) as client:
        source = Path(folder, "rows.jsonl")
        with source.open("w") as file:
            for number in range(rows):
                print(json.dumps({"id": f"row-{number:08}", "prompt": TEXT}), file=file)
        batch = Batch(client.model("gemini-3.6-flash"))
        start, cpu_start = time.perf_counter(), time.process_time()
        summary = batch.run(source, Path(folder, "out"), concurrency=concurrency)
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    if summary.completed != rows:
        raise RuntimeError(f"Not every row was answered: {summary}")
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return Figures(seconds, summary.seconds, cpu_seconds, peak)


def measure(url: str, rows: int, concurrency: int) -> Figures:
    with ProcessPoolExecutor(1, SPAWN) as process:
        return process.submit(run_batch, url, rows, concurrency).result()


def growth(few: int, many: int) -> None:
    with server(delay=0) as url:
        small, large = measure(url, few, 8), measure(url, many, 8)
    for rows, figures in ((few, small), (many, large)):
        print(
            f"{rows:>9,} rows: {figures.seconds:.1f} s, {figures.cpu_seconds / rows * 1000:.2f} ms "
            f"of CPU a row, {figures.peak_bytes / 1e6:.1f} MB at the peak"
        )
    print(
        f"{many / few:g} times the rows: {large.seconds / small.seconds:.1f} times the time, "
        f"{(large.peak_bytes - small.peak_bytes) / (many - few):.0f} bytes for each further row"
    )


def throughput(workers: int, delay: float, rounds: int) -> None:
    with server(delay) as url:
        figures = measure(url, workers * rounds, workers)
    ideal = rounds * delay
    print(
        f"{workers} workers, {delay * 1000:g} ms a reply, {workers * rounds:,} rows: "
        f"{ideal / figures.seconds:.1%} of the ideal {workers / delay:g} rows a second "
        f"({ideal / figures.sending_seconds:.1%} without the check of the input)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs=2, default=[10_000, 100_000])
    parser.add_argument("--workers", type=int, default=64)
    parser.add_argument("--delay", type=float, default=0.2, help="seconds for each reply")
    parser.add_argument("--rounds", type=int, default=100, help="rows for each worker")
    arguments = parser.parse_args()
    growth(*arguments.rows)
    throughput(arguments.workers, arguments.delay, arguments.rounds)
