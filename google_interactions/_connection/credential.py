"""A secret header, which keeps out of reprs, pickles and errors."""

from typing import NoReturn

from .._errors import APIError, InteractionsError, RequestError

_SHORTEST_SECRET = 8  # Hiding a placeholder such as "key" would only garble messages.


def hide(text: str, secret: str) -> str:
    return text.replace(secret, "[redacted]") if len(secret) >= _SHORTEST_SECRET else text


class Credential:
    def __init__(self, header: str, secret: str) -> None:
        if not isinstance(secret, str) or not secret.strip():
            raise RequestError("The API key is empty, or is not a string")
        self._header, self._secret = header, secret.strip()
        if not (self._secret.isascii() and self._secret.isprintable()):
            raise RequestError(
                "The API key holds a line break or another character that no key has"
            )

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "A client holds an API key and cannot be pickled: build one in each process"
        )

    def headers(self) -> dict[str, str]:
        return {self._header: self._secret}

    def hide(self, text: str) -> str:
        return hide(text, self._secret)

    def scrub(self, error: InteractionsError) -> None:
        """Remove what a server may have echoed."""
        error.args = tuple(self.hide(arg) if isinstance(arg, str) else arg for arg in error.args)
        error.partial_text = self.hide(error.partial_text)
        if isinstance(error, APIError):
            error.message = self.hide(error.message)
            if isinstance(error.code, str):
                error.code = self.hide(error.code)
