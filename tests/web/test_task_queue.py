"""`launch=`, on a real Celery worker."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import celery_chats
from browser_events import wait_until
from google_interactions import ConflictError
from google_interactions_testing import Call, Emulator, Say
from services import redis_server

pytestmark = [
    pytest.mark.xdist_group("chat-worker"),
    pytest.mark.parametrize("site", ["flask"], indirect=True),
]


@pytest.fixture(scope="module")
def cluster():
    command = [sys.executable, "-m", "celery", "-A", "celery_chats:app", "worker", "-c", "1"]
    with redis_server() as broker, Emulator() as service:
        worker = subprocess.Popen(
            [*command, "--without-mingle", "--without-gossip"],
            cwd=Path(celery_chats.__file__).parent,
            env=os.environ | service.environment | {"WORKER_BROKER": broker, "no_proxy": "*"},
            start_new_session=True,
        )
        try:
            yield broker, service
        finally:
            os.killpg(worker.pid, signal.SIGKILL)
            worker.wait()


@pytest.fixture
def service(cluster, gemini):
    """The emulator that the worker calls."""
    yield cluster[1]
    assert not gemini.requests, "the web process called the service itself"


@pytest.fixture
def chat(cluster, service, request):
    return celery_chats.open_chat(cluster[0], request.node.name)


@pytest.fixture
def answer(cluster):
    app, task = celery_chats.build(cluster[0])
    yield task
    app.close()


@pytest.fixture
def gate():
    gate = threading.Semaphore(0)
    yield gate
    gate.release(10)


def test_stop_reaches_the_worker(service, chat, site, answer, gate):
    service.script(Say(["a", "b"], pace=gate.acquire), "Next.")
    tasks = []
    visitor = site(chat, launch=lambda id: tasks.append(answer.delay(id)))
    events = visitor.send(message="One")
    events.until("text")
    visitor.post("stop")
    assert events.until("done").items() >= {"status": "stopped", "text": "a"}.items()
    visitor.send(message="Two").until("done")  # The only worker is free again.
    assert [message.text for message in chat.messages] == ["One", "a", "Two", "Next."]
    assert isinstance(tasks[0].get(60, propagate=False), ConflictError)


def test_a_task_that_arrives_after_stop_pays_for_nothing(service, chat, site, answer):
    paid = len(service.requests)
    visitor = site(chat, launch=lambda id: None)
    events = visitor.send(message="Hi")
    visitor.post("stop")
    assert events.until("done")["status"] == "stopped"
    answer.delay(chat.id).get(60)
    assert ([turn.status for turn in chat.turns()], len(service.requests)) == (["stopped"], paid)


def test_a_killed_workers_turn_is_finished_without_repeating_its_call(
    service, chat, site, answer, gate
):
    service.script(Call("refund", id="c1"), Say(["lost", "!"], pace=gate.acquire), "Refunded.")
    visitor = site(chat, launch=answer.delay, reveal=["results"])
    assert visitor.send(message="Refund it").until("done")["status"] == "requires_action"
    events = visitor.send(approve="c1")
    worker = events.until("tool_result")["result"]
    events.until("text")
    os.kill(int(worker), signal.SIGKILL)
    # This waits for the dead worker's lease. The follower may look just before the retry, or after.
    ending = events.until("done", "error")
    assert ending.get("code") == "interrupted" or events.text == "Refunded."
    wait_until(lambda: chat.turns()[0].status == "completed")
    again = visitor.follow(after=events.last_id)
    again.text = events.text
    [call] = again.until("done")["turn"]["calls"]
    assert (again.text, call["result"]) == ("Refunded.", worker)
