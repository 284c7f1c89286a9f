"""A column of bytes that every database can index."""

from typing import Any

from django.db import models

from google_interactions_sql import INDEXED_BYTES


class ShortBinaryField(models.BinaryField):
    """A binary column. Bytes, unlike text, sort the same under every collation."""

    def db_type(self, connection: Any) -> str | None:
        if connection.vendor == "mysql":  # Its usual type for bytes cannot be indexed.
            return f"varbinary({INDEXED_BYTES})"
        return super().db_type(connection)
