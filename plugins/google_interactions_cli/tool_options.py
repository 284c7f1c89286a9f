"""`--functions` and `--mcp`: the tools that `ask` and `chat` run on this machine."""

import dataclasses
import functools
import importlib.util
import inspect
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from google_interactions import Function, Tool, ToolSet

from .approval import Approver
from .model_choice import ModelChoice


def tool_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the tools to a command's `choice`, and give it an `approver` if there are any."""

    @click.option(
        "--functions",
        metavar="FILE",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        multiple=True,
        help="A Python file whose public functions the model may call. Repeatable.",
    )
    @click.option(
        "--mcp",
        metavar="URL_OR_COMMAND",
        multiple=True,
        help="An MCP server whose tools the model may call. Repeatable.",
    )
    @click.option("--yes", "-y", is_flag=True, help="Run every call without asking.")
    @functools.wraps(command)
    def with_tools(
        choice: ModelChoice,
        functions: tuple[Path, ...],
        mcp: tuple[str, ...],
        yes: bool,
        **rest: Any,
    ) -> None:
        tools = [tool for path in functions for tool in _tools_in(path)]
        tools += map(_server, mcp)
        if not tools:
            return command(choice, approver=None, **rest)
        for tool in tools:
            if isinstance(tool, ToolSet):
                click.get_current_context().call_on_close(tool.close)
        options = dict(choice.settings["options"])
        options["tools"] = [*options.get("tools", ()), *tools]
        choice = dataclasses.replace(choice, settings={**choice.settings, "options": options})
        return command(choice, approver=Approver(approves_all=yes), **rest)

    return with_tools


def _tools_in(path: Path) -> list[Tool]:
    """Run a file, and return what its `__all__` names or else the public tools that it defines."""
    name = f"google_interactions_functions_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise click.BadParameter(f"{path} is not a .py file", param_hint="--functions")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))  # It may import the files beside it.
    try:
        spec.loader.exec_module(module)
        listed = [getattr(module, each) for each in getattr(module, "__all__", ())]
    except Exception as error:
        raise click.BadParameter(
            f"{path} failed to load: {type(error).__name__}: {error}", param_hint="--functions"
        ) from None
    public = [value for key, value in vars(module).items() if not key.startswith("_")]
    tools = listed if hasattr(module, "__all__") else [x for x in public if _is_tool(x, name)]
    if not tools:
        raise click.BadParameter(f"{path} defines no public function", param_hint="--functions")
    return tools


def _is_tool(value: object, module: str) -> bool:
    """Whether a value is a tool. An imported function, such as `shutil.rmtree`, is not."""
    if isinstance(value, Function | ToolSet):
        return True
    is_function = callable(value) and inspect.isfunction(inspect.unwrap(value))
    return is_function and value.__module__ == module


def _server(text: str) -> ToolSet:
    from google_interactions_mcp import MCPServer

    if text.startswith(("http://", "https://")):
        return MCPServer(text)
    try:
        return MCPServer(shlex.split(text, posix=sys.platform != "win32"))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--mcp") from None
