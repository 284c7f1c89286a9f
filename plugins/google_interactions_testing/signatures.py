"""Signatures that any emulator can verify, so that a saved history works with a later one."""

import base64
import hashlib
import os

_PLACEHOLDERS = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")


def sign(nonce: bytes | None = None) -> str:
    nonce = os.urandom(12) if nonce is None else nonce
    return base64.b64encode(nonce + hashlib.sha256(nonce).digest()[:24]).decode()


def is_genuine(signature: object) -> bool:
    """Whether an emulator made this signature, or it is a placeholder that Google documents."""
    if any(signature in (each, base64.b64encode(each.encode()).decode()) for each in _PLACEHOLDERS):
        return True
    try:
        nonce = base64.b64decode(str(signature))[:12]
    except ValueError:
        return False
    return signature == sign(nonce)
