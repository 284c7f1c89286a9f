"""Finds the options that a dialect would silently ignore."""

from collections.abc import Iterator

from .._dialects.base import Dialect
from .._errors import CapabilityError
from .._records.request import Request


def refuse_ignored_options(request: Request, dialect: Dialect, base_url: str) -> None:
    def encoded(each: Request) -> object:
        wire = dialect.encode(each, base_url)
        return wire.url, wire.body, wire.headers

    variants = list(_without_each_option(request))
    whole = encoded(request) if variants else None
    for name, without in variants:
        if encoded(without) == whole:
            raise CapabilityError(f"The {dialect.name} dialect ignores the option {name}")


def _without_each_option(request: Request) -> Iterator[tuple[str, Request]]:
    for name in request.settings:
        rest = {key: value for key, value in request.settings.items() if key != name}
        yield name, request.replace(settings=rest)
    unset: dict[str, object] = {
        "system_instruction": None,
        "tools": (),
        "output": None,
        "extra": {},
    }
    if request.tool_choice != "auto":  # Leaving the default out drops nothing.
        unset["tool_choice"] = None
    for name, value in unset.items():
        if getattr(request, name):
            yield name, request.replace(**{name: value})
