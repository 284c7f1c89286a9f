"""The algorithm that the `sqlite`, `sqlalchemy` and `django` stores share.

Each of those supplies connections, transactions and tables. docs/store-internals.rst describes
the tables.
"""

from .layout import INDEXED_BYTES, VERSION, check_version
from .session import Schema, Session
from .store import SQLStore

__all__ = ["INDEXED_BYTES", "VERSION", "SQLStore", "Schema", "Session", "check_version"]
