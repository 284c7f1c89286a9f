"""The saved form of the records, as marshmallow schemas. Imported on first use."""

import base64
from typing import Any, ClassVar, get_args

from marshmallow import Schema, ValidationError, fields, post_dump, post_load, validate

from .._errors import InteractionsError, StoreError
from .._json import Encoded, decode_json, encode_json
from .calls import ToolCall
from .charge import Charge
from .citations import Citation
from .continuation import Continuation
from .media import MEDIA_KINDS, Media
from .reply import Reply, Status
from .tools import HostedUse
from .usage import Usage


class Exact(fields.Field[Any]):
    """A JSON value of exactly one type: nothing is coerced, and True is not a number.

    A field that is not `required` was added after the first release.
    """

    def __init__(self, kind: type, *, nullable: bool = False, required: bool = True) -> None:
        super().__init__(required=required, allow_none=nullable)
        self.kind = kind

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        if type(value) is not self.kind or (type(value) is int and value < 0):
            raise ValidationError(f"Not a valid {self.kind.__name__}.")
        return value


class _Steps(fields.Field[Any]):
    """A list of JSON objects, in one pass. `encoded` ones are bytes when loaded."""

    def __init__(self, *, encoded: bool) -> None:
        super().__init__(required=True)
        self.encoded = encoded

    def _serialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        return [Encoded(b",".join(value))] if self.encoded else value

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(value, list) or not all(isinstance(step, dict) for step in value):
            raise ValidationError("Not a list of objects.")
        return tuple(map(encode_json, value)) if self.encoded else value


class _Base64(fields.Field[bytes | None]):
    def _serialize(self, value: bytes | None, *args: Any, **kwargs: Any) -> str | None:
        return None if value is None else base64.b64encode(value).decode()

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> bytes:
        try:
            return base64.b64decode(value, validate=True)
        except (TypeError, ValueError):
            raise ValidationError("Not base64.") from None


def many(schema: Any) -> fields.Nested:
    return fields.Nested(schema, many=True, required=True)


class RecordSchema(Schema):
    record: ClassVar[type]
    tuples: ClassVar[tuple[str, ...]] = ()

    def restore(self, data: Any) -> Any:
        try:
            return self.load(data)
        except (ValidationError, InteractionsError, RecursionError) as error:
            raise StoreError(f"The saved data is damaged: {error!s:.300}") from None

    @post_dump
    def _drop_unset(self, values: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        """Leave out the optional fields that are empty, so that the first release can read it."""
        return {
            name: value
            for name, value in values.items()
            if self.fields[name].required or value not in (None, {})
        }

    @post_load
    def _build(self, values: dict[str, Any], **kwargs: Any) -> Any:
        return self.record(**values | {name: tuple(values[name]) for name in self.tuples})


class CallSchema(RecordSchema):
    record = ToolCall
    id = Exact(str)
    name = Exact(str)
    arguments = Exact(dict)
    prefix = Exact(str)


class CitationSchema(RecordSchema):
    record = Citation
    url = Exact(str, nullable=True)
    title = Exact(str, nullable=True)
    start = Exact(int)
    end = Exact(int)
    page = fields.Integer(strict=True, allow_none=True)
    passage = Exact(str, nullable=True, required=False)
    metadata = Exact(dict, required=False)
    details = Exact(dict, required=False)
    media_index = Exact(int, nullable=True, required=False)


class HostedSchema(RecordSchema):
    record = HostedUse
    tool = Exact(str)
    arguments = Exact(dict)
    result = fields.Raw(required=True, allow_none=True)
    is_error = Exact(bool)
    server = Exact(str, nullable=True, required=False)
    name = Exact(str, nullable=True, required=False)


class MediaSchema(RecordSchema):
    record = Media
    kind = fields.String(required=True, validate=validate.OneOf(MEDIA_KINDS))
    mime_type = Exact(str, nullable=True)
    data = _Base64(required=True, allow_none=True)
    uri = Exact(str, nullable=True)
    # `Media` checks these itself. They are saved only when they are set.
    resolution = fields.Raw()
    start_offset = fields.Raw()
    end_offset = fields.Raw()
    fps = fields.Raw()
    sample_rate = fields.Raw()
    channels = fields.Raw()


class UsageSchema(RecordSchema):
    record = Usage
    tuples = ("parts",)
    input_tokens = Exact(int)
    output_tokens = Exact(int)
    thought_tokens = Exact(int, nullable=True)
    tool_use_tokens = Exact(int, nullable=True)
    cached_tokens = Exact(int, nullable=True)
    raw = Exact(dict)
    parts = many(lambda: UsageSchema(many=True))  # marshmallow 4.0 overlooks the field's `many`.


class ChargeSchema(RecordSchema):
    record = Charge
    model = Exact(str)
    usage = fields.Nested(UsageSchema, required=True, allow_none=True)
    service_tier = Exact(str, nullable=True)
    hosted = many(HostedSchema)


class ContinuationSchema(RecordSchema):
    record = Continuation
    tuples = ("pending", "held")
    dialect = Exact(str)
    system_instruction = Exact(str, nullable=True)
    steps = _Steps(encoded=True)
    pending = many(CallSchema)
    held = fields.List(Exact(str), required=True)

    @post_load
    def _build(self, values: dict[str, Any], **kwargs: Any) -> Any:
        values["outlines"] = values.pop("steps")
        return super()._build(values)


class ReplySchema(RecordSchema):
    status = fields.String(required=True, validate=validate.OneOf(get_args(Status)))
    text = Exact(str)
    thoughts = fields.List(Exact(str), required=True)
    tool_calls = many(CallSchema)
    hosted = many(HostedSchema)
    citations = many(CitationSchema)
    media = many(MediaSchema)
    model = Exact(str)
    usage = fields.Nested(UsageSchema, required=True, allow_none=True)
    steps = _Steps(encoded=False)
    continuation = fields.Nested(ContinuationSchema, required=True)
    service_tier = Exact(str, nullable=True)
    output_json = Exact(str, nullable=True)
    charges = fields.Method("_dump_charges", "_load_charges")

    def _dump_charges(self, reply: Reply[Any]) -> Any:
        """Save the charges only if the reply's own model, tier and usage would misprice them."""
        kinds = {
            (each.model, each.service_tier, bool(each.usage and each.usage.total_tokens))
            for each in reply.charges
        }
        return ChargeSchema(many=True).dump(reply.charges) if len(kinds) > 1 else None

    def _load_charges(self, value: Any) -> tuple[Charge, ...]:
        return tuple(ChargeSchema(many=True).load(value))

    @post_load
    def _build(self, values: dict[str, Any], **kwargs: Any) -> Reply[Any]:
        output, values["_charges"] = values["output_json"], values.pop("charges", ())
        return Reply(**values, _parsed=None if output is None else decode_json(output))


# Only these types can be loaded, so a tag in saved text never causes an import.
SAVED_TYPES: dict[str, tuple[type, RecordSchema]] = {
    "reply": (Reply, ReplySchema()),
    "continuation": (Continuation, ContinuationSchema()),
    "usage": (Usage, UsageSchema()),
}
