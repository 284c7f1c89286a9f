"""Runs the shared statements on one store's connection and tables."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from .layout import hash_id


class Schema(NamedTuple):
    """What differs between stores. In a statement, `{heads}` stands for that field, and so on."""

    vendor: str
    """`sqlite`, `postgresql` or `mysql`."""
    placeholder: str
    """The driver's mark for a parameter, which replaces each `?`."""
    heads: str = "google_interactions_store_heads"
    entries: str = "google_interactions_store_turns"
    attachments: str = "google_interactions_store_attachments"
    uses: str = "google_interactions_store_uses"
    id: str = "id"
    """The column of `heads` that holds the id."""
    owner: str = "digest"
    """The column of `entries` that holds the digest of the conversation's id."""
    hex_digests: bool = False
    """Whether the digests of ids are stored in hex."""


class Session(ABC):
    """One connection, for the length of one operation. A store adapts its driver to this.

    Args:
        schema: The names of the store's tables, and its kind of database.
    """

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    @abstractmethod
    def execute(self, sql: str, parameters: Sequence[object]) -> Any:
        """Run `sql` with `parameters`, and return an object with `fetchall()` and `rowcount`."""

    @abstractmethod
    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        """Run `sql` once for each of the `rows` of parameters, of which there is at least one."""

    def select(self, statement: str, *parameters: object) -> list[Any]:
        """Run the query `statement` with `parameters`, and return its rows."""
        return list(self.execute(_render(statement, self.schema), parameters).fetchall())

    def change(self, statement: str, *parameters: object) -> int:
        """Run `statement` with `parameters`, and return the number of rows that it matched."""
        return int(self.execute(_render(statement, self.schema), parameters).rowcount)

    def change_many(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        """Run `statement` once for each of the `rows` of parameters."""
        if rows:
            self.execute_many(_render(statement, self.schema), rows)

    def insert_if_absent(self, into: str, *parameters: object) -> bool:
        """Run `INSERT INTO` with the text `into` and `parameters`. False if the key is taken."""
        if self.schema.vendor == "mysql":
            return bool(self.change(f"INSERT IGNORE INTO {into}", *parameters))
        return bool(self.change(f"INSERT INTO {into} ON CONFLICT DO NOTHING", *parameters))

    def digest(self, id: str) -> bytes | str:
        """Return the key of the rows of the conversation `id`."""
        return hash_id(id).hex() if self.schema.hex_digests else hash_id(id)


@lru_cache(maxsize=256)
def _render(statement: str, schema: Schema) -> str:
    return statement.format(**schema._asdict()).replace("?", schema.placeholder)
