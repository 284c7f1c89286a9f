"""The plugin `marshmallow`: a schema's class, or an instance of it."""

import sys
from functools import partial
from typing import Any

from google_interactions import TypeSchema, hookimpl

from .cache import Lookups, cached


@hookimpl
def schema_for(annotation: Any) -> TypeSchema | None:
    base = getattr(sys.modules.get("marshmallow"), "Schema", None)
    is_class = isinstance(annotation, type)
    if base is None or not issubclass(annotation if is_class else type(annotation), base):
        return None
    # The cache would keep an instance alive, and an instance may belong to one request.
    key = (__name__, annotation) if is_class else None
    return cached(key, Lookups(), partial(_build, annotation))


def _build(annotation: Any, lookups: Lookups) -> TypeSchema:
    from .building import to_schema
    from .marshmallow_schemas import field_for

    return to_schema(field_for(annotation, lookups), lookups)
