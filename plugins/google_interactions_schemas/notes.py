"""What the model is told about a member, besides its type."""

import math
from typing import Annotated, get_args, get_origin

from google_interactions import is_lazy_text

from .fields import Choice, StrictField, WithKeywords, bare, json_value
from .members import qualifier


def description_in(annotation: object) -> object:
    if qualifier(annotation):
        return description_in(get_args(annotation)[0])
    markers = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    return next(filter(None, map(_text_of, reversed(markers))), None)


def _text_of(marker: object) -> object:
    if isinstance(marker, str) or is_lazy_text(marker):
        return marker
    return getattr(marker, "documentation", None)  # That of `typing_extensions.Doc`.


def noted(field: StrictField, description: object, default: object) -> StrictField:
    return WithKeywords(
        field, description=description or None, default=_shown_default(default, field)
    )


def _shown_default(default: object, field: StrictField) -> object:
    """Return the default if the model may see it. Free text may be a secret, such as a token."""
    value = json_value(default)
    if type(value) is str:
        return value if isinstance(bare(field), Choice) and field.may_accept(value) else None
    finite = type(value) in (bool, int) or (type(value) is float and math.isfinite(value))
    return value if finite and field.may_accept(value) else None
