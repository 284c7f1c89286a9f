"""The `redis` store."""

import time

import pytest
import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.retry import Retry

from google_interactions import Client, ConflictError, StoreError
from google_interactions_redis import RedisStore
from services import free_port, redis_server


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
