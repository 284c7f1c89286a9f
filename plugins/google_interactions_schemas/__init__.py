"""Output types and functions' parameters as JSON Schema, with loaders that check values.

This package holds three plugins: `schemas` for Python's own annotations, `pydantic` and
`marshmallow`. Each imports its machinery on first use, so a client that has neither tools nor
typed output never pays for it.
"""

from typing import Any

from google_interactions import TypeSchema

from . import annotations_plugin, marshmallow_plugin, pydantic_plugin

__all__ = ["schema_for"]


def schema_for(annotation: Any) -> TypeSchema:
    """Describe a type, or a callable's parameters, without a client.

    Args:
        annotation: What `output=` takes, or a callable. Other plugins' types are not known here.

    Returns:
        The JSON Schema, with a loader for the values that fit it.

    Raises:
        RequestError: The type cannot be described. The message names the field.
    """
    return _library_schema(annotation) or annotations_plugin.schema_for(annotation, _library_schema)


def _library_schema(annotation: Any, without: object = None) -> TypeSchema | None:
    return pydantic_plugin.schema_for(annotation) or marshmallow_plugin.schema_for(annotation)
