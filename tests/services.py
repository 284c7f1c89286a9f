"""Throwaway Redis and PostgreSQL servers. Import the fixtures that you need into a test module."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import pytest


def require(found, what):
    """Return `found`. Without it, skip the test, or fail it if REQUIRE_SERVICES is set."""
    if not found:
        end = pytest.fail if os.environ.get("REQUIRE_SERVICES") else pytest.skip
        end(f"{what} is not installed")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def redis_server(*options, port=None):
    """Yield the URL of a new Redis, which keeps nothing on disk."""
    program = require(shutil.which("redis-server"), "Redis (redis-server)")
    port = port or free_port()
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", "", *options]
    with tempfile.TemporaryDirectory() as folder, _serving(command, folder, "Ready to accept"):
        yield f"redis://127.0.0.1:{port}/0"


@contextmanager
def postgres_server():
    """Yield the SQLAlchemy URL of a new PostgreSQL, which trusts every user."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default="")
    initdb = Path(require(found, "PostgreSQL (initdb)")).resolve()
    port = free_port()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        setup = [initdb, "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(
            [*setup, "--no-locale"], cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL
        )
        command = [initdb.with_name("postgres"), "-D", "data", "-F", "-k", ""]
        command += ["-h", "127.0.0.1", "-p", str(port)]
        with _serving(command, folder, "ready to accept", user):
            yield f"postgresql+psycopg://postgres@127.0.0.1:{port}/postgres"


@contextmanager
def _serving(command, folder, ready, user=None):
    log = Path(folder, "log")
    with log.open("wb") as output:
        server = subprocess.Popen(command, cwd=folder, user=user, stdout=output, stderr=output)
    try:
        give_up = time.monotonic() + 60
        while ready not in log.read_text():
            if server.poll() is not None or time.monotonic() > give_up:
                pytest.fail(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.02)
        yield
    finally:
        server.send_signal(signal.SIGINT)  # On SIGTERM, PostgreSQL waits for its clients.
        server.wait()


@cache
def _shared(server, config):
    """pytest makes a fixture anew for each module that imports it, but one server will do."""
    stack = ExitStack()
    config.add_cleanup(stack.close)
    return stack.enter_context(server())


@pytest.fixture(scope="session")
def redis_url(pytestconfig):
    return _shared(redis_server, pytestconfig)


@pytest.fixture(scope="session")
def postgres_url(pytestconfig):
    return _shared(postgres_server, pytestconfig)
