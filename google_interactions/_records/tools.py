"""Functions, hosted tools, and the schemas of parameters and structured output."""

import re
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeAlias, TypeVar, overload

from .._errors import RequestError
from .._json import Encoded, copy_json, encode_json
from .handlers import Parameters, is_marked_for_approval, marked, parameters_of
from .json_values import ConversionError, JSONConverter
from .schema_check import check_value
from .schema_subset import to_service_subset
from .tool_sets import SetNeedingApproval, ToolSet

C = TypeVar("C", bound=Callable[..., object])

_FUNCTION_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}")
_GIVEN_TWICE = re.compile(r"got multiple values for (?:keyword )?argument '(\w+)'")


def _unchanged(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class TypeSchema:
    """A JSON Schema, and the loader that checks a JSON value and builds a Python one."""

    json_schema: Mapping[str, Any]
    load: Callable[[Any], Any] = field(default=_unchanged, repr=False, compare=False)
    """Raises `ValueError`, with a message for the model, if the value does not fit."""
    description: str = ""
    """For a function's parameters: what the function does."""

    @cached_property
    def encoded(self) -> Encoded:
        """The schema as it is sent, in the keywords that the service honours. It is made once."""
        try:
            return Encoded(encode_json(to_service_subset(self.json_schema)))
        except (TypeError, ValueError, AttributeError, RecursionError) as error:
            raise RequestError(f"A JSON Schema is malformed: {error}") from None


@dataclass(frozen=True)
class Function:
    """A function that the model may call. A run pauses on one that has no `handler`."""

    name: str
    description: str = ""
    parameters: Mapping[str, Any] | TypeSchema | None = None
    _: KW_ONLY
    handler: Callable[..., object] | None = None
    """Takes the arguments as keywords, after `bind` has checked them."""
    needs_approval: bool = False
    """Whether a run pauses on a call to this function unless `approve` agrees to it."""
    schema: TypeSchema | None = field(init=False, repr=False, compare=False)
    """`parameters` as it is sent."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not _FUNCTION_NAME.fullmatch(self.name):
            raise RequestError(
                f"{self.name!r:.140} cannot name a tool: use at most 128 ASCII letters, digits and "
                "'_.:-', starting with a letter or '_'"
            )
        if not isinstance(self.description, str):
            raise RequestError(f"The description of tool {self.name!r} must be a string")
        if self.handler is not None and not callable(self.handler):
            raise RequestError(f"The handler of tool {self.name!r} must be callable")
        schema = self.parameters
        if schema is not None and not isinstance(schema, TypeSchema):
            if not isinstance(schema, Mapping):
                raise RequestError(f"The parameters of tool {self.name!r} must be a JSON Schema")
            schema = TypeSchema(copy_json(schema, f"The schema of tool {self.name!r}"))
            schema = _without(schema, self._handler_parameters.reserved)
        object.__setattr__(self, "schema", schema)
        if is_marked_for_approval(self.handler):
            object.__setattr__(self, "needs_approval", True)

    def bind(self, arguments: dict[str, Any]) -> Callable[[], object]:
        """Check the model's arguments, and return the call without running it.

        Args:
            arguments: Those of a `ToolCall`. The handler gets a copy, which it may change.

        Returns:
            A function without parameters, which calls the handler and returns its value.

        Raises:
            ValueError: The arguments do not fit. The message is written for the model.
            RequestError: The function has no handler.
        """
        if self.handler is None:
            raise RequestError(f"Tool {self.name!r} has no handler to call")
        declared = self.schema.json_schema if self.schema else {"properties": {}}
        reserved = self._handler_parameters.reserved
        try:
            arguments = deepcopy(arguments)
            if self.schema and self.schema.load is not _unchanged:
                arguments = self.schema.load(arguments)
                self._refuse(declared, arguments.keys() & reserved)
            else:
                self._refuse(declared, arguments.keys() & reserved)
                check_value(arguments, declared)
                self._check_against_handler(declared, arguments)
        except RecursionError:
            raise ValueError("the arguments are nested too deeply") from None
        return partial(_call, self.name, self.handler, arguments)

    @cached_property
    def _handler_parameters(self) -> Parameters:
        return parameters_of(self.handler)

    def _check_against_handler(
        self, declared: Mapping[str, Any], arguments: dict[str, Any]
    ) -> None:
        """Refuse arguments that the schema omits but that would set a parameter of the handler."""
        parameters = self._handler_parameters
        unlisted = arguments.keys() - (declared.get("properties") or ())
        if "properties" in declared and not declared.get("additionalProperties"):
            self._refuse(declared, unlisted & parameters.named)
        if not parameters.takes_others:
            self._refuse(declared, unlisted - parameters.named)
        if missing := parameters.required - arguments.keys():
            raise ValueError(f"{min(missing)}: required, but missing")

    def _refuse(self, declared: Mapping[str, Any], names: set[str]) -> None:
        if names:
            reserved = self._handler_parameters.reserved
            known = [name for name in declared.get("properties") or () if name not in reserved]
            raise ValueError(
                f"{min(names):.80}: unknown (the names are: {', '.join(known) or 'none'})"
            )


def _without(schema: TypeSchema, names: frozenset[str]) -> TypeSchema:
    """Return the schema without these properties, so that the model is not asked for them."""
    shown = dict(schema.json_schema)
    if names and isinstance(properties := shown.get("properties"), dict):
        shown["properties"] = {k: v for k, v in properties.items() if k not in names}
    if names and isinstance(required := shown.get("required"), list):
        shown["required"] = [name for name in required if name not in names]
    return replace(schema, json_schema=shown)


def _call(name: str, handler: Callable[..., object], arguments: dict[str, Any]) -> object:
    try:
        value = handler(**arguments)
        # A generator's body is part of the call, and may raise `ToolError` like any other.
        return JSONConverter().convert(value) if isinstance(value, Iterator) else value
    except ConversionError as error:
        raise RequestError(f"Tool {name!r} returned a value that cannot be sent: {error}") from None
    except TypeError as error:
        twice = _GIVEN_TWICE.search(str(error))
        if twice is None or twice[1] not in arguments:
            raise
        raise RequestError(
            f"Tool {name!r} got {twice[1]!r} twice. If a decorator supplies that parameter, hide "
            f"it from the model: hide_parameters({name}, {twice[1]!r})"
        ) from error


@dataclass(frozen=True)
class HostedUse:
    """One use of a tool that Google runs: the call's arguments and its result, as plain data."""

    tool: str
    arguments: dict[str, Any]
    result: Any = None
    is_error: bool = False
    server: str | None = None
    """For a call to an MCP server, the name under which the server was declared."""
    name: str | None = None
    """For a call to an MCP server, the name of the server's tool."""


@dataclass(frozen=True)
class HostedTool:
    """A tool that Google runs. Both mappings are keyed by dialect."""

    name: str
    declarations: Mapping[str, Mapping[str, Any]]
    """The entry for the request's `tools`."""
    readers: Mapping[str, Callable[[HostedUse], HostedUse | None]] = field(default_factory=dict)
    """Functions that tidy a `HostedUse`. Each returns None for another tool's use."""

    def __post_init__(self) -> None:
        if stray := self.readers.keys() - self.declarations.keys():
            raise RequestError(f"{self.name!r} has a reader for {min(stray)!r}, but no declaration")


Tool: TypeAlias = Callable[..., object] | Function | HostedTool | ToolSet | str | Mapping[str, Any]


@overload
def needs_approval(function: Function) -> Function: ...
@overload
def needs_approval(function: ToolSet) -> ToolSet: ...
@overload
def needs_approval(function: C) -> C: ...
def needs_approval(function: Any) -> Any:
    """Mark a tool so that a run pauses on it, unless `approve` agrees to the call.

    This also works as a decorator. Your own code can still call the result directly.

    Args:
        function: A callable, a `Function` or a whole `ToolSet`. It is not changed.

    Returns:
        The same kind of tool, marked.

    Raises:
        RequestError: It is a hosted tool, which Google runs without asking.
    """
    if isinstance(function, Function):
        return replace(function, needs_approval=True)
    if isinstance(function, ToolSet):
        return SetNeedingApproval(function)
    if not callable(function) or isinstance(function, type):
        raise RequestError(f"needs_approval takes a function, not a {type(function).__name__}")
    return marked(function, needs_approval=True)
