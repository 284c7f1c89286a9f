"""Credentials, and the ways in which their secrets are kept out of reprs, pickles and errors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from .._errors import APIError, InteractionsError, RequestError

_SHORTEST_SECRET = 8  # Hiding a placeholder such as "key" would only garble messages.


class Secret(str):
    """A string whose repr is hidden, for error reporters that print a traceback's variables."""

    def __repr__(self) -> str:
        return "'[redacted]'"


@dataclass(frozen=True)
class Credential:
    """A header that authenticates a request. Its secret is kept out of reprs, errors and logs."""

    header: str
    secret: str = field(repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "secret", checked_secret(self.secret))

    def __reduce__(self) -> NoReturn:
        raise TypeError("A credential cannot be pickled")


def checked_secret(secret: object) -> Secret:
    if not isinstance(secret, str) or not secret.strip():
        raise RequestError("The API key is empty, or is not a string")
    secret = Secret(secret.strip())
    if not (secret.isascii() and secret.isprintable()):
        raise RequestError("The API key holds a line break or another character that no key has")
    return secret


def hide(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[redacted]")
    return text


def scrub(error: InteractionsError, secrets: Sequence[str]) -> None:
    """Remove the secrets from an error, since a server may have echoed them."""
    error.args = tuple(hide(arg, secrets) if isinstance(arg, str) else arg for arg in error.args)
    error.partial_text = hide(error.partial_text, secrets)
    if error.__suppress_context__:  # A parser's error holds all the text that it was given.
        error.__context__ = None
    if isinstance(error, APIError):
        error.message = hide(error.message, secrets)
        if isinstance(error.code, str):
            error.code = hide(error.code, secrets)
