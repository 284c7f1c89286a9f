"""What a network library's exception means to our caller."""

import re
import ssl
from http.client import HTTPException

import requests
import urllib3
from urllib3.exceptions import ConnectTimeoutError, DecodeError, NewConnectionError, ProxyError

from .._errors import DeadlineError, InteractionsError, ProtocolError, TransportError
from .deadline import Deadline

NETWORK_ERRORS = (OSError, urllib3.exceptions.HTTPError, HTTPException, ValueError)

_BEFORE_SENDING = (
    ConnectTimeoutError,
    NewConnectionError,
    ProxyError,
    ssl.SSLCertVerificationError,
    requests.exceptions.InvalidSchema,
    requests.exceptions.InvalidURL,
)


def explain(
    error: BaseException, deadline: Deadline, callers: BaseException | None
) -> InteractionsError:
    """Return our error for a network library's, which holds the request and so the key.

    `callers` is what the caller was handling at the time. It is in the chain, but is no cause.
    """
    try:
        deadline.remaining()
    except TransportError as over:
        return type(over)(*over.args)
    causes = _causes(error, callers)
    if any(isinstance(cause, DecodeError) for cause in causes):
        return ProtocolError("The reply's compression is damaged")
    if any(type(cause) is ConnectTimeoutError for cause in causes):
        return DeadlineError("Timed out while connecting", retryable=True)
    root = causes[-1]
    # A bad certificate, address or setting will be just as bad the next time.
    lasting = isinstance(root, ssl.SSLCertVerificationError) or isinstance(error, ValueError)
    refused = re.match(r"Tunnel connection failed: 4(?!08|29)", str(root))
    passing = not (lasting or refused or type(error) is OSError)
    return TransportError(
        f"The connection failed: {type(root).__name__}: {root}", retryable=passing
    )


def failed_before_sending(error: BaseException, callers: BaseException | None) -> bool:
    """Whether the exception alone shows that no request left. A watched connection knows better."""
    no_certificate_file = type(error) is OSError and "TLS" in str(error)
    return no_certificate_file or any(
        isinstance(cause, _BEFORE_SENDING) for cause in _causes(error, callers)
    )


def _causes(error: BaseException, callers: BaseException | None) -> list[BaseException]:
    """Return the exception and the network errors behind it, outermost first."""
    causes = [error]
    while True:
        inner = causes[-1].__cause__ or causes[-1].__context__
        if inner is callers or not isinstance(inner, NETWORK_ERRORS):
            return causes
        causes.append(inner)
