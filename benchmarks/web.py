"""Background answers under load: Django, four gunicorn workers and PostgreSQL with its defaults.

First it times the first piece of an answer, with `chat.stream` and with `chat.start`. Then all the
visitors ask at once. A third of them reload in mid-answer, and one worker is killed. A visitor
whose answer was interrupted asks for it to be resumed, as a page's button would.

Usage: python benchmarks/web.py [visitors]
"""

import json
import os
import signal
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import requests
from sseclient import SSEClient

from google_interactions_testing import Emulator, Say

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "tests"))
from services import free_port, postgres_server  # noqa: E402

PIECES = [f"{number} " for number in range(40)]
ANSWER = "".join(PIECES)
SECONDS_A_PIECE = 0.5


@contextmanager
def site(gemini, database):
    settings = {"BENCHMARK_DATABASE": str(urlsplit(database).port), "no_proxy": "*"}
    process = {"cwd": HERE, "env": os.environ | gemini.environment | settings}
    migrate = "import web_site, django.core.management as m; m.call_command('migrate', verbosity=0)"
    subprocess.run([sys.executable, "-c", migrate], check=True, **process)
    address = f"127.0.0.1:{free_port()}"
    command = [sys.executable, "-m", "gunicorn", "web_site", "--bind", address, "--preload"]
    command += ["--workers", "4", "--threads", "300", "--log-level", "warning"]
    with subprocess.Popen(command, **process) as server:
        try:
            while not is_up(f"http://{address}/nobody/history"):
                assert server.poll() is None, "gunicorn did not start"
                time.sleep(0.1)
            yield f"http://{address}"
        finally:
            server.send_signal(signal.SIGQUIT)


def is_up(url):
    with suppress(requests.ConnectionError):
        return requests.get(url, timeout=60).ok


def events_of(response):
    return SSEClient(response.iter_content(None)).events()


def time_to_first_piece(url):
    began = time.perf_counter()
    with requests.post(url, {"message": "Hi"}, stream=True, timeout=60) as response:
        times = [time.perf_counter() for event in events_of(response) if event.event == "text"]
    return (times[0] - began) * 1000


def measure_first_piece(gemini, url):
    gemini.default = Say(["a", "b"], pace=0.02)
    times = {"plain": [], "send": []}
    for number in range(120):
        for action, taken in times.items():
            taken.append(time_to_first_piece(f"{url}/{action}-{number}/{action}"))
    plain, started = (statistics.median(taken[20:]) for taken in times.values())
    print(f"First piece, median of 100: stream {plain:.1f} ms, start {started:.1f} ms")
    print(f"  Starting and following add {started - plain:.1f} ms")


class Visitor:
    def __init__(self, url, number):
        self.url, self.question = f"{url}/visitor-{number}/", f"Question {number}"
        self.will_reload = number % 3 == 0
        self.text, self.last_id, self.worker = "", None, None
        self.has_begun = threading.Event()
        self.happenings = Counter()

    def visit(self):
        response = self.post(message=self.question)
        self.worker = int(response.headers["X-Worker"])
        while (ending := self.read(response)) != "done":
            if ending == "HTTP 204":  # Nothing is running, so the page reads the history.
                ending = self.read_history()
            self.happenings[ending] += 1
            if ending == "found completed":
                return
            if self.happenings.total() > 10:
                return
            response = self.post(resume=1) if ending.endswith("interrupted") else self.follow()

    def read(self, response):
        if response.status_code != 200:
            return f"HTTP {response.status_code}"
        with response, suppress(requests.RequestException, json.JSONDecodeError):
            for event in events_of(response):
                data, self.last_id = json.loads(event.data), event.id or self.last_id
                if event.event in ("done", "error"):
                    return data.get("code", "done")
                if event.event in ("text", "reask"):
                    self.text = self.text + data["text"] if data else ""
                    self.has_begun.set()
                if self.will_reload and len(self.text) > len(ANSWER) / 4:
                    self.will_reload, self.text, self.last_id = False, "", None
                    return "reloaded"
        return "cut"

    def post(self, **fields):
        self.text = ""
        return requests.post(self.url + "send", fields, stream=True, timeout=120)

    def follow(self):
        headers = {"Last-Event-ID": self.last_id}
        for _ in range(5):
            with suppress(requests.ConnectionError):  # The worker that was killed had accepted it.
                return requests.get(self.url + "stream", headers=headers, stream=True, timeout=120)
        raise RuntimeError("The site is down")

    def read_history(self):
        [turn] = self.turns()
        self.text = "".join(message["text"] for message in turn["messages"][1:])
        return f"found {turn['status']}"

    def turns(self):
        return requests.get(self.url + "history", timeout=60).json()["turns"]

    def saved(self):
        return [message["text"] for turn in self.turns() for message in turn["messages"]]


def measure_load(gemini, url, database, count):
    everyone_is_in = threading.Event()  # No answer passes its first piece until all are running.
    gemini.default = Say(PIECES, pace=lambda: everyone_is_in.wait() and time.sleep(SECONDS_A_PIECE))
    visitors = [Visitor(url, number) for number in range(count)]
    earlier_requests, most_connections, killed = len(gemini.requests), 0, None
    began = time.monotonic()
    with (
        psycopg.connect(database.replace("+psycopg", ""), autocommit=True) as monitor,
        ThreadPoolExecutor(count) as pool,
    ):
        visits = [pool.submit(visitor.visit) for visitor in visitors]
        while not all(visit.done() for visit in visits):
            query = "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = 'postgres'"
            most_connections = max(most_connections, monitor.execute(query).fetchone()[0])
            is_in = (
                each.has_begun.is_set() or v.done()
                for each, v in zip(visitors, visits, strict=True)
            )
            if not everyone_is_in.is_set() and all(is_in):
                everyone_is_in.set()
                print(f"{count} answers were running after {time.monotonic() - began:.1f} s")
            if not killed and any(len(each.text) > len(ANSWER) / 2 for each in visitors):
                [(killed, victims)] = Counter(each.worker for each in visitors).most_common(1)
                os.kill(killed, signal.SIGKILL)
                print(f"Killed the busiest worker, which was writing {victims} of them")
            time.sleep(0.05)
        for visit in visits:
            visit.result()
    print(f"All had ended after {time.monotonic() - began:.1f} s")
    saved = [(visitor, visitor.saved()) for visitor in visitors]
    faults = {
        "Questions lost": sum(texts[:1] != [visitor.question] for visitor, texts in saved),
        "Answers lost or doubled": sum(texts[1:] != [ANSWER] for _, texts in saved),
        "Pages with a gap or a repeat": sum(visitor.text != ANSWER for visitor in visitors),
    }
    for name, number in faults.items():
        print(f"  {name}: {number}")
    print(f"  Visitors saw: {dict(sum((each.happenings for each in visitors), Counter()))}")
    print(f"  Requests to the model: {len(gemini.requests) - earlier_requests}")
    print(f"  Most database connections, sampled 20 times a second: {most_connections}")
    return not any(faults.values())


def main(visitors=300):
    os.environ["no_proxy"] = "*"
    with postgres_server() as database, Emulator() as gemini, site(gemini, database) as url:
        measure_first_piece(gemini, url)
        return 0 if measure_load(gemini, url, database, visitors) else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
