"""Python's annotations as fields."""

import collections.abc as abc
import enum
import inspect
import re
import sys
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime
from typing import Annotated, Any, Literal, get_args, get_origin

from google_interactions import RequestError

from .building import to_field
from .cache import Describe
from .constraints import as_validators, checked
from .containers import Array, FixedArray, Object
from .definitions import Definitions
from .docstrings import own_docstring, split_docstring
from .fields import (
    ANYTHING,
    JSON_TYPES,
    STRING,
    Choice,
    Converted,
    Named,
    Scalar,
    StrictField,
    WithKeywords,
    are_scalars,
    bare,
)
from .members import (
    ROOT,
    Member,
    evaluate,
    has_members,
    members_of,
    qualifier,
    substitute,
    unsupported,
)
from .notes import description_in, noted
from .scalars import SCALAR_TYPES
from .unions import Nullable, one_of

_LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable)
_SETS = (set, frozenset, abc.Set, abc.MutableSet)
_DICTS = (dict, abc.Mapping, abc.MutableMapping)
_INTEGER = "^(0|-?[1-9][0-9]*)$"
# No plugin is asked about these, which are JSON's own types.
_PLAIN_TYPES: tuple[object, ...] = (*JSON_TYPES, None, Any, list, dict, Literal)
_UNIONS = (typing.Union, types.UnionType)


