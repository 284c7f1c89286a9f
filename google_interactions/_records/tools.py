"""What a model can be offered: functions, hosted tools and a shape for its answer."""

import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from .._errors import RequestError
from .._json import Encoded, copy_json, encode_json

_FUNCTION_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}")


@dataclass(frozen=True)
class TypeSchema:
    """A JSON Schema, and the loader that checks a JSON value and builds a Python one."""

    json_schema: Mapping[str, Any]
    load: Callable[[Any], Any] = field(default=lambda value: value, repr=False, compare=False)
    """Raises `ValueError`, with a message for the model, if the value does not fit."""
    description: str = ""
    """For a function's parameters: what the function does."""

    @cached_property
    def encoded(self) -> Encoded:
        """The schema as bytes, made once however often it is sent."""
        return Encoded(encode_json(self.json_schema))


@dataclass(frozen=True)
class Function:
    """A function that the model may call. A run pauses on one that has no `handler`."""

    name: str
    description: str = ""
    parameters: Mapping[str, Any] | TypeSchema | None = None
    _: KW_ONLY
    handler: Callable[..., object] | None = None
    """Takes the arguments as keywords. Only a `TypeSchema`'s loader checks their types first."""
    schema: TypeSchema | None = field(init=False, repr=False, compare=False)
    """`parameters` as it is sent."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not _FUNCTION_NAME.fullmatch(self.name):
            raise RequestError(
                f"{self.name!r} cannot name a tool: use at most 128 ASCII letters, digits and "
                "'_.:-', starting with a letter or '_'"
            )
        if not isinstance(self.description, str):
            raise RequestError(f"The description of tool {self.name!r} must be a string")
        schema = self.parameters
        if schema is not None and not isinstance(schema, TypeSchema):
            if not isinstance(schema, Mapping):
                raise RequestError(f"The parameters of tool {self.name!r} must be a JSON Schema")
            schema = TypeSchema(copy_json(schema, f"The schema of tool {self.name!r}"))
        object.__setattr__(self, "schema", schema)


@dataclass(frozen=True)
class HostedUse:
    """One use of a tool that Google runs: the call's arguments and its result, as plain data."""

    tool: str
    arguments: dict[str, Any]
    result: Any = None
    is_error: bool = False


@dataclass(frozen=True)
class HostedTool:
    """A tool that Google runs. Both mappings are keyed by dialect."""

    name: str
    declarations: Mapping[str, Mapping[str, Any]]
    """The entry for the request's `tools`."""
    readers: Mapping[str, Callable[[HostedUse], HostedUse | None]] = field(default_factory=dict)
    """Gets each use as the dialect found it. Returns it tidied, or None if it is another's."""

    def __post_init__(self) -> None:
        if stray := self.readers.keys() - self.declarations.keys():
            raise RequestError(f"{self.name!r} has a reader for {min(stray)!r}, but no declaration")


Tool: TypeAlias = Callable[..., object] | Function | HostedTool | str | Mapping[str, Any]
