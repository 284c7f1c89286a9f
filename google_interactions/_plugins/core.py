"""Registers the Interactions dialect through the same hook as any other."""

from .._dialects.base import Dialect
from .._dialects.interactions.dialect import Interactions
from .hooks import hookimpl


@hookimpl
def dialects() -> list[Dialect]:
    return [Interactions()]