class Translator:
    """Translates one type and the types inside it. `where` is an annotation's path, for errors."""

    def __init__(self, describe: Describe) -> None:
        self._describe = describe
        self._named: list[tuple[object, Named]] = []  # An annotation may be unhashable.
        self._enclosing: list[object] = []  # The last one is what `Self` means.

    def field(self, annotation: Any, where: str) -> StrictField:
        """Translate a nested type, after asking the other plugins whether they describe it."""
        if (get_origin(annotation) or annotation) in (*_PLAIN_TYPES, *_UNIONS):
            return self.own_field(annotation, where)
        try:
            schema = self._describe(annotation)
        except RequestError as error:
            raise RequestError(f"{error} (in {where})") from error
        if schema is None:
            return self.own_field(annotation, where)
        description = description_in(annotation)
        return (
            WithKeywords(to_field(schema), description=description)
            if description
            else to_field(schema)
        )

    def own_field(self, annotation: Any, where: str) -> StrictField:
        origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if origin is Annotated:
            return self._annotated(annotation, where)
        if origin is typing.Self and self._enclosing:
            return self.field(self._enclosing[-1], where)
        if qualifier(annotation):
            return self.field(arguments[0], where)
        if isinstance(origin, abc.Hashable) and origin in SCALAR_TYPES:
            return SCALAR_TYPES[origin]
        if origin in _UNIONS:
            return one_of([self.field(each, where) for each in _date_first(arguments)])
        if origin is Literal:
            return _choice(arguments, where)
        if origin is tuple:
            return Converted(self._tuple(annotation, where), tuple)
        if origin in _LISTS:
            return Array(self.field(arguments[0] if arguments else Any, f"{where}[]"))
        if origin in _SETS:
            return self._set(origin, arguments[0] if arguments else Any, where)
        if origin in _DICTS and len(arguments) in (0, 2):
            key, value = arguments or (str, Any)
            return self._dict(key, value, where)
        if isinstance(origin, typing.NewType):
            return self.field(origin.__supertype__, where)
        if isinstance(origin, typing.TypeVar):
            options = origin.__constraints__ or [origin.__bound__ or Any]
            return one_of([self.field(each, where) for each in options])
        if type(origin).__name__ == "TypeAliasType":
            return self._once(annotation, self._alias, where)
        if isinstance(origin, enum.EnumType):
            # Iterating over a flag would leave out its named combinations.
            members: list[object] = list(dict.fromkeys(origin.__members__.values()))
            return WithKeywords(_choice(members, where), description=own_docstring(origin))
        if has_members(origin):
            return self._once(annotation, self._class, where)
        name = annotation.__name__ if isinstance(annotation, type) else f"{annotation!r:.80}"
        hint = ""
        if isinstance(annotation, list):
            hint = ": write list[...]"
        elif isinstance(annotation, type) and inspect.get_annotations(annotation):
            hint = ": make it a dataclass"
        raise unsupported(where, f"{name} is not a supported type{hint}")

    def object_of(
        self, members: Iterable[Member], docs: Mapping[str, str], where: str
    ) -> StrictField:
        fields, needed = {}, []
        for member in members:
            field = self.field(member.annotation, f"{where}.{member.name}")
            if type(member.default).__module__ == "pydantic.fields":
                raise unsupported(f"{where}.{member.name}", "put its Field() inside Annotated")
            if member.default is None and not field.may_accept(None):
                field = Nullable(field)
            description = member.description or description_in(member.annotation)
            fields[member.name] = noted(field, description or docs.get(member.name), member.default)
            needed += [member.name] if member.required else []
        return Object(fields, needed)

    def _once(
        self, annotation: Any, make: Callable[[Any, str], StrictField], where: str
    ) -> StrictField:
        for known, named in self._named:
            if known == annotation:
                return named
        named = Named(annotation.__name__)
        self._named.append((annotation, named))
        named.inner = make(annotation, annotation.__name__ if where == ROOT else where)
        return named

    def _class(self, annotation: Any, where: str) -> StrictField:
        cls = get_origin(annotation) or annotation
        description, docs = split_docstring(own_docstring(cls))
        self._enclosing.append(annotation)
        field = self.object_of(members_of(annotation, where), docs, where)
        self._enclosing.pop()
        if not issubclass(cls, dict):
            field = Converted(field, lambda members: cls(**members))
        return WithKeywords(field, description=description or None)

    def _alias(self, annotation: Any, where: str) -> StrictField:
        alias = get_origin(annotation) or annotation
        module = getattr(sys.modules.get(alias.__module__), "__dict__", {})
        value = evaluate(alias.__value__, module, {alias.__name__: alias}, where)
        arguments = dict(zip(alias.__type_params__, get_args(annotation), strict=False))
        return self.field(substitute(value, arguments), where)

    def _annotated(self, annotation: Any, where: str) -> StrictField:
        inner, *markers = get_args(annotation)
        validators = []
        for marker in markers:
            if (found := as_validators(marker)) is None:
                raise unsupported(where, f"{marker!r:.160} is not a supported constraint")
            validators += found
        field = checked(self.field(inner, where), validators)
        return WithKeywords(field, description=description_in(annotation))

    def _tuple(self, annotation: Any, where: str) -> StrictField:
        items = getattr(annotation, "__args__", (Any, ...))
        if items[1:] == (...,):
            return Array(self.field(items[0], f"{where}[]"))
        return FixedArray(
            [self.field(item, f"{where}[{index}]") for index, item in enumerate(items)]
        )

    def _set(self, origin: object, item: Any, where: str) -> StrictField:
        if (get_origin(item) or item).__hash__ is None:
            raise unsupported(where, "the items of a set must be hashable")

        def collect(items: list[object]) -> object:
            try:
                return frozenset(items) if origin is frozenset else set(items)
            except TypeError:
                raise ValueError("an item may not hold an array or an object") from None

        return WithKeywords(
            Converted(Array(self.field(item, f"{where}[]")), collect), uniqueItems=True
        )

    def _dict(self, key: Any, value: Any, where: str) -> StrictField:
        keys, values = self.field(key, where), self.field(value, f"{where}[]")
        field = Object({}, (), values)
        if keys in (STRING, ANYTHING):
            return field
        names = Definitions().document(keys)
        if names.get("type") not in ("string", "integer"):
            raise unsupported(where, "the keys of a dict must be written as strings or integers")
        load: Callable[[str], object] = keys.load
        hint = None
        if names["type"] == "integer":  # JSON writes every key as a string.
            load, hint = (lambda key: keys.load(_integer(key))), "keys are integers"
            names = (
                {"enum": list(map(str, names["enum"]))}
                if "enum" in names
                else {"pattern": _INTEGER}
            )
        if "enum" in names:  # Google does not list `propertyNames` among the keywords it reads.
            if not isinstance(values, Named) and not isinstance(bare(values), Scalar):
                shared = Named("Value")  # Sent once, not once for each key.
                shared.inner, values = values, shared
            field = Object(dict.fromkeys(names["enum"], values), ())
        keyed = Converted(field, lambda entries: {load(k): v for k, v in entries.items()})
        return keyed if "enum" in names else WithKeywords(keyed, propertyNames=names, title=hint)


def _integer(key: str) -> int:
    """Parse a key as an integer. "01" is refused, or it would overwrite the key "1"."""
    if not re.fullmatch(_INTEGER, key):
        raise ValueError(f"the key {key!r:.60} is not an integer")
    return int(key)


def _date_first(options: tuple[Any, ...]) -> list[Any]:
    """Move `date` before `datetime`, which would load a bare date as its midnight."""
    ordered = list(options)
    if date in ordered and datetime in ordered[: ordered.index(date)]:
        ordered.remove(date)
        ordered.insert(ordered.index(datetime), date)
    return ordered


def _choice(choices: abc.Sequence[object], where: str) -> StrictField:
    if not choices or not are_scalars(choices):
        raise unsupported(where, "it needs choices that are strings, numbers, booleans or None")
    return Choice(choices)
