"""Ids for the calls that Google gives none, and whose results it matches by their order.

The mark is in the id itself, so it survives saving. Such an id never goes on the wire.
"""

import os

LOCAL_PREFIX = "local-call-"


def new_local_id() -> str:
    return LOCAL_PREFIX + os.urandom(12).hex()
