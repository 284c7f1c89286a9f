"""The options that only a run or a chat takes."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, Literal, TypeAlias, TypedDict

from .._errors import RequestError
from .._prepare.options import Options, PlainOptions, check_options
from .._records.calls import ToolCall
from .._records.reply import T

Approver: TypeAlias = Callable[[ToolCall], bool | Literal["pause"]]


class _LoopOptions(TypedDict, total=False):
    max_rounds: int | None
    """The most requests that one call sends. The default is 10."""
    parallel: bool | None
    """Whether the calls of one round run on several threads."""
    approve: Approver | None
    """Gets each call before any call of its round runs, and returns True, False or "pause"."""


class TurnOptions(PlainOptions, _LoopOptions, total=False):
    """The options of a run except `output`, so that `parsed` keeps the chat's own type."""


class RunOptions(Options[T], _LoopOptions, Generic[T], total=False):
    """The options of a call, and `max_rounds`, `parallel` and `approve`."""


def check_run_options(options: Mapping[str, Any]) -> dict[str, Any]:
    loop = {name: options[name] for name in _LoopOptions.__optional_keys__ & options.keys()}
    checked = check_options({name: value for name, value in options.items() if name not in loop})
    checked |= {name: value for name, value in loop.items() if value is not None}
    rounds = checked.get("max_rounds", 1)
    if type(rounds) is not int or rounds < 1:
        raise RequestError("max_rounds must be a whole number, at least 1")
    if not isinstance(checked.get("parallel", False), bool):
        raise RequestError("parallel must be True or False")
    if not callable(checked.get("approve", print)):
        raise RequestError("approve must be a function that takes a ToolCall")
    return checked
