"""Sends requests through a `requests` session, and turns the network's errors into ours."""

import os
import sys
from collections.abc import Mapping
from typing import IO

import requests

from .._errors import RequestError, TransportError
from .._json import Encoded
from .body import Body, prepare_body
from .deadline import Deadline
from .emulation import emulator_url, redirect
from .failures import NETWORK_ERRORS, explain, failed_before_sending
from .internals import follow_gevent
from .response import Response
from .session import OwnSession, send_through
from .watch import Watch, current_watch


class Connection:
    """A client's HTTP connections. Threads and greenlets share them, and a fork opens its own."""

    def __init__(self, session: requests.Session | None) -> None:
        self._given = session
        # The sessions are keyed by process id. A forked child leaves its parent's session open and
        # unused, since closing it takes locks that may have been held during the fork.
        self._sessions: dict[int, OwnSession] = {}
        self._emulator_when_built = emulator_url()

    def send(
        self,
        method: str,
        url: str,
        body: bytes | Encoded | IO[bytes] | None,
        headers: Mapping[str, str],
        deadline: Deadline,
        max_bytes: int,
    ) -> Response:
        """Send a request and wait for the response's headers. A file is sent from its position."""
        try:
            deadline.remaining()
        except TransportError as error:
            error.unsent = True
            raise
        watch = Watch(deadline)
        token, outer_error = current_watch.set(watch), sys.exception()
        try:
            response = self._send(method, url, prepare_body(body), headers, watch)
            return Response(response, watch, max_bytes)
        except RequestError:  # The body's file is at fault.
            raise
        except (*NETWORK_ERRORS, TransportError) as error:
            failure = explain(error, deadline, outer_error)
            if isinstance(failure, TransportError):
                unknown = watch.sent is None
                failure.unsent = (
                    failed_before_sending(error, outer_error) if unknown else not watch.sent
                )
        finally:
            current_watch.reset(token)
        # Raising outside `except` avoids chaining to an exception that holds the API key.
        raise failure

    def session_identity(self) -> object:
        """Return the values that identify the account behind a caller's session, if it has any."""
        session = self._given
        if session is None:
            return None
        credentials = getattr(session, "credentials", None)
        # The token comes last, because it changes every hour.
        names = ("service_account_email", "refresh_token", "token")
        account = next(filter(None, (getattr(credentials, name, None) for name in names)), None)
        # The repr of an `auth` object may be only its memory address, which a later object can
        # reuse, so its fields are included too.
        auth = getattr(session, "auth", None)
        others = [getattr(session, name, None) for name in ("headers", "params", "cert")]
        return account, auth, getattr(auth, "__dict__", None), others

    def close(self) -> None:
        if session := self._sessions.pop(os.getpid(), None):
            session.close()

    def _send(
        self, method: str, url: str, body: Body, headers: Mapping[str, str], watch: Watch
    ) -> requests.Response:
        follow_gevent()
        if (emulator := emulator_url()) and emulator != self._emulator_when_built:
            # The caller's session is bypassed too, since it would fetch a real token.
            url, headers = redirect(url, headers, emulator)
        elif self._given is not None:
            return send_through(self._given, method, url, body, headers, watch)
        pid = os.getpid()
        session = self._sessions.get(pid) or self._sessions.setdefault(pid, OwnSession())
        return session.send_with_deadline(method, url, body, headers, watch)
