"""The plugin `pydantic`. It imports pydantic only if the program has done so."""

import sys
from functools import partial
from typing import Annotated, Any, get_args, get_origin

from google_interactions import TypeSchema, hookimpl

from .cache import Lookups, cached, type_key


@hookimpl
def schema_for(annotation: Any) -> TypeSchema | None:
    if "pydantic" not in sys.modules:
        return None
    origin = get_origin(annotation) or annotation
    if origin is Annotated:
        is_ours = any(map(_needs_pydantic, get_args(annotation)[1:]))
    else:
        is_ours = isinstance(origin, type) and _needs_pydantic(origin)
    if not is_ours:
        return None
    return cached((__name__, type_key(annotation)), Lookups(), partial(_build, annotation))


def _needs_pydantic(thing: object) -> bool:
    """Say whether this is a type, or an item of `Annotated`, that only pydantic understands."""
    cls = thing if isinstance(thing, type) else type(thing)
    return (
        cls.__module__.partition(".")[0] == "pydantic"
        or hasattr(cls, "__get_pydantic_core_schema__")
        or hasattr(cls, "__pydantic_validator__")
    )


def _build(annotation: Any, lookups: Lookups) -> TypeSchema:
    from .building import to_schema
    from .pydantic_models import field_for

    return to_schema(field_for(annotation), lookups)
