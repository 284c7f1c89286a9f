"""Conversations in Redis: `storage="redis://localhost:6379/0"`.

Every `Client()` imports this file, so the store is imported only when it is used.
"""

from typing import TYPE_CHECKING

from google_interactions import Store, hookimpl

if TYPE_CHECKING:
    from .store import RedisStore

__all__ = ["RedisStore"]


@hookimpl
def open_store(url: str) -> Store | None:
    if not url.startswith(("redis:", "rediss:")):
        return None
    from .store import RedisStore

    return RedisStore(url)


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .store import RedisStore

    return RedisStore
