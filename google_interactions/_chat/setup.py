"""The arguments of `Model.chat`, checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._errors import BusyError, RequestError
from .._exchange.chain import Chain
from .._plugins.manager import Plugins
from .._records.text import check_text
from .._stores.store import Store
from .log import Log
from .owner import is_running, wait_for_dropped_streams
from .purges import RESERVED_PREFIX

BUSY = "Another request is running a turn in this conversation"


@dataclass(frozen=True)
class ChatSetup:
    chain: Chain
    store: Store
    id: str
    limits: Mapping[str, Any]
    """`window`, `max_history_tokens` and `summarize`, where they are set."""
    options: Mapping[str, Any]

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or not self.id:
            raise RequestError("A stored chat needs a non-empty string as its id")
        check_text(self.id, "The chat's id")
        if self.id.startswith(RESERVED_PREFIX):
            raise RequestError(f"Ids that start with {RESERVED_PREFIX!r} are the store's own")
        check_store(self.store)
        for name, least in (("window", 0), ("max_history_tokens", 1)):
            value = self.limits.get(name, least)
            if type(value) is not int or value < least:
                raise RequestError(f"{name} must be a whole number, at least {least}")
        if "summarize" in self.limits and "max_history_tokens" not in self.limits:
            raise RequestError("summarize needs max_history_tokens, which says when to summarize")
        if "max_history_tokens" in self.limits and not self.plugins.implements("select_history"):
            raise RequestError("max_history_tokens needs the plugin 'history', which is blocked")

    @property
    def plugins(self) -> Plugins:
        return self.chain.pipeline.plugins

    def read(self, last: int | None) -> Log:
        """Read the conversation's head and its last turns, or all of them."""
        wait_for_dropped_streams(self.id)
        return Log(self.store, self.id, self.plugins, last)

    def read_idle(self, last: int | None) -> Log:
        """Like `read`, for a change that must raise `BusyError` while a turn is running."""
        log = self.read(last)
        if is_running(log.head):
            raise BusyError(BUSY)
        return log


def check_store(store: object) -> None:
    if isinstance(store, type) or not hasattr(store, "load"):
        raise RequestError("storage must be a Store or a store's URL")
