"""pydantic's types, through pydantic's own methods."""

import json
from collections.abc import Callable
from typing import Any, get_origin

import pydantic
from marshmallow import ValidationError

from .documents import Document
from .fields import Json, StrictField
from .members import unsupported


def field_for(annotation: Any) -> StrictField:
    try:
        if get_origin(annotation) is None and hasattr(annotation, "model_json_schema"):
            document = annotation.model_json_schema()
            core = annotation.__pydantic_core_schema__
            return _PydanticField(document, core, annotation.model_validate_json)
        adapter = pydantic.TypeAdapter(annotation)
        return _PydanticField(adapter.json_schema(), adapter.core_schema, adapter.validate_json)
    except Exception as error:
        name = getattr(annotation, "__name__", "a type")
        raise unsupported(name, f"pydantic says: {error}") from error


class _PydanticField(Document):
    """pydantic's strict mode loads a value in one pass, and does not read "1" as 1.

    That mode also refuses 2.0 for an integer, and every date that follows a `before` or `wrap`
    validator, and it accepts `true` for `Literal[1]`. For those cases, the outline checks the JSON
    types and the default mode loads.
    """

    def __init__(
        self, document: Json, core_schema: object, validate: Callable[..., object]
    ) -> None:
        super().__init__(document, validate)
        self._validate_json = validate
        steps = repr(core_schema)
        has_early_validator = "'function-before'" in steps or "'function-wrap'" in steps
        self._can_be_strict = self.has_only_text_choices and not has_early_validator

    def load(self, value: Any) -> Any:
        text = json.dumps(value)
        if self._can_be_strict:
            try:
                return self._validate_json(text, strict=True)
            except pydantic.ValidationError as error:
                if all(
                    each["type"] in ("value_error", "assertion_error") for each in error.errors()
                ):
                    raise _with_paths(error) from None  # The caller's own validators refused it.
        self.inner.load(value)
        try:
            return self._validate_json(text)
        except pydantic.ValidationError as error:
            raise _with_paths(error) from None


def _with_paths(error: pydantic.ValidationError) -> ValidationError:
    problems: list[Any] = []
    for each in error.errors():
        problem: Any = each["msg"]
        for step in reversed(each["loc"]):
            problem = {step: problem}
        problems.append(problem)
    return ValidationError(problems)
