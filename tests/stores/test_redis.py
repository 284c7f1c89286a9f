"""The `redis` store."""

import time

import pytest
import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.retry import Retry

from golden_chats import restore_chats
from google_interactions import Client, ConflictError, StoreError
from google_interactions.store_kit import IndexKey
from google_interactions_redis import RedisStore
from services import free_port, redis_server
from storages import eventually, with_file, write


@pytest.fixture
def server(empty_redis):
    with redis.Redis.from_url(empty_redis) as server:
        yield server


def test_nothing_expires_unless_asked(server):
    RedisStore(server, ttl=100).save("a", 0, 0, [b"1"])
    assert max(map(server.ttl, server.keys())) > 90
    RedisStore(server).save("a", 1, 1, [b"2"])
    assert set(map(server.ttl, server.keys())) == {-1}


def test_each_save_restarts_the_clock(client, server, empty_redis):
    RedisStore(server, ttl=10).save("a", 0, 0, [b"1"])
    client.store(f"{empty_redis}?ttl=1000").save("a", 1, 1, [b"2"])
    assert max(map(server.ttl, server.keys())) > 900


def test_expiry_raises_the_revision_and_forgets_the_id(server):
    brief, lasting = RedisStore(server, ttl=0.01), RedisStore(server)
    brief.save("secret", 0, 0, [b"secret"])
    time.sleep(0.03)
    assert lasting.ids() == []
    revision, turns = lasting.load("secret")
    assert (revision, turns) == (2, [])
    for stale in (0, 1):
        with pytest.raises(ConflictError):
            lasting.save("secret", stale, stale, [b"late"])
    lasting.save("other", 0, 0, [b"1"])
    assert server.zrange("google_interactions:chats:ids", 0, -1) == [b"other"]
    assert not any(b"secret" in key + server.dump(key) for key in server.scan_iter())
    lasting.save("secret", revision, 0, [b"new"])
    assert lasting.load("secret") == (3, [b"new"])
    assert lasting.ids() == ["other", "secret"]


def test_namespaces_are_apart(client, empty_redis):
    client.store(f"{empty_redis}?namespace=shop").save("a", 0, 0, [b"1"])
    assert RedisStore(empty_redis, namespace="shop").ids() == ["a"]
    assert RedisStore(empty_redis).ids() == []


@pytest.mark.parametrize("ttl", [0, -1, True, "60", float("nan"), float("inf")])
def test_a_bad_ttl_is_refused(server, ttl):
    with pytest.raises(StoreError, match="ttl"):
        RedisStore(server, ttl=ttl)


def test_the_longest_ttl_works(server):
    RedisStore(server, ttl=100 * 365 * 86_400).save("a", 0, 0, [b"1"])
    assert RedisStore(server).ids() == ["a"]


def test_an_asyncio_client_is_refused():
    with pytest.raises(StoreError, match="synchronous"):
        RedisStore(redis.asyncio.Redis(port=free_port()))


def test_a_client_for_each_request_shares_one_connection(gemini, server, empty_redis):
    Client().store(empty_redis).ids()
    before = server.info()["total_connections_received"]
    for _ in range(5):
        Client().store(empty_redis).ids()
    assert server.info()["total_connections_received"] == before


def test_a_save_that_the_client_repeats_is_not_a_conflict(empty_redis):
    faults = [redis.ConnectionError("The answer was lost")]

    class Forgetful(redis.Redis):
        def parse_response(self, *args, **options):
            answer = super().parse_response(*args, **options)
            if faults:
                raise faults.pop()
            return answer

    retries = {"retry": Retry(NoBackoff(), 1), "retry_on_error": [redis.ConnectionError]}
    store = RedisStore(Forgetful.from_url(empty_redis, **retries))
    store.save("a", 0, 0, [b"1"])
    assert (faults, store.load("a")) == ([], (1, [b"1"]))


def test_a_key_of_another_type_stops_a_save_before_it_writes(server):
    store = RedisStore(server)
    store.save("a", 0, 0, [b"1"])
    server.set("google_interactions:chats:ids", "text")
    with pytest.raises(StoreError, match="WRONGTYPE"):
        store.save("a", 1, 0, [b"2"])
    assert store.load("a") == (1, [b"1"])


def test_full_memory_loses_nothing_and_delete_makes_room():
    with redis_server() as url, redis.Redis.from_url(url) as server:
        store = RedisStore(url)
        store.save("a", 0, 0, [b"1"])
        server.config_set("maxmemory", 1)
        with pytest.raises(StoreError, match="maxmemory"):
            store.save("a", 1, 1, [b"2"])
        assert store.load("a") == (1, [b"1"])
        store.delete("a")
        assert store.ids() == []


