"""A dataclass field that is computed on first read."""

from collections.abc import Callable
from dataclasses import MISSING
from typing import Any, Generic, TypeVar

Given = TypeVar("Given")
Read = TypeVar("Read")


class LazyField(Generic[Given, Read]):
    """Keeps what it is given in `vars(record)`, and replaces that with `resolve(given)` when read.

    `resolve` must also accept its own result. Records use this to put off copying a large file.
    """

    def __init__(self, resolve: Callable[[Given], Read], default: Any = MISSING) -> None:
        self._resolve, self._default = resolve, default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, record: object, owner: type) -> Read:
        if record is None:  # `dataclass` is asking for the default.
            return self._default  # type: ignore[no-any-return]
        values = vars(record)
        value = values[self._name] = self._resolve(values[self._name])
        return value

    def __set__(self, record: object, given: Given) -> None:
        vars(record)[self._name] = given
