"""Client CPU time, side by side: `python benchmarks/compare.py [ours bare sdk litellm]`.

Each contender has a process of its own. They take turns, and each figure is a median over rounds.
"""

import compileall
import json
import multiprocessing
import os
import random
import resource
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import contenders
import server

ROUNDS = 9
WORK = {
    "One short call": {"model": "text-20"},
    "A stream of 20 deltas": {"model": "text-20", "stream": True},
    "A stream of 3,000 deltas": {"model": "text-3000", "stream": True},
    "A call on a 200-turn history": {"model": "text-20", "history": 200},
    "A call with a 4 MB image": {"model": "text-20", "image": 4_000_000},
}

_ask = None


def history_for(name: str, turns: int):
    steps = []
    for turn in range(turns):
        steps += [
            {"type": "user_input", "content": [{"type": "text", "text": f"Question {turn}? " * 6}]},
            {"type": "thought", "signature": random.Random(turn).randbytes(200).hex()},
            {"type": "model_output", "content": [{"type": "text", "text": "An answer. " * 40}]},
        ]
    if name != "ours":
        return steps
    from google_interactions import loads

    data = {"dialect": "google_interactions", "system_instruction": None, "pending": [], "held": []}
    return loads(
        json.dumps({"type": "continuation", "version": 1, "data": data | {"steps": steps}})
    )


def cpu_ms(work, seconds: float = 0.25) -> float:
    work()
    start, calls = time.process_time(), 0
    while (spent := time.process_time() - start) < seconds:
        work()
        calls += 1
    return 1000 * spent / calls


def measure(name: str, url: str, work: dict) -> float:
    global _ask
    _ask = _ask or contenders.CONTENDERS[name](url)
    if "history" in work:
        work["history"] = history_for(name, work["history"])
    if "image" in work:
        work["image"] = random.Random(0).randbytes(work["image"])
    assert _ask(**work).count("word") == int(work["model"].split("-")[1])
    return cpu_ms(lambda: _ask(**work))


def cold_start(name: str, url: str) -> tuple[float, float]:
    """Return the CPU time in ms and the peak memory in MiB."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    text, peak = subprocess.check_output(
        [sys.executable, contenders.__file__, name, url]
    ).splitlines()
    assert b"word19" in text
    return 1000 * (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before), int(peak) / 1024


def report(label: str, rounds: list[dict[str, float]]) -> None:
    median = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
    figures = [*median.values(), median["ours"] / median["bare"]]
    if peers := [median[name] for name in ("sdk", "litellm") if name in median]:
        figures.append(min(peers) / median["ours"])
    print(f"{label:30}", *(f"{figure:9.2f}" for figure in figures), flush=True)


def main(names: list[str]) -> None:
    os.environ["no_proxy"] = "127.0.0.1"
    # An installed package has its bytecode, so a checkout must not be timed without it.
    for folder in ("google_interactions", "plugins"):
        compileall.compile_dir(Path(__file__).parent.parent / folder, quiet=1)
    spawn = multiprocessing.get_context("spawn")
    print(f"{'CPU ms':30}", *(f"{name:>9}" for name in names), "ours/bare peer/ours")
    with server.running() as url:
        workers = {name: ProcessPoolExecutor(1, spawn) for name in names}
        for label, work in WORK.items():
            rounds = [
                {name: workers[name].submit(measure, name, url, work).result() for name in names}
                for _ in range(ROUNDS)
            ]
            report(label, rounds)
        starts = [{name: cold_start(name, url) for name in names} for _ in range(ROUNDS)]
        for column, label in enumerate(["Start, import and first call", "Its peak memory, MiB"]):
            report(label, [{name: each[name][column] for name in names} for each in starts])


if __name__ == "__main__":
    main(sys.argv[1:] or list(contenders.CONTENDERS))
