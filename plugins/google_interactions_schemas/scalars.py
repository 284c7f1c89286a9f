"""The types that JSON writes as one scalar."""

import datetime
import decimal
import ipaddress
import pathlib
import types
import typing
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import marshmallow

from .fields import (
    ANYTHING,
    BOOLEAN,
    INTEGER,
    NULL,
    NUMBER,
    STRING,
    Converted,
    StrictField,
    WithKeywords,
)
from .unions import one_of


def _text(parse: Callable[[str], object], format: str | None = None) -> StrictField:
    return WithKeywords(Converted(STRING, parse), format=format)


SCALAR_TYPES: dict[object, StrictField] = {
    Any: ANYTHING,
    object: ANYTHING,
    None: NULL,
    types.NoneType: NULL,
    str: STRING,
    typing.LiteralString: STRING,
    bool: BOOLEAN,
    int: INTEGER,
    float: Converted(NUMBER, float),
    decimal.Decimal: Converted(one_of([NUMBER, STRING]), marshmallow.fields.Decimal().deserialize),
    datetime.datetime: _text(datetime.datetime.fromisoformat, "date-time"),
    datetime.date: _text(datetime.date.fromisoformat, "date"),
    datetime.time: _text(datetime.time.fromisoformat, "time"),
    datetime.timedelta: WithKeywords(
        Converted(NUMBER, partial(datetime.timedelta, 0)), title="seconds"
    ),
    uuid.UUID: _text(uuid.UUID, "uuid"),
    ipaddress.IPv4Address: _text(ipaddress.IPv4Address, "ipv4"),
    ipaddress.IPv6Address: _text(ipaddress.IPv6Address, "ipv6"),
    pathlib.Path: _text(pathlib.Path),
}
