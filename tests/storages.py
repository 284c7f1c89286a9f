"""An empty store of each kind."""

import pytest
import redis
import sqlalchemy as sa


def run_sql(url, *statements):
    """Run statements from outside the store, and return the last one's rows."""
    engine = sa.create_engine(url.removeprefix("sqlalchemy+"), poolclass=sa.NullPool)
    with engine.begin() as db:
        result = [db.exec_driver_sql(statement) for statement in statements][-1]
        return result.all() if result.returns_rows else None


@pytest.fixture
def empty_postgres(postgres_url):
    tables = [f"google_interactions_store_{name}" for name in ("layout", "heads", "turns")]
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
