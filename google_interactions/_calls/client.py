"""The entry point."""

import copy
import dataclasses
from collections.abc import Collection, Iterable, Mapping
from types import EllipsisType
from typing import IO, Any, Self, Unpack
from urllib.parse import urlencode

import requests

from .._connection.connection import Connection
from .._connection.credential import checked_secret
from .._connection.deadline import Deadline
from .._errors import RequestError
from .._exchange.chain import Chain
from .._exchange.plain_request import (
    HTTPResponse,
    Metered,
    PlainRequest,
    encode_caller_json,
    resolve_url,
)
from .._exchange.service import NO_KEY, Service, find_base_url, key_in_environment
from .._plugins.manager import Plugins
from .._prepare.gates import Gate
from .._prepare.options import Options, check_options
from .._prepare.pipeline import Pipeline
from .._records.profile import Profile
from .._stores.store import Store
from .model import Model
from .stream import drain


class Client:
    """Connections, a credential and plugins. Threads, greenlets and forked children can share one.

    The key comes from `GOOGLE_API_KEY` or `GEMINI_API_KEY`, and the address from
    `GOOGLE_GEMINI_BASE_URL`, unless they are given. `timeout` is seconds for a whole call.
    `plugins` adds to the installed ones, `block` removes some by name, and `require` insists.
    """

    def __init__(
        self,
        api_key: str | None = None,
        *,
        base_url: str | None = None,
        timeout: float | None = None,
        max_retries: int | None = None,
        max_response_bytes: int | None = None,
        session: requests.Session | None = None,
        plugins: Iterable[object] = (),
        block: Collection[str] = (),
        require: Collection[str] = (),
    ) -> None:
        self._service = Service(
            connection=Connection(session),
            base_url=find_base_url(base_url),
            api_key=key_in_environment(session) if api_key is None else checked_secret(api_key),
            key_is_from_environment=api_key is None,
            has_session=session is not None,
            **_given(
                timeout=timeout, max_retries=max_retries, max_response_bytes=max_response_bytes
            ),
        )
        self._plugins = Plugins(plugins, block, require)
        if not (self._service.api_key or session) and self._plugins.needs_google_key:
            raise RequestError(NO_KEY)
        self._owns_connection = True

    def __repr__(self) -> str:
        return f"<Client of {self.base_url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    @property
    def base_url(self) -> str:
        """The address, with its version."""
        return self._service.base_url

    @property
    def timeout(self) -> float:
        """The seconds that a whole call may take."""
        return self._service.timeout

    @property
    def max_retries(self) -> int:
        """How often a failed request is tried again."""
        return self._service.max_retries

    @property
    def plugins(self) -> dict[str, object]:
        """The loaded plugins, by name."""
        return self._plugins.by_name()

    def model(
        self,
        name: str,
        *,
        dialect: str = "google_interactions",
        profile: Profile | Mapping[str, object] | None = None,
        **defaults: Unpack[Options[Any]],
    ) -> Model:
        """Return a model. `profile` overrides what is known of it, and any option is a default."""
        if not isinstance(name, str) or not name.strip():
            raise RequestError("A model needs a name, such as 'gemini-3.6-flash'")
        name = name.removeprefix("models/")
        chosen, checked = self._plugins.dialect(dialect), check_options(defaults)
        gate = Gate(
            chosen.profile, self._plugins.first("model_profile", Profile, model=name), profile
        )
        service = self._service
        if "timeout" in checked:
            service = dataclasses.replace(service, timeout=checked["timeout"])
        pipeline = Pipeline(name, chosen, service.base_url, checked, gate, self._plugins)
        return Model(Chain(pipeline, service, self))

    def request(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, str | int] | None = None,
        json: object = None,
        body: bytes | IO[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float | Deadline | None = None,
        max_retries: int | None = None,
        metered: Metered | None = None,
    ) -> HTTPResponse:
        """Send any other request to the service, with this client's credential and limits.

        Args:
            method: Such as `"GET"`.
            path: It follows the API's version, as in `"models"`, unless it starts with a slash.
                A whole URL must have the client's own origin.
            params: The query.
            json: A value to send as JSON.
            body: Bytes, or a seekable binary file, which is streamed from its position.
            headers: Further headers.
            timeout: Seconds for the request and its retries, or the deadline that a hook got.
            max_retries: Replaces the client's. Give 0 if the request must not be repeated.
            metered: Makes budgets, rate limits and telemetry count the request.

        Returns:
            The response, if its status is a success.

        Raises:
            RequestError: An argument is wrong, or the address has another origin.
            APIError: The service refused the request.
            TransportError: The connection failed, or the time limit passed.
        """
        url, headers = resolve_url(self._service, path), dict(headers or {})
        if params:
            url += ("&" if "?" in url else "?") + urlencode(params)
        if json is not None:
            if body is not None:
                raise RequestError("Give json= or body=, but not both")
            body = encode_caller_json(json, "json=")
            headers.setdefault("Content-Type", "application/json")
        if not isinstance(timeout, Deadline):
            timeout = self._service.deadline(check_options({"timeout": timeout}))
        service = dataclasses.replace(self._service, **_given(max_retries=max_retries))
        request = PlainRequest(
            service=service,
            plugins=self._plugins,
            dialect=self._plugins.dialect("google_interactions"),
            method=str(method).upper(),
            url=url,
            body=body,
            headers=headers,
            deadline=timeout,
            metered=metered,
        )
        return drain(request.flow())

    def store(self, url: str) -> Store:
        """Return the store that `model.chat(storage=url)` uses, say to list its `ids()`."""
        return self._plugins.store(url)

    def with_options(
        self,
        *,
        api_key: str | EllipsisType = ...,
        base_url: str | None = None,
        timeout: float | None = None,
        max_retries: int | None = None,
        max_response_bytes: int | None = None,
    ) -> Self:
        """Return a client that differs in these, and shares the connections and the plugins.

        An `api_key` of None is an error: a customer who has no key must not get yours.
        """
        changes = _given(
            api_key=None if api_key is ... else checked_secret(api_key),
            key_is_from_environment=None if api_key is ... else False,
            base_url=None if base_url is None else find_base_url(base_url),
            timeout=timeout,
            max_retries=max_retries,
            max_response_bytes=max_response_bytes,
        )
        twin = copy.copy(self)
        twin._service = dataclasses.replace(self._service, **changes)
        twin._owns_connection = False
        return twin

    def close(self) -> None:
        """Close the idle connections, and the tool sets that no other open client has used.

        This does nothing on a copy from `with_options`, and leaves a caller's session open.
        """
        if self._owns_connection:
            self._service.connection.close()
            self._plugins.close()


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
