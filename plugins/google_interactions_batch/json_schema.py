"""Structured output that `jsonschema` checks. The service ignores some of a schema's keywords."""

from collections.abc import Mapping
from typing import Any

from google_interactions import ProtocolError, RequestError, TypeSchema, import_extra
from google_interactions.dialect_kit import decode_json, encode_json

_LONGEST_MESSAGE = 300  # jsonschema quotes the whole value that it refuses.


def json_schema_output(schema: Mapping[str, Any]) -> TypeSchema:
    """Return an `output=` that validates each answer against a JSON Schema.

    Args:
        schema: The schema. Every `$ref` must point inside it, since nothing is fetched.

    Raises:
        RequestError: The schema is invalid.
    """
    jsonschema = import_extra("jsonschema", "batch")
    import referencing.exceptions
    import referencing.jsonschema

    if not isinstance(schema, Mapping):
        raise RequestError(f"A JSON Schema must be an object, not {type(schema).__name__}")
    try:
        schema = decode_json(encode_json(schema))
        if not isinstance(schema.get("$schema", ""), str):
            raise ValueError("$schema must be a string")
        draft = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        draft.check_schema(schema)
        rules = referencing.jsonschema.specification_with(draft.ID_OF(draft.META_SCHEMA))
        root = rules.create_resource(schema)
        _follow_references(root, referencing.Registry().resolver_with_root(root))
    except jsonschema.SchemaError as error:
        raise RequestError(f"The JSON Schema is invalid {_describe(error)}") from None
    except referencing.exceptions.Unresolvable as error:
        raise RequestError(
            f"The JSON Schema refers to {error.ref!r}, which is not inside it"
        ) from None
    except (TypeError, ValueError, RecursionError, ProtocolError) as error:
        raise RequestError(f"The JSON Schema is invalid: {error}") from None
    validator = draft(schema, registry=referencing.Registry())

    def load(value: Any) -> Any:
        try:
            mismatch = jsonschema.exceptions.best_match(validator.iter_errors(value))
        # The reference was under an unknown keyword, which the earlier check does not visit.
        except referencing.exceptions.Unresolvable as error:
            raise ValueError(f"{error.ref!r} is not inside the schema") from None
        if mismatch is not None:
            raise ValueError(_describe(mismatch))
        return value

    return TypeSchema(schema, load)


def _follow_references(resource: Any, resolver: Any) -> None:
    if isinstance(resource.contents, dict):
        for keyword in resource.contents.keys() & {"$ref", "$dynamicRef"}:
            resolver.lookup(str(resource.contents[keyword]))
    for child in resource.subresources():
        _follow_references(child, resolver.in_subresource(child))


def _describe(error: Any) -> str:
    message: str = error.message
    if len(message) > _LONGEST_MESSAGE:
        message = f"{message[: _LONGEST_MESSAGE // 2]} ... {message[-_LONGEST_MESSAGE // 2 :]}"
    return f"at {error.json_path}: {message}"
