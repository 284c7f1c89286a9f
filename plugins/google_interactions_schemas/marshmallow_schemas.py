"""A caller's marshmallow schema, which does its own validation and loading.

marshmallow has no strict mode, and would read 1.9 as 1. So the outline that describes a schema to
the model also checks the JSON types first.
"""

from collections.abc import Collection, Hashable
from typing import Any

from marshmallow import RAISE, Schema, fields
from marshmallow.exceptions import RegistryError

from .cache import Lookups
from .constraints import declared
from .containers import Array, FixedArray, Object
from .docstrings import own_docstring, split_docstring
from .fields import (
    ANYTHING,
    BOOLEAN,
    INTEGER,
    NUMBER,
    SCALARS,
    STRING,
    Choice,
    Converted,
    Named,
    StrictField,
    WithKeywords,
    are_scalars,
    json_value,
)
from .members import unsupported
from .notes import noted
from .unions import Nullable, one_of

_Partial = bool | Collection[str] | None

# A subclass comes before its base.
_SIMPLE: dict[type, StrictField] = {
    fields.String: STRING,
    fields.Boolean: BOOLEAN,
    fields.Integer: INTEGER,
    fields.Decimal: one_of([NUMBER, STRING]),
    fields.Number: NUMBER,
    fields.UUID: WithKeywords(STRING, format="uuid"),
    fields.IP: STRING,
    fields.IPInterface: STRING,
    fields.Raw: ANYTHING,
    fields.Constant: ANYTHING,
}
_ISO_FORMATS = {"datetime": "date-time", "date": "date", "time": "time"}


def field_for(annotation: Schema | type[Schema], lookups: Lookups) -> StrictField:
    name = (annotation if isinstance(annotation, type) else type(annotation)).__name__
    try:
        schema = annotation() if isinstance(annotation, type) else annotation
    except TypeError as error:
        raise unsupported(name, f"pass an instance of its schema ({error})") from None
    field = _Outliner(lookups).schema(schema, schema.unknown, schema.partial, name)
    return Converted(Array(field) if schema.many else field, schema.load)


class _Outliner:
    def __init__(self, lookups: Lookups) -> None:
        self._lookups = lookups
        self._named: dict[Hashable, Named] = {}

    def schema(self, schema: Schema, unknown: str, partial: _Partial, where: str) -> StrictField:
        # A schema that nests itself makes a new instance at each level, so identity will not do.
        narrowed = [
            (name, str(getattr(field, "only", None)), str(getattr(field, "exclude", None)))
            for name, field in schema.load_fields.items()
        ]
        key = (type(schema), unknown, str(partial), *narrowed)
        if key not in self._named:
            # A custom __init__ may read the current user's choices, so its schema is not cached.
            self._lookups.may_be_cached &= type(schema).__init__ is Schema.__init__
            self._named[key] = named = Named(type(schema).__name__)
            named.inner = self._object(schema, unknown, partial, where)
        return self._named[key]

    def _object(self, schema: Schema, unknown: str, partial: _Partial, where: str) -> StrictField:
        description, docs = split_docstring(own_docstring(type(schema)))
        members, needed = {}, []
        for name, field in schema.load_fields.items():
            key = name if field.data_key is None else field.data_key
            inner, optional = partial, partial
            if isinstance(partial, Collection):
                inner = [each.partition(".")[2] for each in partial if each.startswith(f"{name}.")]
                optional = name in partial
            members[key] = self._field(field, inner, f"{where}.{name}", docs.get(name))
            needed += [key] if field.required and not optional else []
        others = None if unknown == RAISE else ANYTHING
        return WithKeywords(Object(members, needed, others), description=description or None)

    def _field(
        self, field: Any, partial: _Partial, where: str, doc: str | None = None
    ) -> StrictField:
        try:
            outline = declared(self._kind(field, partial, where), field.validators)
        except RegistryError as error:
            raise unsupported(where, str(error)) from None
        # A default is a loaded value, and an enum's member is written as its name unless by value.
        default = field.load_default
        if isinstance(field, fields.Enum) and not field.by_value:
            default = getattr(default, "name", None)
        outline = Nullable(outline) if field.allow_none else outline
        return noted(outline, field.metadata.get("description", doc), default)

    def _kind(self, field: Any, partial: _Partial, where: str) -> StrictField:
        if field.metadata.get("type") in list(SCALARS):
            return SCALARS[field.metadata["type"]]
        match field:
            case fields.Pluck():
                one = self._field(field.schema.fields[field.field_name], partial, where)
                return Array(one) if field.many else one
            case fields.Nested(schema=nested):
                partial = nested.partial if partial is None else partial
                one = self.schema(nested, field.unknown or nested.unknown, partial, where)
                return Array(one) if nested.many else one
            case fields.List():
                return Array(self._field(field.inner, partial, f"{where}[]"))
            case fields.Tuple():
                return FixedArray(
                    [self._field(each, partial, where) for each in field.tuple_fields]
                )
            case fields.Mapping(value_field=values):
                return Object({}, (), self._field(values, partial, where) if values else ANYTHING)
            case fields.Enum(by_value=False):
                return Choice(list(field.enum.__members__))
            case fields.Enum() if are_scalars(members := field.enum.__members__.values()):
                return Choice(list(dict.fromkeys(map(json_value, members))))
            case fields.Number(as_string=True):
                return one_of([INTEGER if isinstance(field, fields.Integer) else NUMBER, STRING])
            case fields.TimeDelta():
                return WithKeywords(NUMBER, title=field.precision)
            case fields.DateTime() | fields.Date() | fields.Time():
                if field.format in (None, "iso", "iso8601"):
                    return WithKeywords(STRING, format=_ISO_FORMATS[field.OBJ_TYPE])
                counted = field.format in ("timestamp", "timestamp_ms")
                return WithKeywords(NUMBER if counted else STRING, title=field.format)
        for kind, outline in _SIMPLE.items():
            if isinstance(field, kind):
                return outline
        hint = "give it metadata such as {'type': 'string'}"
        raise unsupported(where, f"the JSON type of a {type(field).__name__} is unknown: {hint}")
