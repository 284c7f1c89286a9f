from storages import empty_postgres, empty_redis, storage  # noqa: F401
