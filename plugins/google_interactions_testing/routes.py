"""The emulator's routes: the addresses that are answered by a function and not by the script."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias
from urllib.parse import unquote, urlsplit

from .script import Fail, HangUp, Raw, Received

RouteAnswer: TypeAlias = Mapping[str, Any] | Raw | Fail | HangUp | None
"""A mapping is sent as JSON. None passes the request on to the routes that were added earlier."""
Handler: TypeAlias = Callable[..., RouteAnswer]


@dataclass(frozen=True, kw_only=True)
class Route:
    method: str
    pattern: str
    handler: Handler
    needs_credential: bool
    takes_faults: bool

    def match(self, request: Received) -> dict[str, str] | None:
        """Return the pattern's named groups, or None if the request is for another route."""
        found = re.search(f"(?:{self.pattern})$", urlsplit(request.path).path)
        if found is None or request.method != self.method:
            return None
        return {name: unquote(value) for name, value in found.groupdict("").items()}
