"""A value that may be of several types."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from marshmallow import ValidationError

from .definitions import Definitions
from .fields import INTEGER, NULL, Json, StrictField, Wrapper

# What each option made of each value, within the outermost union that had to try several.
# Without it, a tree of options that look alike would take exponential time.
_outcomes: ContextVar[dict[tuple[int, int], Any]] = ContextVar("outcomes")


def one_of(options: Sequence[StrictField]) -> StrictField:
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

    def may_accept(self, value: Any) -> bool:
        return value is None or self.inner.may_accept(value)

    def load(self, value: Any) -> Any:
        return None if value is None else self.inner.load(value)


class _Union(StrictField):
    """A field with several options, which loads a value with the first one that accepts it."""

    def __init__(self, options: Sequence[StrictField]) -> None:
        self._options = options
        # `float | int` must not round a large integer.
        self._trials = sorted(options, key=lambda option: option is not INTEGER)

    @property
    def expected(self) -> str:  # type: ignore[override]
        return " or ".join(dict.fromkeys(option.expected for option in self._options))

    def describe(self, definitions: Definitions) -> Json:
        return {"anyOf": [option.describe(definitions) for option in self._options]}

    def may_accept(self, value: Any) -> bool:
        return any(option.may_accept(value) for option in self._options)

    def load(self, value: Any) -> Any:
        options = [option for option in self._trials if option.may_accept(value)]
        if len(options) == 1:
            return options[0].load(value)
        # No option has this tag, so the options are tried for the sake of their error messages.
        if not options and type(value) is dict:
            options = [option for option in self._trials if option.may_accept({})]
        if not options:
            raise self.type_error(value)
        outcomes = _outcomes.get({})
        token = _outcomes.set(outcomes)
        try:
            return _first_fit(options, value, outcomes)
        finally:
            _outcomes.reset(token)


def _first_fit(options: Sequence[StrictField], value: object, outcomes: dict[Any, Any]) -> Any:
    failures = []
    for option in options:
        key = id(option), id(value)
        # Each entry keeps its value alive, so that no other object reuses its id.
        if key not in outcomes:
            try:
                outcomes[key] = value, option.load(value), None
            except ValidationError as error:
                outcomes[key] = value, None, error.messages
        _, loaded, messages = outcomes[key]
        if messages is None:
            return loaded
        failures.append(messages)
    # The option with the fewest errors is probably the one that the model meant.
    raise ValidationError(min(failures, key=len))
