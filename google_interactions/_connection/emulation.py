"""Keeps a client that was built before a test's emulator away from the real service."""

import os
from collections.abc import Mapping
from urllib.parse import urlsplit

from .credential import Secret

_PLACEHOLDER = "emulator-key"


def emulator_url() -> str:
    """Return the address of the emulator that the environment names, or an empty string."""
    return os.environ.get("GOOGLE_INTERACTIONS_EMULATOR", "")


def redirect(url: str, headers: Mapping[str, str], emulator: str) -> tuple[str, dict[str, str]]:
    """Return the same request for the emulator, with a placeholder for each real credential."""
    scheme, netloc = urlsplit(emulator)[:2]
    secret = [name for name, value in headers.items() if isinstance(value, Secret)]
    placeholders = dict.fromkeys(secret or ["Authorization"], _PLACEHOLDER)
    return urlsplit(url)._replace(scheme=scheme, netloc=netloc).geturl(), {
        **headers,
        **placeholders,
    }
