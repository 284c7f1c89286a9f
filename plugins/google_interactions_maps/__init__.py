"""Google Maps, as the hosted tool `google_maps`."""

from dataclasses import replace
from typing import Any

from google_interactions import HostedTool, HostedUse, RequestError, hookimpl
from google_interactions.dialect_kit import expect, optional

__all__ = ["google_maps"]

_NAME = "google_maps"


def google_maps(*, latitude: float | None = None, longitude: float | None = None) -> HostedTool:
    """Return the Maps tool, for `tools=`.

    Args:
        latitude: The user's position, in degrees north. Give both coordinates or neither.
        longitude: The user's position, in degrees east.

    Returns:
        The tool. With a position, it works only in the Interactions dialect.

    Raises:
        RequestError: A coordinate is missing or out of range.
    """
    if latitude is None and longitude is None:
        return HostedTool(
            name=_NAME,
            declarations={
                "google_interactions": {"type": _NAME},
                "google_genai": {"googleMaps": {}},
            },
            readers={"google_interactions": _read_interactions, "google_genai": _read_genai},
        )
    for name, value, limit in (("latitude", latitude, 90), ("longitude", longitude, 180)):
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= limit:
            raise RequestError(f"{name} must be a number from -{limit} to {limit}, not {value!r}")
    declaration = {"type": _NAME, "latitude": latitude, "longitude": longitude}
    return HostedTool(
        name=_NAME,
        declarations={"google_interactions": declaration},
        readers={"google_interactions": _read_interactions},
    )


@hookimpl
def hosted_tools() -> list[HostedTool]:
    return [google_maps()]


def _read_interactions(use: HostedUse) -> HostedUse | None:
    if use.tool != _NAME:
        return None
    return _tidied(use, [] if use.result is None else expect(use.result, list, "A Maps result"))


def _read_genai(use: HostedUse) -> HostedUse | None:
    if use.tool != "GOOGLE_MAPS":
        return None
    return _tidied(use, [use.result] if use.result else [])


def _tidied(use: HostedUse, results: list[Any]) -> HostedUse:
    queries = optional(use.arguments, "queries", list) or []
    for query in queries:
        expect(query, str, "A Maps query")
    checked = [expect(found, dict, "An item of a Maps result") for found in results]
    return replace(
        use,
        tool=_NAME,
        arguments=use.arguments | {"queries": queries},
        result=[found | {"places": optional(found, "places", list) or []} for found in checked],
    )
