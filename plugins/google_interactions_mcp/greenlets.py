"""Hides a connection's event loop from other greenlets.

Under gevent, a thread is a greenlet, but asyncio still keeps the running loop for each real thread.
Every other greenlet would seem to be inside the loop, so a second loop could not start and Django
would refuse each query.
"""

import asyncio
import sys
from functools import cache
from importlib import import_module
from typing import Any
from weakref import WeakKeyDictionary

_State = tuple[asyncio.AbstractEventLoop | None, Any]

# While one of these greenlets runs, its entry holds the other greenlets' asyncio state. While it is
# suspended, the entry holds its own.
_set_aside: WeakKeyDictionary[object, _State] = WeakKeyDictionary()


def isolate_this_greenlet() -> None:
    """Give the caller asyncio state of its own, if gevent has made its thread a greenlet."""
    monkey = sys.modules.get("gevent.monkey")
    if monkey and monkey.is_module_patched("threading"):
        greenlet = import_module("greenlet")
        _watch_switches(greenlet)
        _set_aside[greenlet.getcurrent()] = _swap((None, (None, None)))


@cache
def _watch_switches(greenlet: Any) -> None:
    def on_switch(event: str, origin_and_target: tuple[object, object]) -> None:
        for each in origin_and_target:
            if each in _set_aside:
                _set_aside[each] = _swap(_set_aside[each])
        if earlier_watcher:
            earlier_watcher(event, origin_and_target)

    earlier_watcher = greenlet.settrace(on_switch)


def _swap(state: _State) -> _State:
    """Put this state in force, and return the one that it replaces."""
    replaced = asyncio._get_running_loop(), sys.get_asyncgen_hooks()
    loop, hooks = state
    asyncio._set_running_loop(loop)
    sys.set_asyncgen_hooks(*hooks)
    return replaced
