"""Records as JSON text, and back."""

from dataclasses import replace
from functools import cache
from typing import Any, overload

from .._errors import InteractionsError, RequestError, StoreError
from .._exchange.validation import with_output
from .._json import MAX_SAVED_DEPTH, decode_json, encode_json
from .._plugins.manager import Plugins
from .._prepare.toolset import resolve_output
from .._records.continuation import Continuation
from .._records.reply import Reply, T
from .._records.usage import Usage
from .client import Client

RESULT_SCHEMA_VERSION = 1


def dumps(record: Reply[Any] | Continuation | Usage) -> str:
    """Return a record as JSON text, with its type and the version of the format.

    Args:
        record: A reply, a continuation or a usage. `loads` restores it.

    Raises:
        RequestError: The record has another type.
        StoreError: The record holds a value that JSON cannot represent.
    """
    from .._records.saved import SAVED_TYPES  # marshmallow is slow to import.

    for tag, (kind, schema) in SAVED_TYPES.items():
        if isinstance(record, kind):
            saved = {"type": tag, "version": RESULT_SCHEMA_VERSION, "data": schema.dump(record)}
            try:
                return encode_json(saved).decode()
            except (TypeError, ValueError) as error:
                raise StoreError(f"The {tag} holds a value that is not JSON: {error}") from None
    raise RequestError(f"dumps takes a Reply, Continuation or Usage, not {type(record).__name__}")


@overload
def loads(text: str | bytes, *, output: type[T], client: Client | None = None) -> Reply[T]: ...
@overload
def loads(text: str | bytes, *, output: object = None, client: Client | None = None) -> Any: ...
def loads(text: str | bytes, *, output: object = None, client: Client | None = None) -> Any:
    """Return what `dumps` saved.

    Args:
        text: What `dumps` returned.
        output: Gives a reply's `parsed` its type again.
        client: Its plugins describe `output`. The default is the installed plugins.

    Raises:
        StoreError: The text is damaged, or of an unknown version.
        OutputError: The saved output does not fit `output`.
        RequestError: No plugin can describe `output`, or the record is not a reply.
    """
    from .._records.saved import SAVED_TYPES

    if not isinstance(text, str | bytes):
        raise StoreError(f"loads takes the text that dumps gave, not {type(text).__name__}")
    try:
        saved = decode_json(text, MAX_SAVED_DEPTH)
    except InteractionsError as error:
        raise StoreError(f"The saved text is damaged. {error}") from None
    if not isinstance(saved, dict) or not {"type", "version", "data"} <= saved.keys():
        raise StoreError("The saved text is not from dumps: it lacks a type, a version or data")
    if type(saved["version"]) is not int or saved["version"] != RESULT_SCHEMA_VERSION:
        raise StoreError(
            f"The saved text has version {saved['version']!r:.40}, and this release reads "
            f"version {RESULT_SCHEMA_VERSION}"
        )
    if not isinstance(saved["type"], str) or saved["type"] not in SAVED_TYPES:
        raise StoreError(f"The saved text has the unknown type {saved['type']!r:.40}")
    record = SAVED_TYPES[saved["type"]][1].restore(saved["data"])
    if isinstance(record, Continuation):
        record = _mended(record, saved["data"]["steps"])
    elif isinstance(record, Reply):
        steps = saved["data"]["continuation"]["steps"]
        record = replace(record, continuation=_mended(record.continuation, steps))
    if output is None:
        return record
    if not isinstance(record, Reply):
        raise RequestError(f"output= applies to a saved reply, and this is a {saved['type']}")
    schema = resolve_output(output, client._plugins if client else _installed_plugins())
    if schema is None or record.output_json is None:
        return record
    return with_output(record, record.output_json, schema)


def _mended(continuation: Continuation, steps: list[dict[str, Any]]) -> Continuation:
    """Apply today's replay rules to a history that may have been saved before they were known."""
    try:
        dialect = _installed_plugins().dialect(continuation.dialect)
    # The dialect was added to one client only, or an installed plugin fails to load.
    except InteractionsError:
        return continuation
    mended = dialect.mend(steps)
    if mended == steps:
        return continuation
    return replace(continuation, outlines=tuple(map(encode_json, mended)))


@cache
def _installed_plugins() -> Plugins:
    return Plugins()
