"""Output types and functions' parameters as JSON Schema, with loaders that check values.

Annotations become marshmallow fields, which both describe and load. Those are imported on the
first miss of the cache, so a client that uses neither tools nor typed output never pays for them.
"""

from collections.abc import Hashable
from typing import Any, get_origin

from google_interactions import TypeSchema, hookimpl

from .callables import Callee, type_key

__all__ = ["schema_for"]

_MAX_CACHED = 1024
_cache: dict[Hashable, tuple[TypeSchema, object]] = {}


@hookimpl
def schema_for(annotation: Any) -> TypeSchema:
    """Describe a type, or a callable's parameters. Raises `RequestError` if that cannot be done."""
    if _is_type(annotation):
        callee, key = None, type_key(annotation)
    elif callable(annotation):
        callee = Callee(annotation)
        key = callee.key()
    else:  # Such as a marshmallow schema's instance, whose loader would keep it alive.
        return _build(annotation)[0]
    try:
        return _cache[key][0]
    except TypeError:  # Something in an annotation is unhashable.
        return _build(callee or annotation)[0]
    except KeyError:
        pass
    schema, lasting = _build(callee or annotation)
    if not lasting:
        return schema
    if len(_cache) >= _MAX_CACHED:
        _cache.clear()
    # A callable's key holds the address of its code, which must not be used again meanwhile.
    return _cache.setdefault(key, (schema, callee and callee.code))[0]


def _is_type(annotation: object) -> bool:
    return (
        isinstance(annotation, type)
        or type(annotation).__module__ in ("typing", "typing_extensions", "types")
        or get_origin(annotation) is not None
    )


def _build(source: object) -> tuple[TypeSchema, bool]:
    from .building import build

    return build(source)
