"""A call to a function, and its result."""

import dataclasses
import json
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from .._errors import RequestError
from .json_values import JSONConverter, is_lazy_text, map_json
from .media import Media
from .text import Text, as_content


@dataclass(frozen=True)
class ToolCall:
    """The model's request to call a function."""

    id: str
    name: str
    arguments: dict[str, Any]
    prefix: str = field(default="", repr=False)
    """The namespace that the model put before the name, if any. The result repeats it."""


@dataclass(frozen=True)
class ToolResult:
    """The result of a `ToolCall`, to send to the model.

    If `content` is a string, `Text`, `Media` or a list that holds one of the last two, it is sent
    as it is. Any other value is sent as JSON text or, with `native=True`, as a JSON object. A value
    that has no natural JSON form, such as a database model's instance, raises `RequestError`.
    """

    call_id: str
    """The `id` of the call that this result answers."""
    content: Any
    _: KW_ONLY
    name: str | None = None
    """The function's name. By default, it is taken from the call."""
    is_error: bool = False
    """Whether to tell the model that the call failed."""
    native: bool = False
    value: tuple[Text | Media, ...] | dict[str, Any] = field(init=False, repr=False, compare=False)
    """`content` as it is sent: the parts, or the object if it is native."""
    _is_json: bool = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.call_id, str) or not self.call_id:
            raise RequestError(f"A ToolResult needs its call's id, not {self.call_id!r}")
        try:
            if not isinstance(self.is_error, bool):
                raise TypeError("is_error must be True or False")
            value, is_json = self._as_sent()
        except (TypeError, ValueError, RecursionError) as error:
            tool = f" to tool {self.name!r}" if self.name else ""
            raise RequestError(
                f"The result of call {self.call_id!r}{tool} cannot be sent: {error}"
            ) from None
        vars(self).update(value=value, _is_json=is_json)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the result's JSON, since the value that the tool returned may not be picklable."""
        return vars(self) | ({"content": self._json()} if self._is_json else {})

    def named(self, name: str) -> "ToolResult":
        """Return a copy with this `name`. `content`, which may have changed, is not read again."""
        twin = object.__new__(ToolResult)
        vars(twin).update(vars(self), name=name)
        return twin

    def map_text(self, change: Callable[[str], str]) -> "ToolResult":
        """Return a copy with `change` applied to its text or, in JSON, to each key and value."""
        content: object
        if self._is_json:
            if (content := map_json(before := self._json(), change)) == before:
                return self
        else:
            content = [x.map_text(change) if isinstance(x, Text) else x for x in self.value]
        return dataclasses.replace(self, content=content)

    def _as_sent(self) -> tuple[object, bool]:
        content = str(self.content) if is_lazy_text(self.content) else self.content
        if type(content) is str and not content.isascii():  # A file's name may hold a surrogate.
            content = content.encode(errors="backslashreplace").decode()
        if _is_parts(content) and not self.native:
            given = content if isinstance(content, list | tuple) else [content]
            return tuple(map(as_content, given)), False
        converter = JSONConverter()
        plain = converter.convert(content)
        if converter.used_an_iterator:  # `dataclasses.replace` would find it exhausted.
            vars(self).update(content=plain)
        # A lone surrogate, as in a file's name, becomes its JSON escape.
        text = json.dumps(plain, ensure_ascii=False).encode(errors="backslashreplace").decode()
        if self.native and not text.startswith("{"):
            raise TypeError("a native result must be a JSON object")
        return json.loads(text) if self.native else (Text(text),), True

    def _json(self) -> object:
        value: Any = self.value
        return value if self.native else json.loads(value[0].text)


def _is_parts(content: object) -> bool:
    if isinstance(content, list | tuple):
        return any(isinstance(item, Text | Media) for item in content)
    return isinstance(content, str | Text | Media)
