"""An empty store of each kind, and ways to act on one from outside."""

import multiprocessing
import time

import pytest
import redis
import sqlalchemy as sa

from google_interactions.store_kit import Attachment, Entry, IndexKey

TABLES = ("layout", "heads", "turns", "attachments", "uses")


def run_sql(url, *statements):
    """Run statements from outside the store, and return the last one's rows."""
    engine = sa.create_engine(url.removeprefix("sqlalchemy+"), poolclass=sa.NullPool)
    with engine.begin() as db:
        result = [db.exec_driver_sql(statement) for statement in statements][-1]
        return result.all() if result.returns_rows else None


@pytest.fixture
def empty_postgres(postgres_url):
    tables = [f"google_interactions_store_{name}" for name in TABLES]
    run_sql(postgres_url, f"DROP TABLE IF EXISTS {', '.join(tables)}")
    return postgres_url


@pytest.fixture
def empty_redis(redis_url):
    with redis.Redis.from_url(redis_url) as server:
        server.flushdb()
    return redis_url


@pytest.fixture(params=["sqlite", "sqlalchemy-sqlite", "postgres", "redis"])
def storage(request, tmp_path):
    """A storage URL."""
    if request.param == "redis":
        return request.getfixturevalue("empty_redis")
    if request.param == "postgres":
        return f"sqlalchemy+{request.getfixturevalue('empty_postgres')}"
    return f"{request.param.replace('-', '+')}:///{tmp_path}/chats.db"


def in_processes(count, work):
    """Run `work(number)` in forked processes that start together, and return their results."""
    fork = multiprocessing.get_context("fork")
    start, results = fork.Barrier(count), fork.SimpleQueue()

    def main(number):
        start.wait()
        try:
            results.put((number, work(number)))
        except BaseException as error:
            results.put((number, error))

    children = [fork.Process(target=main, args=(number,)) for number in range(count)]
    for child in children:
        child.start()
    found = dict(results.get() for _ in children)
    for child in children:
        child.join()
    for result in found.values():
        if isinstance(result, BaseException):
            raise result
    return [found[number] for number in range(count)]


def with_file(text, size=20_000):
    """Return an entry and the one attachment that it uses, which repeats `text`."""
    file = Attachment.of(b'"%b"' % (text * (size // len(text))))
    return Entry(file.reference, {file.digest: file}), file


def write(store, id, keep, *entries):
    """Write at the current revision. An entry may be given as bytes."""
    entries = [Entry(each, {}) if isinstance(each, bytes) else each for each in entries]
    store.write(id, store.read(id, 0, 0).revision, keep, entries, IndexKey(1, "completed"))


def eventually(is_so):
    give_up = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < give_up
        time.sleep(0.02)
