"""Translates the exceptions of the network libraries into this library's errors."""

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
    error: BaseException, deadline: Deadline, outer_error: BaseException | None
) -> InteractionsError:
    """Return our error for a network library's exception, which holds the request and its key.

    `outer_error` is the exception that the caller was handling at the time. Python chains it to
    `error`, but it is not a cause.
    """
    try:
        deadline.remaining()
    except TransportError as over:
        return type(over)(*over.args)
    causes = _causes(error, outer_error)
    if any(isinstance(cause, DecodeError) for cause in causes):
        return ProtocolError("The reply's compression is damaged")
    if any(type(cause) is ConnectTimeoutError for cause in causes):
        return DeadlineError("Timed out while connecting", retryable=True)
    root = causes[-1]
    # A bad certificate, address or setting is permanent, so it is not retried.
    permanent = isinstance(root, ssl.SSLCertVerificationError) or isinstance(error, ValueError)
    refused = re.match(r"Tunnel connection failed: 4(?!08|29)", str(root))
    transient = not (permanent or refused or type(error) is OSError)
    return TransportError(
        f"The connection failed: {type(root).__name__}: {root}", retryable=transient
    )


def failed_before_sending(error: BaseException, outer_error: BaseException | None) -> bool:
    """Whether the exception shows that no request was sent. `Watch.sent`, if set, is more exact."""
    no_certificate_file = type(error) is OSError and "TLS" in str(error)
    return no_certificate_file or any(
        isinstance(cause, _BEFORE_SENDING) for cause in _causes(error, outer_error)
    )


def _causes(error: BaseException, outer_error: BaseException | None) -> list[BaseException]:
    """Return the exception and the network errors behind it, outermost first."""
    causes = [error]
    while True:
        inner = causes[-1].__cause__ or causes[-1].__context__
        if inner is outer_error or not isinstance(inner, NETWORK_ERRORS):
            return causes
        causes.append(inner)
