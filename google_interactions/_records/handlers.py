"""The Python function behind a tool, seen through its partials, methods and decorators."""

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import Any, TypeVar

from .._errors import RequestError

R = TypeVar("R")

_MAX_LAYERS = 100


@dataclass(frozen=True)
class Parameters:
    """Which keyword arguments a handler takes."""

    named: frozenset[str]
    """The parameters that it declares."""
    required: frozenset[str]
    """The parameters that a call must give. It is empty if a decorator may supply some."""
    reserved: frozenset[str]
    """The parameters that are bound or hidden, which the model may never set."""
    takes_others: bool
    """Whether it has `**kwargs`."""


def hide_parameters(function: Callable[..., R], *names: str) -> Callable[..., R]:
    """Hide parameters from the model, such as the ones that a decorator supplies.

    Args:
        function: A function, method, partial or callable object. It is not changed.
        names: The parameters that the model may neither see nor set.

    Returns:
        A function that calls `function`. Its attribute `hidden_parameters` holds the names.

    Raises:
        RequestError: `function` has no parameter with one of these names.
    """
    if not callable(function) or not names:
        raise RequestError("Write hide_parameters(function, 'name', ...)")
    parameters = parameters_of(function)
    for name in names:
        if not isinstance(name, str) or not (name in parameters.named or parameters.takes_others):
            raise RequestError(f"{name_of(function)} has no parameter {name!r} to hide")
    return marked(function, hidden_parameters=names)


def marked(function: Callable[..., R], **attributes: object) -> Callable[..., R]:
    """Return a wrapper with these attributes, so that other uses of `function` are unaffected."""

    @functools.wraps(function, updated=())
    def wrapper(*args: Any, **kwargs: Any) -> R:
        return function(*args, **kwargs)

    wrapper.__name__ = name_of(function)
    vars(wrapper).update(attributes)
    return wrapper


def name_of(function: object) -> str:
    while isinstance(function, functools.partial) and not hasattr(function, "__name__"):
        function = function.func
    return getattr(function, "__name__", type(function).__name__)


def is_marked_for_approval(handler: object) -> bool:
    return any(getattr(layer, "needs_approval", None) is True for layer in _layers(handler))


def parameters_of(handler: object) -> Parameters:
    """Return a handler's parameters. `inspect.signature` would include a partial's keywords."""
    reserved: set[str] = set()
    positionals, decorated = 0, False
    signature = None
    for layer in _layers(handler):
        if isinstance(layer, functools.partial):
            reserved.update(layer.keywords)
            positionals += len(layer.args)
        elif isinstance(layer, MethodType):
            positionals += 1
        elif isinstance(layer, FunctionType):
            reserved.update(vars(layer).get("hidden_parameters", ()))
            # A wrapper that takes any keyword says nothing, so the function inside it decides.
            if signature is None or _takes_others(signature):
                decorated = signature is not None
                signature = inspect.signature(layer, follow_wrapped=False)
                leading = [each for each in signature.parameters.values() if _is_positional(each)]
                reserved.update(each.name for each in leading[:positionals] if _has_name(each))
    declared = [] if signature is None else list(filter(_has_name, signature.parameters.values()))
    required = {each.name for each in declared if each.default is each.empty and not decorated}
    return Parameters(
        named=frozenset(each.name for each in declared),
        required=frozenset(required - reserved),
        reserved=frozenset(reserved),
        takes_others=signature is None or _takes_others(signature),
    )


def _layers(layer: Any) -> Iterator[object]:
    """Yield a callable and each one that it calls in turn, from the outside in."""
    for _ in range(_MAX_LAYERS):
        yield layer
        if isinstance(layer, functools.partial):
            layer = layer.func
        elif isinstance(layer, MethodType):
            layer = layer.__func__
        elif hasattr(layer, "__wrapped__"):
            layer = layer.__wrapped__
        elif isinstance(layer, FunctionType):
            # On its class, a `partialmethod` is a function. Python 3.13 renamed the attribute.
            method = vars(layer).get("__partialmethod__") or vars(layer).get("_partialmethod")
            if method is None:
                return
            layer = functools.partial(method.func, *method.args, **method.keywords)
        elif callable(layer) and isinstance(layer.__call__, MethodType | functools.partial):
            layer = layer.__call__
        else:
            return
    raise RequestError("A callable that wraps itself cannot be a tool")


def _takes_others(signature: inspect.Signature) -> bool:
    return any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())


def _is_positional(parameter: inspect.Parameter) -> bool:
    return parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)


def _has_name(parameter: inspect.Parameter) -> bool:
    return parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