def test_a_saved_turn_outlives_the_server(tmp_path):
    port, options = free_port(), ["--appendonly", "yes", "--dir", str(tmp_path)]
    with redis_server(*options, port=port) as url:
        store = RedisStore(url)
        store.save("a", 0, 0, [b"1"])
    with pytest.raises(StoreError):
        store.load("a")
    with redis_server(*options, port=port):
        assert store.load("a") == (1, [b"1"])


def seconds_left(server, file):
    return server.ttl(f"google_interactions:chats:attachment:{file.digest}")


def test_an_attachment_lasts_as_long_as_its_longest_lived_user(server):
    entry, file = with_file(b"file")
    write(RedisStore(server, ttl=1000), "a", 0, entry)
    assert 900 < seconds_left(server, file) <= 1010
    write(RedisStore(server, ttl=5000), "a", 1, b"a later turn")
    write(RedisStore(server, ttl=1000), "b", 0, entry)
    assert 4900 < seconds_left(server, file) <= 5010
    write(RedisStore(server), "b", 1, b"a later turn")
    assert seconds_left(server, file) == -1
    RedisStore(server).delete("b")
    assert 4900 < seconds_left(server, file) <= 5010
    write(RedisStore(server, ttl=1000), "a", 2, b"a later turn")
    assert 900 < seconds_left(server, file) <= 1010


def test_an_attachment_expires_at_the_same_moment_as_its_conversation(server):
    store, (entry, file) = RedisStore(server, ttl=1000), with_file(b"file")
    for revision, status in enumerate(["running", "running", "completed", "completed"]):
        store.write("a", revision, 0, [entry], IndexKey(1, status))
        keys = server.keys("*:turns:*") + server.keys(f"*:attachment:{file.digest}")
        conversation, attachment = map(server.pexpiretime, keys)
        assert conversation == attachment > 0
    assert 900 < seconds_left(server, file) <= 1000


def test_an_attachment_expires_with_no_later_write(server):
    store = RedisStore(server, ttl=0.05)
    for number in range(250):  # More than one script clears from the index.
        write(RedisStore(server, ttl=3600), f"secret {number}", 0, b"1")
        server.zadd("google_interactions:chats:expiries", {f"secret {number}": 1})
    write(store, "secret", 0, with_file(b"secret")[0])
    eventually(lambda: not server.keys("*:attachment:*") + server.keys("*:use*"))
    assert store.page("", None, 10, None) == []
    assert {key.split(b":")[2] for key in server.scan_iter()} == {b"layout", b"head", b"turns"}


class Recording(redis.Redis):
    """Notes each command with the size of its arguments and of its answer."""

    def execute_command(self, *words, **options):
        answer = super().execute_command(*words, **options)
        self.log.append((words[0], len(repr(words)) + len(repr(answer))))
        self.after(words[0])
        return answer

    def after(self, command):
        pass

    def large(self):
        return [command for command, size in self.log if size > 15_000]


@pytest.fixture
def recording(empty_redis):
    with Recording.from_url(empty_redis) as client:
        client.log = []
        yield client


def test_an_attachment_is_sent_once_and_passes_through_no_script(recording):
    store, (entry, file) = RedisStore(recording), with_file(b"file")
    for id in "aab":
        write(store, id, 0, entry, entry)
    assert store.attachment(file.digest) == file.data
    assert recording.large() == ["SET", "GET"]


def test_the_upload_of_a_write_that_loses_is_removed(server, recording):
    recording.after = lambda command: command == "SET" and RedisStore(server).delete("a")
    with pytest.raises(ConflictError):
        write(RedisStore(recording), "a", 0, with_file(b"file")[0])
    assert server.keys("*:upload:*") + server.keys("*:attachment:*") == []


def test_the_attachments_in_old_entries_pass_through_no_script(recording, empty_redis):
    restore_chats(empty_redis, 1)
    store = RedisStore(recording)
    write(store, "é/completed", 2, b"new")
    old, _, new = store.read("é/completed").entries
    assert (len(old) > 15_000, new, recording.large()) == (True, b"new", ["LRANGE"])


def test_a_read_of_old_entries_starts_again_if_they_are_cut(server, recording, empty_redis):
    def cut(command):
        recording.after = lambda command: None
        write(RedisStore(server), "é/completed", 1, b"new", b"newer")

    restore_chats(empty_redis, 1)
    recording.after = cut
    revision, length, entries = RedisStore(recording).read("é/completed", 1)
    assert (revision, length, entries) == (3, 3, [b"new", b"newer"])
