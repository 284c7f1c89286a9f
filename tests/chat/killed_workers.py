"""Halts a real worker at each transition of a turn, and checks what another process then finds.

test_killed_workers.py runs this as a program, because Django can be set up only once in a process.
Its arguments are a storage URL and a folder.
"""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from google_interactions import BusyError, Client, ConflictError, hookimpl

fork = multiprocessing.get_context("fork")
real_time = time.time
seconds_skipped = fork.Value("d", 0, lock=False)


def approve_all(call):
    return True


SCENARIOS = {  # What comes before, and what the worker does.
    "send": (lambda chat: None, lambda chat: chat.send("Pay")),
    "approval": (
        lambda chat: chat.send("Pay", approve=lambda call: "pause"),
        lambda chat: chat.send([], approve=approve_all),
    ),
    "task": (lambda chat: chat.start("Pay", launch=str).close(), lambda chat: chat.resume()),
}


class Case:
    """One chat, whose worker halts at the transition with the given number."""

    def __init__(self, model, store, folder, scenario, halt_at, ending):
        self.id = f"{scenario}/{ending}/{halt_at}"
        self.store, self.halt_at, self.ledger = store, halt_at, folder / "ledger"
        self.prepare, self.work = SCENARIOS[scenario]
        self.chat = model.with_plugins([self]).chat(store, self.id, tools=[self.pay])
        self.is_worker, self.passed = False, []
        self.ledger.write_text("")

    def point(self, place):
        if self.is_worker and threading.current_thread() is threading.main_thread():
            self.passed.append(place)
            if len(self.passed) > self.halt_at:
                self.is_worker = False
                self.pipe.send(self.passed)
                self.pipe.recv()

    def pay(self, order: int) -> str:
        """Pay for an order."""
        self.point("before the payment")
        with self.ledger.open("a") as ledger:
            ledger.write(f"{order}\n")
        self.point("after the payment")
        return f"Paid {order}"

    @hookimpl
    def exchange_starting(self):
        self.point("before a request")

    def run_worker(self, pipe):
        write, self.pipe, self.is_worker = self.store.write, pipe, True

        def watched_write(*arguments):
            self.point("before a write")
            write(*arguments)
            self.point("after a write")

        self.store.write = watched_write
        with suppress(ConflictError):
            self.work(self.chat)
        pipe.send(None)

    def start_worker(self):
        """Return the places that the worker passed until it halted, or None if it finished."""
        self.prepare(self.chat)
        self.to_worker, theirs = fork.Pipe()
        self.worker = fork.Process(target=self.run_worker, args=(theirs,), daemon=True)
        self.worker.start()
        theirs.close()
        return self.to_worker.recv()

    def payments(self):
        return [int(line) for line in self.ledger.read_text().split()]

    def calls(self):
        return {call.arguments["order"]: call for turn in self.chat.turns() for call in turn.calls}

    def status(self):
        return next((turn.status for turn in self.chat.turns(1)), None)

    def assert_busy(self):
        with suppress(BusyError):
            self.chat.send("A rival")
            raise AssertionError("A live owner was displaced")

    def check(self, passed, ending):
        paid, calls = self.payments(), self.calls()
        assert all(calls[order].state in ("started", "done") for order in paid)
        is_saving = passed[-1] in ("after the payment", "before a write")
        for order in paid[:-1] if is_saving else paid:
            assert calls[order].result.content == f"Paid {order}"
        if self.status() == "running" and "after a write" in passed:
            self.assert_busy()
        if ending == "killed":
            os.kill(self.worker.pid, signal.SIGKILL)
            self.worker.join()

        time.time = lambda: real_time() + 30  # Only here, so the worker's renewals seem late.
        assert self.status() != "running"
        if self.status() is None:
            assert not paid
            self.chat.send("Pay")
        elif self.status() != "completed":
            self.chat.resume(approve=approve_all)
        time.time = real_time

        if ending == "woken":
            stored = self.store.load(self.id)
            self.to_worker.send("Go on")
            self.worker.join()
            assert (self.worker.exitcode, self.store.load(self.id)) == (0, stored)
        assert [message.text for message in self.chat.messages] == ["Pay", "Done"]
        unknown = {order for order, call in calls.items() if call.state == "started"}
        states = {order: call.state for order, call in self.calls().items()}
        assert states == {order: "started" if order in unknown else "done" for order in (1, 2)}
        paid = self.payments()
        assert len(paid) == len(set(paid)) and set(paid) | unknown == {1, 2}

    def check_renewal(self):
        """A worker that stays in its tool keeps its turn for longer than any lease."""
        revision, give_up = self.store.load(self.id).revision, time.monotonic() + 60
        seconds_skipped.value += 100
        while self.store.load(self.id).revision == revision:
            assert time.monotonic() < give_up, "The lease was not renewed"
            time.sleep(0.02)
        self.assert_busy()


def set_up_django(folder):
    import django
    from django.conf import settings
    from django.core.management import call_command
    from django.db import connections

    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": folder / "django.db"}
    settings.configure(
        INSTALLED_APPS=["google_interactions_django"], DATABASES={"default": database}
    )
    django.setup()
    call_command("migrate", verbosity=0)
    connections.close_all()


def main(url, folder):
    if url.startswith("django:"):
        set_up_django(folder)
    client = Client(max_retries=0, timeout=120)
    model, store = client.model("gemini-3.6-flash"), client.store(url)
    for scenario, ending in [*itertools.product(SCENARIOS, ["killed"]), ("approval", "woken")]:
        for halt_at in itertools.count():
            case = Case(model, store, folder, scenario, halt_at, ending)
            if (passed := case.start_worker()) is None:
                case.worker.join()
                break
            print(f"{case.id}: {passed[-1]}", flush=True)
            case.check(passed, ending)

    time.time = lambda: real_time() + seconds_skipped.value
    case = Case(model, store, folder, "send", 3, "renewed")
    assert case.start_worker()[-1] == "before the payment"
    case.check_renewal()
    case.worker.kill()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
