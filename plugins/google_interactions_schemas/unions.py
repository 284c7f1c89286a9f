"""A value that may be of several types."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from marshmallow import ValidationError

from .definitions import Definitions
from .fields import INTEGER, NULL, Json, Strict, Wrapper

# What each option made of each value, within the outermost union that had to try several.
# Without it, a tree of options that look alike would take exponential time.
_outcomes: ContextVar[dict[tuple[int, int], Any]] = ContextVar("outcomes")


def one_of(options: Sequence[Strict]) -> Strict:
    others = [option for option in options if option is not NULL]
    if not others:
        return NULL
    field = others[0] if len(others) == 1 else _Union(others)
    return Nullable(field) if len(others) < len(options) else field


class Nullable(Wrapper):
    def describe(self, definitions: Definitions) -> Json:
        schema = self.inner.describe(definitions)
        if isinstance(schema.get("type"), str) and not schema.keys() & {"enum", "const"}:
            return schema | {"type": list(dict.fromkeys([schema["type"], "null"]))}
        options = schema["anyOf"] if schema.keys() == {"anyOf"} else [schema]
        return {"anyOf": [*options, {"type": "null"}]} if schema else {}

    def suits(self, value: Any) -> bool:
        return value is None or self.inner.suits(value)

    def deserialize(self, value: Any, attr: Any = None, data: Any = None, **kwargs: Any) -> Any:
        return None if value is None else self.inner.deserialize(value)


class _Union(Strict):
    """The first option that fits wins."""

    def __init__(self, options: Sequence[Strict]) -> None:
        super().__init__()
        self._options = options
        # `float | int` must not round a large integer.
        self._trials = sorted(options, key=lambda option: option is not INTEGER)

    @property
    def expected(self) -> str:  # type: ignore[override]
        return " or ".join(dict.fromkeys(option.expected for option in self._options))

    def describe(self, definitions: Definitions) -> Json:
        return {"anyOf": [option.describe(definitions) for option in self._options]}

    def suits(self, value: Any) -> bool:
        return any(option.suits(value) for option in self._options)

    def deserialize(self, value: Any, attr: Any = None, data: Any = None, **kwargs: Any) -> Any:
        options = [option for option in self._trials if option.suits(value)]
        if len(options) == 1:
            return options[0].deserialize(value)
        if not options and type(value) is dict:  # Its tag is wrong: let an option say so.
            options = [option for option in self._trials if option.suits({})]
        if not options:
            raise self.misfit(value)
        outcomes = _outcomes.get({})
        token = _outcomes.set(outcomes)
        try:
            return _first_fit(options, value, outcomes)
        finally:
            _outcomes.reset(token)


def _first_fit(options: Sequence[Strict], value: object, outcomes: dict[Any, Any]) -> Any:
    failures = []
    for option in options:
        key = id(option), id(value)
        if key not in outcomes:  # Each entry holds its value, so that the id stays its own.
            try:
                outcomes[key] = value, option.deserialize(value), None
            except ValidationError as error:
                outcomes[key] = value, None, error.messages
        _, loaded, messages = outcomes[key]
        if messages is None:
            return loaded
        failures.append(messages)
    raise ValidationError(min(failures, key=len))  # The nearest miss is the likeliest intent.
