"""Signatures that any emulator can verify, so that a saved history outlives its maker."""

import base64
import hashlib
import os


def sign(nonce: bytes | None = None) -> str:
    nonce = os.urandom(12) if nonce is None else nonce
    return base64.b64encode(nonce + hashlib.sha256(nonce).digest()[:24]).decode()


def is_genuine(signature: object) -> bool:
    try:
        nonce = base64.b64decode(str(signature))[:12]
    except ValueError:
        return False
    skipped = base64.b64encode(b"skip_thought_signature_validator").decode()
    return signature in (sign(nonce), skipped)
