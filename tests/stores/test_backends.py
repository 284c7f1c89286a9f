"""Every backend, opened in each way, keeps the contract."""

import pytest
import redis
import sqlalchemy as sa

from google_interactions_redis import RedisStore
from google_interactions_sqlalchemy import SQLAlchemyStore
from google_interactions_testing.indexed_store_contract import IndexedStoreContract


class TestFromUrl(IndexedStoreContract):
    @pytest.fixture
    def store(self, client, storage):
        return client.store(storage)


class TestSQLAlchemyInMemory(IndexedStoreContract):
    test_forks_lose_no_acknowledged_turn = None

    @pytest.fixture
    def store(self):
        return SQLAlchemyStore("sqlite://")


class TestOwnEngine(IndexedStoreContract):
    @pytest.fixture(params=["AUTOCOMMIT", "SERIALIZABLE"])
    def store(self, request, empty_postgres):
        engine = sa.create_engine(empty_postgres, isolation_level=request.param)
        yield SQLAlchemyStore(engine)
        engine.dispose()


class TestOwnRedisClient(IndexedStoreContract):
    @pytest.fixture
    def store(self, empty_redis):
        with redis.Redis.from_url(empty_redis, decode_responses=True) as own:
            yield RedisStore(own, ttl=3600)
