"""How a batch's time and memory grow with its rows, and how near it comes to the ideal throughput.

Each batch runs in a new process, against a server in another.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import server

from google_interactions import Client
from google_interactions_batch import Batch

SPAWN = multiprocessing.get_context("spawn")
TEXT = "A sentence of the kind that a row of a batch might hold. " * 8


class Figures(NamedTuple):
    seconds: float
    """All of `Batch.run`, the check of the input included."""
    sending_seconds: float
    cpu_seconds: float
    peak_bytes: int


def run_batch(url: str, rows: int, concurrency: int) -> Figures:
    with tempfile.TemporaryDirectory() as folder, Client("a-key", base_url=url) as client:
        source = Path(folder, "rows.jsonl")
        with source.open("w") as file:
            for number in range(rows):
                print(json.dumps({"id": f"row-{number:08}", "prompt": TEXT}), file=file)
        batch = Batch(client.model(server.MODEL))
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
    with server.running() as url:
        small, large = (measure(f"{url}/text-100", rows, 8) for rows in (few, many))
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
    with server.running() as url:
        figures = measure(f"{url}/late-{round(delay * 1000)}", workers * rounds, workers)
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
