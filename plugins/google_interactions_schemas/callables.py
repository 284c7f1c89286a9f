"""The function behind a callable, and what has been bound on the way to it."""

import inspect
from collections.abc import Hashable
from enum import Enum
from functools import partial
from types import FunctionType, MethodType, NoneType
from typing import Any

from google_interactions import RequestError

from .cache import type_key

_ASYNC = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_MAX_LAYERS = 100


class Callee:
    """Looks through partials, methods, decorators and callable objects.

    `inspect.signature` cannot do this job: it lists the keywords that a partial has bound, and it
    forgets a partial's arguments altogether once `update_wrapper` has given it a name.
    """

    def __init__(self, tool: Any) -> None:
        self.positionals = 0
        """How many leading arguments are bound, `self` among them."""
        self.keywords: tuple[str, ...] = ()
        self.owner: type | None = None
        """The class, for a method."""
        self.doc: str | None = None
        self.is_async: bool | None = None
        """Whether the outermost function is async. A plain wrapper may run an async function."""
        for _ in range(_MAX_LAYERS):
            self.function = tool
            if (tool := self._look_inside(tool)) is None:
                break
        else:
            raise RequestError("A callable that wraps itself cannot be a tool")
        # A decorator that copies a partial's signature lists the bound keywords again.
        if hasattr(self.function, "__signature__") and hasattr(self.function, "__wrapped__"):
            inner, listed = Callee(self.function.__wrapped__), self.signature().parameters
            self.keywords += tuple(name for name in inner.keywords if name in listed)
            self.doc = self.doc or inner.doc

    def key(self) -> Hashable:
        """Return the cache key of this callable's schema, or None if it is not cached.

        The key holds none of the objects that the tool works on, so a closure, method or partial
        that is made anew for each request has the same key.
        """
        function = self.function
        if not isinstance(function, FunctionType) or hasattr(function, "__signature__"):
            return None
        defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
        return (
            function.__code__,
            id(function.__code__),  # Equal code in two modules can name different types.
            tuple((name, type_key(each)) for name, each in function.__annotations__.items()),
            tuple(map(_shown, defaults)),
            tuple(self.enclosed_types().values()),
            (self.positionals, self.keywords, self.owner, self.doc, self.is_async),
        )

    def signature(self) -> inspect.Signature:
        try:
            return inspect.signature(self.function, follow_wrapped=False)
        except (TypeError, ValueError, NameError) as error:
            raise RequestError(f"The signature of a tool cannot be read: {error}") from None

    def enclosed_types(self) -> dict[str, type]:
        """Return the classes in the closure, which postponed annotations may name."""
        found = {}
        for position, cell in enumerate(getattr(self.function, "__closure__", None) or ()):
            try:
                value = cell.cell_contents
            except ValueError:  # It is not assigned yet.
                continue
            if issubclass(type(value), type):  # isinstance would evaluate a lazy proxy.
                found[self.function.__code__.co_freevars[position]] = value
        return found

    def _look_inside(self, layer: Any) -> Any:
        """Note what this layer binds, and return the next, or None if this one is the last."""
        if isinstance(layer, MethodType):
            bound = layer.__self__
            self.positionals += 1
            self.owner = bound if isinstance(bound, type) else type(bound)
            return layer.__func__
        # On its class, a `partialmethod` is a function. Python 3.13 renamed the attribute.
        if isinstance(layer, FunctionType):
            method = vars(layer).get("__partialmethod__") or vars(layer).get("_partialmethod")
            if method and not hasattr(layer, "__wrapped__"):
                return partial(method.func, *method.args, **method.keywords)
        # `wraps` copies even the docstring of the `partial` class.
        if not self.doc and layer.__doc__ != partial.__doc__:
            self.doc = layer.__doc__ and str(layer.__doc__)  # It may be a lazy translation.
        if isinstance(layer, partial):
            self.positionals += len(layer.args)
            self.keywords += tuple(layer.keywords)
            return layer.func
        # A wrapper's own signature counts, unless it takes any keyword and so says nothing.
        if isinstance(layer, FunctionType):
            self.keywords += vars(layer).get("hidden_parameters", ())
            flags = layer.__code__.co_flags
            if self.is_async is None:
                self.is_async = bool(flags & _ASYNC)
            if not flags & inspect.CO_VARKEYWORDS or hasattr(layer, "__signature__"):
                return None
        elif callable(layer) and isinstance(call := layer.__call__, MethodType | partial):
            if self.is_async is None:
                self.is_async = inspect.iscoroutinefunction(call)
            if isinstance(layer, type) or hasattr(layer, "__signature__"):
                return None
            if not hasattr(layer, "__wrapped__"):
                if call.__doc__ not in (None, partial.__doc__) and self.doc is type(layer).__doc__:
                    self.doc = call.__doc__
                return call
        return getattr(layer, "__wrapped__", None)


def _shown(default: object) -> Hashable:
    """Return a default that the model may be shown. Any other is left out of the key."""
    if issubclass(type(default), (str, int, float, NoneType, Enum)):
        return type(default), default
    return None
