"""The parameters of a tool that are the model's to fill in."""

import inspect
from collections.abc import Iterator
from inspect import Parameter
from typing import Any, Unpack, get_args, get_origin

from google_interactions import RequestError

from .annotations import Translator
from .callables import Callee
from .docstrings import split_docstring
from .fields import StrictField
from .members import Member, evaluate, members_of, type_parameters, types_within, unsupported


def read_parameters(callee: Callee, translator: Translator) -> tuple[StrictField, str]:
    """Return a field that loads the keyword arguments, and the description of the tool."""
    name = getattr(callee.function, "__qualname__", "tool").rpartition("<locals>.")[2]
    if callee.is_async:
        raise RequestError(f"Tool {name} is async, and tools must be plain functions")
    description, described = split_docstring(callee.doc or _inherited_docstring(callee))
    members = [each for each in _members(callee, name) if each.name not in callee.keywords]
    try:
        return translator.object_of(members, described, name), description
    except RequestError as error:
        raise RequestError(
            f"{error}. If the model should not fill in a parameter, as when a decorator supplies "
            "it, use hide_parameters"
        ) from None


def _members(callee: Callee, name: str) -> Iterator[Member]:
    signature = callee.signature()
    try:
        bound = signature.bind_partial(*range(callee.positionals), **dict.fromkeys(callee.keywords))
    except TypeError as error:
        raise RequestError(f"The arguments bound to tool {name} do not fit it: {error}") from None
    takes_any = any(each.kind is Parameter.VAR_KEYWORD for each in signature.parameters.values())
    module = getattr(inspect.unwrap(callee.function), "__globals__", {})
    local = types_within(callee.owner) if callee.owner else {}
    local |= callee.enclosed_types() | type_parameters(callee.owner, callee.function)

    for each in signature.parameters.values():
        where = f"{name}.{each.name}"
        if each.kind is Parameter.VAR_KEYWORD:
            # Only declared names are offered, or the model could override a bound argument.
            if "Unpack[" in str(each.annotation):
                unpacked = evaluate(each.annotation, module, local, where)
                if get_origin(unpacked) is Unpack:
                    members = members_of(get_args(unpacked)[0], name)
                    yield from (one for one in members if one.name not in bound.arguments)
        elif each.name in bound.arguments or (each.kind is Parameter.VAR_POSITIONAL and takes_any):
            continue
        elif each.kind in (Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL):
            raise unsupported(where, "it is positional, and a model gives arguments by name")
        elif each.name == "self" and each.annotation is Parameter.empty:
            raise unsupported(where, "take the method from an instance, not from its class")
        else:
            written = Any if each.annotation is Parameter.empty else each.annotation
            annotation = evaluate(written, module, local, where)
            yield Member(
                name=each.name,
                annotation=annotation,
                required=each.default is Parameter.empty,
                default=each.default,
            )


def _inherited_docstring(callee: Callee) -> str | None:
    name = getattr(callee.function, "__name__", "")
    bases = callee.owner.__mro__ if callee.owner else ()
    return next(filter(None, (vars(c)[name].__doc__ for c in bases if name in vars(c))), None)
