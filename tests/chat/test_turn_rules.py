"""Random requests, with faults at every transition, keep the five rules of a turn.

1. A call is saved as started before it runs, and its result as soon as it returns, redacted once.
2. A started call never runs again, and the model is told when its outcome is unknown.
3. A turn in which a call started is never lost.
4. A turn that fails before any call started changes nothing, and one without tools is one write.
5. A running turn has one owner, who is not displaced while alive and saves nothing once displaced.

A failure prints its seed and what happened. TURN_SEEDS raises the number of seeds.
"""

import itertools
import os
import threading
import time
from contextlib import contextmanager, suppress
from random import Random

import pytest

from google_interactions import (
    BusyError,
    Client,
    ConflictError,
    InteractionsError,
    MemoryStore,
    RateLimitError,
    RequestError,
    StoreError,
    TextDelta,
    ToolError,
    ToolLoopError,
    ToolResult,
    TransportError,
    hookimpl,
    needs_approval,
)
from google_interactions_testing import Call, Fail, HangUp, Say

SEEDS = int(os.environ.get("TURN_SEEDS", "100"))
REQUESTS_PER_SEED = 10

ACTIONS = {
    **{"send": 5, "stream": 4, "start": 3, "queue": 2, "approve": 4, "answer": 1, "resume": 3},
    **{"use_resume_point": 3, "edit": 2, "regenerate": 3, "stop": 1, "undo": 1},
    **{"fork": 1, "update": 1},
}
RIVAL_ACTIONS = ACTIONS | {"stop": 4, "undo": 3, "fork": 3, "update": 3}
FAULTS = {
    "transform": ["exception", "signal", "death", "rival"],
    "approve": ["exception", "signal", "death", "rival"],
    "request": ["death", "rival"],
    "tool": ["exception", "signal", "death", "rival"],
    "event": ["close", "drop", "rival"],
    "before a write": ["store error", "signal", "death", "rival", "rival"],
    "after a write": ["store error", "signal", "death", "rival", "rival"],
}
RATES_AT_RARE_POINTS = {"event": 0.2, "tool": 0.2, "approve": 0.1}


class Fault(Exception):
    pass


class Signal(BaseException):
    """Like `KeyboardInterrupt`, or the `SystemExit` of a worker's timeout."""


RAISED = {"exception": Fault, "signal": Signal, "death": Signal, "store error": StoreError}
EXPECTED = (Fault, Signal, StoreError, RequestError, RateLimitError, TransportError, ToolLoopError)


def calls_in(turns):
    """Return the calls that are saved as started or done, by their ids."""
    calls = [call for turn in turns for call in turn.calls]
    return {call.id: call for state in ("started", "done") for call in calls if call.state == state}


def summary(turns):
    return [(turn.id, turn.status, turn.messages, turn.calls) for turn in turns]


