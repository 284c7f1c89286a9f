"""Client CPU time, side by side: `python benchmarks/compare.py [ours bare sdk litellm]`.

Each contender has a process of its own. They take turns, and each figure is a median over rounds.
"""

import json
import multiprocessing
import random
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial

import contenders
import server
from tables import print_heading, print_row
from timing import command_cpu_ms, compile_sources, cpu_ms

ROUNDS = 7
TITLES = {"ours": "Ours", "bare": "Bare", "sdk": "SDK", "litellm": "LiteLLM"}
WORK = {
    "One short call": ("text-20", {}),
    "A stream of 20 deltas": ("text-20", {"stream": True}),
    "A stream of 3,000 deltas": ("text-3000", {"stream": True}),
    "200 deltas, 1 ms apart": ("paced-200", {"stream": True}),
    "A call on a 200-turn history": ("text-20", {"history": 200}),
    "A call with a 4 MB image": ("text-20", {"image": 4_000_000}),
    "A call with a 40 MB image": ("text-20", {"image": 40_000_000}),
}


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


@lru_cache(maxsize=1)
def prepared(name: str, url: str, **work):
    """Return the work as a function, once it has been seen to give the right answer."""
    ask = contenders.CONTENDERS[name](url)
    if "history" in work:
        work["history"] = history_for(name, work["history"])
    if "image" in work:
        work["image"] = random.Random(0).randbytes(work["image"])
    assert ask(**work).count("word") == int(url.rpartition("-")[2])
    return partial(ask, **work)


def measure(name: str, url: str, work: dict) -> float:
    return cpu_ms(prepared(name, url, **work))


def cold_start(name: str, url: str) -> tuple[float, float]:
    """Return the CPU time in ms and the peak memory in MiB."""
    cpu, output = command_cpu_ms([sys.executable, contenders.__file__, name, url])
    text, peak = output.splitlines()
    assert "word19" in text
    return cpu, int(peak) / 1024


def report(label: str, rounds: list[dict[str, float]]) -> None:
    median = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
    figures = [*median.values(), median["ours"] / median["bare"]]
    if peers := [median[name] for name in ("sdk", "litellm") if name in median]:
        figures.append(min(peers) / median["ours"])
    print_row(label, *figures)


def main(names: list[str]) -> None:
    compile_sources()
    spawn = multiprocessing.get_context("spawn")
    ratios = ["Ours / bare", "Peer / ours"] if len(names) > 2 else ["Ours / bare"]
    print_heading("Work", *(TITLES[name] for name in names), *ratios)
    with server.running() as url:
        workers = {name: ProcessPoolExecutor(1, spawn) for name in names}
        for label, (answer, work) in WORK.items():
            task = (f"{url}/{answer}", work)
            rounds = [
                {name: workers[name].submit(measure, name, *task).result() for name in names}
                for _ in range(ROUNDS)
            ]
            report(label, rounds)
        short = f"{url}/text-20"
        starts = [{name: cold_start(name, short) for name in names} for _ in range(ROUNDS)]
        for column, label in enumerate(["Start, import and first call", "Its peak memory, in MiB"]):
            report(label, [{name: each[name][column] for name in names} for each in starts])


if __name__ == "__main__":
    main(sys.argv[1:] or list(contenders.CONTENDERS))
