"""Turns every accepted form of `tools=` and `output=` into records."""

import functools
import inspect
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._connection.deadline import Deadline
from .._errors import CapabilityError, RequestError
from .._json import copy_json
from .._plugins.manager import Plugins
from .._records.handlers import name_of
from .._records.media_sources import quoted
from .._records.schema_check import check_value
from .._records.tool_sets import SetNeedingApproval, ToolSet
from .._records.tools import Function, HostedTool, TypeSchema, needs_approval


def resolve_tools(
    tools: Iterable[object], dialect: str, plugins: Plugins, timeout: float
) -> tuple[Function | HostedTool, ...]:
    resolved: list[Function | HostedTool] = []
    for tool in tools:
        if not isinstance(tool, ToolSet):
            resolved.append(_resolve(tool, dialect, plugins))
            continue
        plugins.tool_sets.add(tool)
        members: Sequence[Any] = resolve_tools(
            tool.tools(Deadline(timeout)), dialect, plugins, timeout
        )
        resolved += (
            map(needs_approval, members) if isinstance(tool, SetNeedingApproval) else members
        )
    return tuple(resolved)


def may_block_loop(tools: Iterable[object]) -> bool:
    """Whether this is an event loop's thread, and resolving the tools may wait for a server."""
    asyncio = sys.modules.get("asyncio")
    is_on_loop = bool(asyncio and asyncio._get_running_loop())
    return is_on_loop and any(isinstance(tool, ToolSet) for tool in tools)


def check_tools(
    tools: Sequence[Function | HostedTool], choice: str | Sequence[str] | None, dialect: str
) -> None:
    functions: set[str] = set()
    hosted: list[object] = []
    for tool in tools:
        if isinstance(tool, Function):
            repeated = tool.name in functions
            functions.add(tool.name)
        elif dialect not in tool.declarations:
            raise CapabilityError(f"The {dialect} dialect has no hosted tool {quoted(tool.name)}")
        else:  # A raw declaration has no name of its own: two MCP servers are two tools.
            identity = tool.name or tool.declarations[dialect]
            repeated = identity in hosted
            hosted.append(identity)
        if repeated:
            raise RequestError(
                f"Two tools are named {quoted(tool.name)}" if tool.name else "A tool is given twice"
            )
    if choice == "required" and not tools:
        raise RequestError("tool_choice='required' needs at least one tool")
    for name in () if choice is None or isinstance(choice, str) else choice:
        if name not in functions:
            raise RequestError(
                f"tool_choice names {quoted(name)}, which is not a function in tools="
            )


def resolve_output(
    output: object, plugins: Plugins, *, check_dict: bool = False
) -> TypeSchema | None:
    if output is None or isinstance(output, TypeSchema):
        return output
    if isinstance(output, Mapping):
        schema = copy_json(output, "The output schema")

        def load(value: object) -> object:
            check_value(value, schema)
            return value

        return TypeSchema(schema, load) if check_dict else TypeSchema(schema)
    if inspect.isroutine(output) or isinstance(output, functools.partial):
        raise RequestError("output takes a type or a schema, not a function")
    return _schema_for(output, plugins)


def _resolve(tool: Any, dialect: str, plugins: Plugins) -> Function | HostedTool:
    if isinstance(tool, (Function, HostedTool)):
        return tool
    if isinstance(tool, str):
        if tool not in plugins.hosted_tools:
            raise RequestError(
                f"No plugin knows a hosted tool {quoted(tool)}: pass its declaration as a dict. "
                f"The known ones are: {', '.join(sorted(plugins.hosted_tools))}"
            )
        return plugins.hosted_tools[tool]
    if isinstance(tool, type) or hasattr(tool, "__origin__"):
        raise RequestError(f"The class {name_of(tool)} cannot be a tool: pass a function")
    if callable(tool):
        schema = _schema_for(tool, plugins)
        return Function(
            name=name_of(tool), description=schema.description, parameters=schema, handler=tool
        )
    if not isinstance(tool, Mapping):
        raise RequestError(f"A tool cannot be a {type(tool).__name__}")
    if plugins.declares_function(tool):
        raise RequestError("Declare a function as Function(name, description, parameters)")
    return HostedTool("", {dialect: copy_json(tool, "A tool's declaration")})


def _schema_for(annotation: object, plugins: Plugins) -> TypeSchema:
    schema = plugins.describe(annotation)
    if schema is None:
        raise RequestError(f"No plugin can describe {name_of(annotation)!r} as a JSON Schema")
    return schema
