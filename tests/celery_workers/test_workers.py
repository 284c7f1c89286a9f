import os
import re
import signal
import subprocess
import sys
import threading
import time
from base64 import b64decode
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import redis
from celery.signals import before_task_publish

import celery_jobs
from batches import PART, answers, asked, echo, echoes, lines, numbered, wait_until
from google_interactions import Media
from google_interactions_batch import Batch
from google_interactions_testing import Emulator, Fail
from services import redis_server


def rows(count, file=None):
    return [row | {"file": file} for row in numbered(count)]


@contextmanager
def worker(broker, service, key, folder, pool):
    log = folder / f"{key}.log"
    command = [sys.executable, "-m", "celery", "-A", "celery_jobs:app", "worker", "-l", "info"]
    command += ["-P", pool, "-c", "2", "-n", key[:6], "--without-mingle", "--without-gossip"]
    settings = {"WORKER_BROKER": broker, "GOOGLE_API_KEY": key, "no_proxy": "127.0.0.1"}
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=Path(celery_jobs.__file__).parent,
            env=os.environ | service.environment | settings,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        wait_until(lambda: "ready." in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    with (
        redis_server() as broker,
        Emulator() as service,
        worker(broker, service, "steady-secret", folder, "prefork"),
    ):
        yield broker, service, folder


@pytest.fixture
def broker(cluster, gemini):
    yield cluster[0]
    assert not gemini.requests, "the run called the service itself"


@pytest.fixture
def service(cluster):
    """The emulator that the workers call."""
    cluster[1].requests.clear()
    cluster[1].default = echo
    return cluster[1]


def test_every_row_appears_once_though_a_worker_is_killed(broker, service, tmp_path):
    held, killed = [], threading.Event()

    def answer(request):
        if request.headers["x-goog-api-key"] == "doomed-secret":
            held.append(request)
            killed.wait(60)
        return echo(request, delay=0.05)

    def kill(summary):
        if held and summary.completed >= 5 and not killed.is_set():
            os.killpg(doomed.pid, signal.SIGKILL)
            killed.set()

    service.default = answer
    with worker(broker, service, "doomed-secret", tmp_path, "threads") as doomed:
        summary = celery_jobs.build(broker)[1].run(rows(60), tmp_path / "out", on_progress=kill)
    assert killed.is_set() and summary.ok
    assert answers(tmp_path / "out") == echoes(60)
    assert len(service.requests) == 60 + len(held)
    assert summary.lost_requests >= len(held)  # A worker may die between the permit and sending.


def test_no_credential_reaches_redis_and_no_prompt_the_log(broker, service, cluster, tmp_path):
    service.script(Fail(400, "The key steady-secret is odd."))
    photo = Media.from_bytes(b"png", "image/png")
    with redis.Redis.from_url(broker) as server, server.monitor() as monitor:
        celery_jobs.build(broker)[1].run(rows(2, photo), tmp_path, concurrency=1)
        server.echo("the end")
        traffic = []
        # Raw, since older clients' next_command drops parts of a command.
        while b"the end" not in (command := monitor.connection.read_response()):
            traffic.append(command.decode().replace("\\", ""))
    bodies = [b64decode(body).decode() for body in re.findall(r'"body": "(.*?)"', str(traffic))]
    seen = str([traffic, bodies])
    assert "q0" in seen and "is odd" in seen
    assert "steady-secret" not in seen and "emulator-key" not in seen
    assert "q1" not in (cluster[2] / "steady-secret.log").read_text()
    assert service.requests[1].json["input"][0]["content"][1]["data"] == "cG5n"


def test_a_slow_row_and_a_long_queue_repeat_nothing(broker, service, tmp_path):
    service.script(*[lambda request: echo(request, delay=3)] * 2)
    assert celery_jobs.build(broker)[1].run(rows(6), tmp_path).ok
    assert sorted(asked(service)) == [f"q{n}" for n in range(6)]


def test_a_local_run_goes_on_in_the_same_directory(cluster, service, model, gemini, tmp_path):
    service.script(echo, Fail(400, "Bad row."), Fail(429, "limit: 20 requests per day"))
    summary = celery_jobs.build(cluster[0])[1].run(rows(5), tmp_path, concurrency=1)
    assert "QuotaError" in summary.stopped and summary.cost > 0
    assert [row["id"] for row in lines(tmp_path / "failures.jsonl")] == ["r1"]
    gemini.default = echo
    assert Batch(model, attach=["file"], seed=1).run(rows(5), tmp_path).ok
    assert (answers(tmp_path), len(gemini.requests)) == (echoes(5), 4)


@pytest.mark.parametrize(
    ("change", "message"), [({"seed": 2}, "other settings"), ({"name": "new"}, "never registered")]
)
def test_a_worker_with_other_code_stops_the_run(broker, service, tmp_path, change, message):
    summary = celery_jobs.build(broker, **change)[1].run(rows(9), tmp_path)
    assert message in summary.stopped
    assert (summary.remaining, len(service.requests)) == (9, 0)


def test_a_row_that_kills_its_workers_fails_alone(broker, service, tmp_path):
    poison = {"id": "bad", "prompt": "poison", "file": None}
    summary = celery_jobs.build(broker)[1].run([poison, *rows(2)], tmp_path)
    assert (summary.stopped, answers(tmp_path)) == (None, echoes(2))
    assert "3 workers were lost" in lines(tmp_path / "failures.jsonl")[0]["reason"]


def test_when_redis_goes_away_the_run_stops(gemini, tmp_path):
    with ExitStack() as server:
        _, batch = celery_jobs.build(server.enter_context(redis_server()))
        summary = batch.run(
            rows(1), tmp_path, on_progress=lambda now: now.seconds > 0.3 and server.close()
        )
    assert "Error" in summary.stopped and summary.remaining == 1


def test_the_cap_is_checked_before_each_attempt_on_a_worker(broker, service, tmp_path):
    service.default = PART
    summary = celery_jobs.build(broker)[1].run(rows(5), tmp_path, max_cost="0.027")
    assert "spending cap" in summary.stopped
    assert (len(service.requests), summary.output_tokens, summary.lost_requests) == (3, 3000, 0)


def test_a_backend_that_restarts_hides_no_request_in_flight(service, gemini, tmp_path):
    stopped = threading.Event()
    service.default = lambda request: stopped.wait(60) and echo(request)
    with ExitStack() as server:
        broker = server.enter_context(redis_server())
        with worker(broker, service, "orphan-secret", tmp_path, "threads"):
            summary = celery_jobs.build(broker, lost_after=30)[1].run(
                rows(2),
                tmp_path / "out",
                on_progress=lambda _: len(service.requests) == 2 and server.close(),
            )
    stopped.set()
    assert summary.stopped and (summary.lost_requests, summary.remaining) == (2, 2)
    assert summary.lost_cost > 0


def test_a_message_that_a_restored_redis_delivers_again_sends_nothing_unlogged(
    broker, service, tmp_path
):
    app, batch = celery_jobs.build(broker)
    messages = []

    def remember(body, **_):
        messages.append(body[0])

    def restore_the_snapshot(request):
        for _ in range(5):  # The first worker's heartbeat may undo any one of these.
            app.backend.store_result(messages[0][0], "{}", "QUEUED")
            app.send_task("echo", messages[0], ignore_result=True)
            time.sleep(0.1)
        return echo(request)

    service.script(restore_the_snapshot)
    before_task_publish.connect(remember)
    try:
        assert batch.run(rows(1), tmp_path).ok
    finally:
        before_task_publish.disconnect(remember)
    logged = [entry for entry in lines(tmp_path / "requests.jsonl") if "planned" in entry]
    assert (len(service.requests), answers(tmp_path)) == (len(logged), echoes(1))


def test_without_workers_the_run_stops(broker, tmp_path):
    _, batch = celery_jobs.build(broker.removesuffix("0") + "1", lost_after=0.1)
    assert "No worker" in batch.run(rows(2), tmp_path).stopped


def test_without_a_result_backend_the_run_stops(broker, tmp_path):
    app, batch = celery_jobs.build(broker)
    app.conf.result_backend = None
    assert "result backend" in batch.run(rows(2), tmp_path).stopped
