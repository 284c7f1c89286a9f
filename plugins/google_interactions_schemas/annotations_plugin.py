"""The plugin `schemas`: Python's own annotations, and the parameters of functions."""

import sys
from functools import partial
from typing import Any, get_origin

from google_interactions import TypeSchema, hookimpl

from .cache import Describe, Lookups, cached, type_key
from .callables import Callee


# This hook always answers or raises, so every other plugin must be asked first.
@hookimpl(trylast=True)
def schema_for(annotation: Any, describe: Describe) -> TypeSchema:
    source, key = annotation, None
    if _is_type(annotation):
        key = type_key(annotation)
    elif callable(annotation):
        source = Callee(annotation)
        key = source.key()
    lookups = Lookups(partial(describe, without=sys.modules[__name__]))
    return cached(key, lookups, partial(_build, source))


def _is_type(annotation: object) -> bool:
    return (
        isinstance(annotation, type)
        or type(annotation).__module__ in ("typing", "typing_extensions", "types")
        or get_origin(annotation) is not None
    )


def _build(source: object, lookups: Lookups) -> TypeSchema:
    from .annotations import Translator
    from .building import to_schema
    from .members import ROOT
    from .parameters import read_parameters

    translator = Translator(lookups.describe)
    if isinstance(source, Callee):
        field, description = read_parameters(source, translator)
        return to_schema(field, lookups, description)
    return to_schema(translator.own_field(source, ROOT), lookups)
