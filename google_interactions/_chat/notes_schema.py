"""The saved form of a turn's notes. Imported on first use."""

from marshmallow import fields

from .._records import saved
from .turns import Notes


class NotesSchema(saved.RecordSchema):
    record = Notes
    tuples = ("pending", "held", "citations", "hosted")
    dialect = saved.Exact(str)
    system_instruction = saved.Exact(str, nullable=True)
    pending = saved.many(saved.CallSchema)
    held = fields.List(saved.Exact(str), required=True)
    usage = fields.Nested(saved.UsageSchema, required=True, allow_none=True)
    citations = saved.many(saved.CitationSchema)
    hosted = saved.many(saved.HostedSchema)
