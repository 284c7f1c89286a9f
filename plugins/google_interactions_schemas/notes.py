"""What the model is told about a member, besides its type."""

import math
from typing import Annotated, get_args, get_origin

from .fields import Choice, Strict, bare, json_value
from .members import qualifier


def description_in(annotation: object) -> str | None:
    if qualifier(annotation):
        return description_in(get_args(annotation)[0])
    markers = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    # The second form is that of `typing_extensions.Doc`.
    texts = [m if isinstance(m, str) else getattr(m, "documentation", None) for m in markers]
    return next(filter(None, reversed(texts)), None)


def shown_default(default: object, field: Strict) -> object:
    """Return the default if the model may see it. Free text may be a secret, such as a token."""
    value = json_value(default)
    if type(value) is str:
        return value if isinstance(bare(field), Choice) and field.suits(value) else None
    finite = type(value) in (bool, int) or (type(value) is float and math.isfinite(value))
    return value if finite else None
