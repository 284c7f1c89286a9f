"""Limits on a value, as marshmallow validators and as keywords for the model."""

from collections.abc import Callable, Iterable
from typing import Any

from marshmallow import validate

from .definitions import Definitions
from .fields import Choice, Converted, Json, StrictField, WithKeywords, are_scalars, json_value
from .unions import Nullable

# The markers of the annotated-types library, by the name of their one attribute.
_MARKERS: dict[str, Callable[[Any], validate.Validator]] = {
    "ge": lambda bound: validate.Range(min=bound),
    "gt": lambda bound: validate.Range(min=bound, min_inclusive=False),
    "le": lambda bound: validate.Range(max=bound),
    "lt": lambda bound: validate.Range(max=bound, max_inclusive=False),
    "min_length": lambda size: validate.Length(min=size),
    "max_length": lambda size: validate.Length(max=size),
}


def as_validators(marker: object) -> list[validate.Validator] | None:
    """Return the checks that an item of `Annotated` asks for, or None if we cannot make them."""
    if isinstance(marker, validate.Validator):
        return [marker]
    if "django.core.validators" in [
        getattr(each, "__module__", None) for each in (marker, *type(marker).__mro__)
    ]:
        # Ignoring a Django validator would accept values that its author means to refuse.
        return None
    if not type(marker).__module__.startswith("annotated_types"):
        return []
    limits = {name: getattr(marker, name, None) for name in _MARKERS}
    return [_MARKERS[name](limit) for name, limit in limits.items() if limit is not None] or None


def checked(field: StrictField, validators: list[validate.Validator]) -> StrictField:
    if not validators:
        return field
    if isinstance(field, Nullable):
        return Nullable(checked(field.inner, validators))
    check_all = validate.And(*validators)

    def check(value: object) -> object:
        try:
            return check_all(value)
        # For example, a time without a zone was compared with a limit that has one.
        except TypeError as error:
            raise ValueError(error) from None

    return Converted(declared(field, validators), check)


def declared(field: StrictField, validators: Iterable[object]) -> StrictField:
    keywords: Json = {}
    for validator in validators:
        keywords |= {k: v for k, v in _keywords(validator, field).items() if v is not None}
    return WithKeywords(field, **keywords) if keywords else field


def _keywords(validator: object, field: StrictField) -> Json:
    match validator:
        case validate.Range():
            bounds = {
                "minimum" if validator.min_inclusive else "exclusiveMinimum": validator.min,
                "maximum" if validator.max_inclusive else "exclusiveMaximum": validator.max,
            }
            return {name: bound for name, bound in bounds.items() if type(bound) in (int, float)}
        case validate.Length(min=least, max=most, equal=equal):
            unit = (
                "Length"
                if field.may_accept("")
                else "Items"
                if field.may_accept([])
                else "Properties"
            )
            least, most = (least, most) if equal is None else (equal, equal)
            return {f"min{unit}": least, f"max{unit}": most}
        case validate.OneOf(choices=choices) if choices and are_scalars(choices):
            values = list(map(json_value, choices))
            if isinstance(choices, set | frozenset):  # Its order changes with each process.
                values.sort(key=repr)
            if isinstance(validator, validate.ContainsOnly):
                return (
                    {"items": Choice(values).describe(Definitions())}
                    if field.may_accept([])
                    else {}
                )
            return {} if field.may_accept([]) else {"enum": values}
        case validate.Equal(comparable=choice):
            return _keywords(validate.OneOf([choice]), field)
        case validate.Regexp():
            return {"pattern": validator.regex.pattern}
        case validate.Email():
            return {"format": "email"}
        case validate.URL():
            return {"format": "uri"}
        case validate.And():
            return {
                k: v for each in validator.validators for k, v in _keywords(each, field).items()
            }
    return {}
