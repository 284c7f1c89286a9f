"""The members of a class, with their annotations evaluated."""

import dataclasses
import inspect
import sys
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from google_interactions import RequestError

ROOT = "output"
"""The start of an error's path, unless a class's name replaces it."""


class Member(NamedTuple):
    """A field of a class, or a parameter of a function."""

    name: str
    annotation: Any
    required: bool
    default: object = inspect.Parameter.empty
    description: str | None = None


def unsupported(where: str, reason: str) -> RequestError:
    return RequestError(f"Cannot describe {where} to the model: {reason}")


def evaluate(
    annotation: object, module: dict[str, Any], local: Mapping[str, Any], where: str
) -> Any:
    """Evaluate one annotation alone: the others may name what only a type checker imports."""
    holder = type("Holder", (), {"__annotations__": {"it": annotation}})  # `Final` needs a class.
    try:
        return get_type_hints(holder, module, dict(local), include_extras=True)["it"]
    except Exception as error:
        raise unsupported(
            where,
            f"its annotation {annotation!r:.80} cannot be evaluated ({error!s:.160}). A postponed "
            "annotation can name only what its module holds at run time",
        ) from None


def types_within(cls: type) -> dict[str, type]:
    """Return a class, its bases and the classes nested in them, by name."""
    bases = cls.__mro__[::-1]
    nested = {k: v for base in bases for k, v in vars(base).items() if isinstance(v, type)}
    return {base.__name__: base for base in bases} | nested


def type_parameters(*owners: object) -> dict[str, Any]:
    """Return the `T` of `class Page[T]` or `def first[T]`, by name."""
    return {each.__name__: each for one in owners for each in getattr(one, "__type_params__", ())}


def _is_typed_dict(cls: object) -> bool:
    return isinstance(cls, type) and hasattr(cls, "__required_keys__")


def has_members(cls: object) -> bool:
    if not isinstance(cls, type):
        return False
    is_named_tuple = issubclass(cls, tuple) and hasattr(cls, "_fields")
    return dataclasses.is_dataclass(cls) or _is_typed_dict(cls) or is_named_tuple


def members_of(annotation: Any, where: str) -> Iterator[Member]:
    """Yield the members of a dataclass, `TypedDict` or named tuple, in the author's order."""
    cls = get_origin(annotation) or annotation
    arguments = dict(_type_arguments(annotation))

    def hint(name: str) -> Any:
        owner = next((c for c in cls.__mro__ if name in inspect.get_annotations(c)), None)
        if owner is None:
            return Any
        module = getattr(sys.modules.get(owner.__module__), "__dict__", {})
        # A TypedDict copies its bases' annotations, and does not say whose each one is.
        owners = list(reversed(arguments)) if _is_typed_dict(cls) else [owner]
        local = types_within(owner) | type_parameters(*owners)
        found = evaluate(inspect.get_annotations(owner)[name], module, local, f"{where}.{name}")
        found = found.type if isinstance(found, dataclasses.InitVar) else found
        return substitute(found, {k: v for c in owners for k, v in arguments.get(c, {}).items()})

    if _is_typed_dict(cls):
        for name in cls.__annotations__:
            found = hint(name)
            yield Member(
                name=name,
                annotation=found,
                required=_is_required(found, name in cls.__required_keys__),
            )
        return
    parameters = inspect.signature(cls).parameters
    declared = getattr(cls, "__dataclass_fields__", {})
    if strays := parameters.keys() - (declared or parameters):
        raise unsupported(f"{where}.{min(strays)}", "__init__ takes it, but it is not a field")
    for name in filter(parameters.__contains__, declared or parameters):
        default = parameters[name].default
        description = declared[name].metadata.get("description") if declared else None
        yield Member(
            name=name,
            annotation=hint(name),
            required=default is inspect.Parameter.empty,
            default=default,
            description=description,
        )


def substitute(annotation: Any, arguments: Mapping[Any, Any]) -> Any:
    if isinstance(annotation, TypeVar):
        return arguments.get(annotation, annotation)
    variables = getattr(annotation, "__parameters__", ()) if get_origin(annotation) else ()
    if not variables:
        return annotation
    return annotation[tuple(arguments.get(each, each) for each in variables)]


def _type_arguments(annotation: Any) -> Iterator[tuple[type, dict[Any, Any]]]:
    """Yield what the type variables stand for, in a class and in each of its bases."""
    cls = get_origin(annotation) or annotation
    arguments = dict(zip(getattr(cls, "__parameters__", ()), get_args(annotation), strict=False))
    yield cls, arguments
    for base in vars(cls).get("__orig_bases__", cls.__bases__):
        if has_members(get_origin(base) or base):
            yield from _type_arguments(substitute(base, arguments))


def qualifier(annotation: object) -> str | None:
    """Return the name of a form, such as `Required`, that says nothing about the value."""
    name = getattr(get_origin(annotation), "_name", None)
    return name if name in ("Required", "NotRequired", "ReadOnly", "Final") else None


def _is_required(annotation: object, otherwise: bool) -> bool:
    """Whether a key is required. `__required_keys__` is wrong for postponed annotations."""
    while (form := qualifier(annotation)) or get_origin(annotation) is Annotated:
        if form in ("Required", "NotRequired"):
            return form == "Required"
        annotation = get_args(annotation)[0]
    return otherwise
