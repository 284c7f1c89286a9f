"""The Lua scripts, each of which Redis runs as a whole. docs/store-internals.rst has the keys.

Redis does not undo a script that fails, so each one reads the keys that it changes before it writes
to any. Every other client waits while a script runs, so no attachment's data passes through one.
"""

from .conversations import DELETE, READ, WRITE
from .listing import ADD_TO_INDEX, IDS, OLD_LAST_ENTRIES, PAGE, UNINDEXED

__all__ = [
    "ADD_TO_INDEX",
    "DELETE",
    "IDS",
    "OLD_LAST_ENTRIES",
    "PAGE",
    "READ",
    "UNINDEXED",
    "WRITE",
]