class World:
    """The store, the service and the clock of one seed, and all that has happened in them."""

    def __init__(self, seed, model, gemini):
        self.seed, self.model, self.store = seed, model, MemoryStore()
        self.numbers, self.lock = itertools.count(), threading.RLock()
        self.chat_ids, self.resume_points = ["original"], {}
        self.runs, self.consents, self.started_by_start = {}, set(), set()
        self.last_writer, self.owner, self.edits = {}, {}, set()
        self.story, self.violations, self.faults = [], [], set()
        self.seconds_skipped = 0
        self.asker, self.next_reply = None, "Hello"
        gemini.default = self.reply

    def check(self, holds, rule):
        """Note a violation. Raising it inside a hook would only be one more fault to survive."""
        if not holds:
            self.violations.append(rule)
            self.story.append(f"VIOLATED: {rule}")

    def turns(self, chat_id):
        return self.model.chat(self.store, chat_id).turns()

    def reply(self, received):
        self.check(b"secret" not in received.body, "1: only redacted text is sent")
        results = [step for step in received.json["input"] if step["type"] == "function_result"]
        ids = [step["call_id"] for step in results]
        self.check(len(ids) == len(set(ids)), "2: the model is not told of one call twice")
        for step in results:
            runner = self.runs.get(step["call_id"])
            if runner and runner.chat_id == self.asker.chat_id and runner.has_ended:
                told = str(step["result"])
                self.check("not run" not in told, "2: the model is not told that it did not run")
                if step["call_id"] not in runner.returned:
                    self.check("unknown" in told or "app" in told, "2: the outcome is unknown")
        return self.next_reply

    def check_write(self, writer, chat_id, before, after):
        if writer.action == "update":
            self.check(summary(before) == summary(after), "an update leaves the turns alone")
            return
        owner = self.owner.get(chat_id)
        if owner not in (None, writer) and not (owner.has_ended or owner.is_dead):
            self.check(writer.action in ("stop", "undo"), "5: a live owner is not displaced")
        if writer.write_count and writer.action != "stop":
            self.check(self.last_writer[chat_id] is writer, "5: a displaced owner saves nothing")
        is_owned = after and after[-1].status == "running" and not writer.only_queues
        self.last_writer[chat_id], self.owner[chat_id] = writer, writer if is_owned else None

        last = after[-1] if after else None
        if last and last.id not in {turn.id for turn in before}:
            repeats_an_edit = writer.action == "regenerate" and before[-1].id in self.edits
            if writer.action == "edit" or repeats_an_edit:
                self.edits.add(last.id)
        if writer.action == "undo":
            before = before[:-1]
        elif last and last.id in self.edits and last.status == "completed":
            before = before[: len(after) - 1]
        now = calls_in(after)
        for id, call in calls_in(before).items():
            if id in self.runs or call.state == "done":
                is_kept = id in now and (call.state == "started" or now[id].state == "done")
                self.check(is_kept or id in writer.answered, f"3: the trace of {id} stays")
        questions = {turn.messages[0].text for turn in after}
        for turn in before:
            if turn.status == "completed" or turn.id in self.started_by_start:
                self.check(turn.messages[0].text in questions, "3: a saved question stays")

    def play(self):
        random = Random(self.seed)
        for number in range(REQUESTS_PER_SEED):
            Request(self, f"{number}", random.choice(self.chat_ids[-2:]), ACTIONS).perform()
            if random.random() < 0.7:
                self.outwait_dead_owners()
            if self.violations:
                return
        self.outwait_dead_owners()
        Request(self, "copy", self.chat_ids[-1], {"fork": 1}).perform()
        for id in self.chat_ids[-2:]:  # A call that waits in both may run in only one.
            Request(self, f"end of {id}", id, {"approve": 1}).perform()
        self.outwait_dead_owners()
        self.next_reply = "Fine"
        for id in self.chat_ids:  # Whatever happened, no chat is wedged.
            self.asker = Request(self, "last", id, ACTIONS)
            chat = self.model.chat(self.store, id)
            chat.send([*(ToolResult(call.id, "The app's") for call in chat.pending), "Go on"])

    def outwait_dead_owners(self):
        self.seconds_skipped += 30
        for id in self.chat_ids:
            statuses = [turn.status for turn in self.turns(id)]
            self.check("running" not in statuses, "5: a dead owner blocks for at most 30 seconds")


