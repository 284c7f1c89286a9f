from services import postgres_url, redis_url  # noqa: F401
from storages import empty_postgres, empty_redis, storage  # noqa: F401
