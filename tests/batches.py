"""What the tests of batches share."""

import json
import time

from google_interactions_batch import read_results
from google_interactions_testing import Say

USAGE = {"total_input_tokens": 1000, "total_output_tokens": 1000, "total_tokens": 2000}
PART = Say("A part of a long answer", usage=USAGE, status="requires_continuation")


def prompt_of(request):
    return request.json["input"][0]["content"][0]["text"]


def echo(request, **how):
    return Say("re: " + prompt_of(request), usage=USAGE, **how)


def asked(gemini):
    return [prompt_of(request) for request in list(gemini.requests)]


def numbered(count):
    return [{"id": f"r{n}", "prompt": f"q{n}"} for n in range(count)]


def echoes(count):
    """What `answers` gives once `echo` has answered all of `numbered(count)`."""
    return {f"r{n}": f"re: q{n}" for n in range(count)}


def answers(out):
    rows = list(read_results(out))
    assert len({row["id"] for row in rows}) == len(rows), "a row appears twice"
    return {row["id"]: row["text"] for row in rows}


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def wait_until(condition):
    give_up = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.01)