class Request:
    """One request to a chat. It is its own store, plugin, tools and approver, and fails in each."""

    def __init__(self, world, name, chat_id, actions, is_rival=False):
        self.world, self.name, self.chat_id, self.is_rival = world, name, chat_id, is_rival
        self.random = Random(f"{world.seed}/{name}")
        (self.action,) = self.random.choices(list(actions), list(actions.values()))
        self.fault_rate = self.random.choice([0, 0.08, 0.25])
        self.thread, self.background_ended = threading.current_thread(), threading.Event()
        self.is_dead = self.has_ended = self.only_queues = self.made_calls = False
        self.faults, self.rivals, self.write_count = [], [], 0
        self.saved, self.ran, self.returned, self.answered = {}, set(), set(), set()

    # The points at which a fault can strike

    def point(self, place, random=None):
        random = random or self.random
        if random.random() >= RATES_AT_RARE_POINTS.get(place, self.fault_rate):
            return None
        fault = random.choice(FAULTS[place])
        if fault == "rival" and (self.is_rival or threading.current_thread() is not self.thread):
            return None
        self.faults.append(fault)
        self.world.faults.add((place, fault))
        self.world.story.append(f"{self.name}: {fault}, {place}")
        self.is_dead |= fault == "death"
        if fault == "rival":
            name = f"{self.name}.{len(self.rivals)}"
            self.rivals.append(Request(self.world, name, self.chat_id, RIVAL_ACTIONS, True))
            self.rivals[-1].perform()
        if fault in RAISED:
            raise RAISED[fault]("Injected")
        return fault

    def load(self, id):
        return self.world.store.load(id)

    def save(self, id, revision, keep, turns):
        world, is_driver = self.world, threading.current_thread() is self.thread
        if is_driver and not self.is_dead:
            self.point("before a write")
        with world.lock:
            if self.is_dead:
                raise StoreError("A dead process saves nothing")
            before = world.turns(id)
            world.store.save(id, revision, keep, turns)
            after = world.turns(id)
            shown = [(t.id[:3], t.status, {c.id: c.state for c in t.calls}) for t in after]
            world.story.append(f"{self.name}: saved {id} {shown}")
            written = b"".join(turns)
            world.check(b"secret" not in written, "1: nothing unredacted is stored")
            world.check(b"<<" not in written, "1: text is redacted once")
            world.check_write(self, id, before, after)
            self.saved, self.write_count = calls_in(after[-1:]), self.write_count + 1
        if is_driver:
            self.point("after a write")

    @hookimpl
    def transform_request(self, request):
        self.point("transform")
        return request.map_text(lambda text: f"<{text.replace('secret', 'hidden')}>")

    @hookimpl
    def exchange_starting(self):
        self.check_results_are_saved()
        self.point("request")
        calls = [
            Call(self.random.choice(["pay", "pay", "refund"]), {"id": id}, id)
            for id in (f"c{next(self.world.numbers)}" for _ in range(self.random.randint(1, 3)))
        ]
        replies = ["An answer here", Say("Let me see", calls=calls), Fail(429)]
        replies.append(Say("Cut off", then=HangUp()))
        (reply,) = self.random.choices(replies, [8, 9, 2, 1])
        self.made_calls |= reply is replies[1]
        self.world.asker, self.world.next_reply = self, reply

    @hookimpl
    @contextmanager
    def around_background_turn(self):
        self.thread = threading.current_thread()
        try:
            with suppress(Signal):
                yield
        finally:
            self.background_ended.set()

    def approve(self, call):
        self.point("approve")
        verdict = self.random.choice([True, True, True, False, "pause"])
        if verdict is True:
            self.world.consents.add(call.id)
        return verdict

    def pay(self, id: str) -> str:
        """Pay."""
        world, random = self.world, Random(f"{self.world.seed}/{id}")
        with world.lock:
            world.story.append(f"{self.name}: ran {id}")
            world.check(id in self.saved, f"1: {id} is saved as started before it runs")
            world.check(id not in world.runs, f"2: {id} runs once")
            world.runs[id] = self
            self.ran.add(id)
        if not self.parallel:
            self.check_results_are_saved()
        self.point("tool", random)
        self.returned.add(id)
        if random.random() < 0.2:
            raise ToolError("A secret reason")
        return "A secret receipt"

    def refund(self, id: str) -> str:
        """Refund."""
        self.world.check(id in self.world.consents, f"{id} runs only with consent")
        return self.pay(id)

    def check_results_are_saved(self):
        done = {id for id, call in self.saved.items() if call.state == "done"}
        self.world.check(self.returned <= done, "1: a result is saved as soon as it returns")

    # The request as a whole

    def perform(self):
        world, error = self.world, None
        self.parallel = self.random.random() < 0.3
        self.chat = world.model.with_plugins([self]).chat(
            self,
            self.chat_id,
            tools=[self.pay, needs_approval(self.refund)],
            approve=self.approve if self.random.random() < 0.6 else None,
            parallel=self.parallel,
            max_rounds=3,
            timeout=60,
        )
        world.story.append(f"{self.name}: {self.action} in {self.chat_id}")
        before = world.turns(self.chat_id)
        try:
            getattr(self, f"do_{self.action}")(before)
        except BaseException as caught:
            error = caught
            world.story.append(f"{self.name}: raised {error!r}")
            is_relayed = type(error) is InteractionsError and "was interrupted" in str(error)
            world.check(isinstance(error, EXPECTED) or is_relayed, f"no fault explains {error!r}")
            if getattr(error, "resume", None) and not self.is_dead:
                world.resume_points[self.chat_id] = error.resume
        self.has_ended = True
        self.check_outcome(error, before, world.turns(self.chat_id))

    def check_outcome(self, error, before, after):
        check = self.world.check
        is_overtaken = any(
            r.write_count and r.action not in ("update", "fork") for r in self.rivals
        )
        may_have_lost_a_write = {"store error", "signal", "death"} & set(self.faults)
        if is_overtaken or may_have_lost_a_write:
            return
        self.check_results_are_saved()
        if isinstance(error, ConflictError) and self.action not in ("use_resume_point", "fork"):
            was_busy = self.rivals or before and before[-1].status == "running"
            check(isinstance(error, BusyError) and was_busy, "5: a conflict has a rival")
        if self.write_count and self.action not in ("update", "fork") and not self.only_queues:
            check(not after or after[-1].status != "running", "5: an owner gives its turn up")
        if self.action in ("send", "stream"):
            has_failed = error or {"close", "drop"} & set(self.faults)
            if has_failed and not self.ran:
                check(summary(after) == summary(before), "4: the history is as it was")
            if not (has_failed or self.made_calls):
                check(self.write_count == 1, "4: a turn without tools costs one write")

    def question(self, kind="question"):
        return f"A secret {kind} {self.name}"

    def do_send(self, turns):
        self.chat.send(self.question())

    def do_stream(self, turns):
        stream = self.chat.stream(self.question())
        while next(stream, None):
            fault = self.point("event")
            if fault in ("close", "drop"):
                if fault == "close" or self.rivals:  # A rival's traceback would keep it alive.
                    stream.close()
                return

    def do_start(self, turns):
        stream, text = self.start(self.question(), is_new=True), ""
        with self.waiting_for_the_thread():
            for event in stream:
                text += event.text if isinstance(event, TextDelta) else ""
        if not self.faults:
            said = self.world.turns(self.chat_id)[-1].messages[1:]
            self.world.check(text == "".join(m.text for m in said), "a follower has no gap")

    def do_queue(self, turns):
        self.only_queues = True
        self.start(self.question(), launch=str, is_new=True).close()
        worker = Request(self.world, f"{self.name}w", self.chat_id, {"resume": 1}, self.is_rival)
        self.rivals.append(worker)
        worker.perform()

    def do_approve(self, turns):
        decisions = {call.id: self.random.random() < 0.8 for call in self.chat.pending}
        self.world.consents |= {id for id, is_approved in decisions.items() if is_approved}
        if self.random.random() < 0.5:
            self.chat.send([], approve=lambda call: decisions.get(call.id, "pause"))
        else:
            self.finish(self.start([], decisions=decisions))

    def do_answer(self, turns):
        self.answered = {call.id for call in self.chat.pending}
        self.chat.send([ToolResult(id, "The app's secret") for id in sorted(self.answered)])

    def do_resume(self, turns):
        self.chat.resume()

    def do_use_resume_point(self, turns):
        self.chat.send(self.world.resume_points.get(self.chat_id, []))

    def do_edit(self, turns):
        id = self.random.choice(turns[-3:]).id if turns else "none"
        how = self.random.choice(["edit", "start", "regenerate an earlier turn"])
        if how == "edit":
            self.chat.edit(id, self.question("edit"))
        elif how == "start":
            self.finish(self.start(self.question("edit"), replace=id))
        else:
            self.finish(self.start(replace=id))

    def do_regenerate(self, turns):
        if turns and self.random.random() < 0.5:
            self.finish(self.start(replace=turns[-1].id))
        else:
            self.chat.regenerate()

    def do_stop(self, turns):
        self.chat.stop()

    def do_undo(self, turns):
        self.chat.undo()

    def do_fork(self, turns):
        self.world.chat_ids.append(f"fork {self.name}")
        at = self.random.choice([None, None, *(turn.id for turn in turns[-2:])])
        self.chat.fork(f"fork {self.name}", at=at)

    def do_update(self, turns):
        self.chat.update(title=self.random.choice(["", "A title"]))

    def start(self, *input, is_new=False, **options):
        stream = self.chat.start(*input, **options)
        if is_new:
            self.world.started_by_start.add(stream.turn_id)
        return stream

    def finish(self, stream):
        with self.waiting_for_the_thread():
            stream.reply()

    @contextmanager
    def waiting_for_the_thread(self):
        try:
            yield
        finally:
            self.world.check(self.background_ended.wait(60), "a background turn ends")


@pytest.mark.timeout(SEEDS * 2)
def test_the_five_rules_hold_whatever_fails(gemini, monkeypatch, caplog):
    caplog.set_level("CRITICAL", "google_interactions")  # Each background failure is logged.
    real_time, faults = time.time, set()
    with Client(max_retries=0) as client:
        for seed in range(SEEDS):
            world = World(seed, client.model("gemini-3.6-flash"), gemini)
            monkeypatch.setattr(time, "time", lambda w=world: real_time() + w.seconds_skipped)
            try:
                world.play()
            except InteractionsError as error:
                world.check(False, f"the chat is wedged: {error!r}")
            assert not world.violations, "\n".join([f"Seed {seed}", *world.story])
            faults |= world.faults
            gemini.requests.clear()
    assert faults == {(place, fault) for place in FAULTS for fault in FAULTS[place]}
