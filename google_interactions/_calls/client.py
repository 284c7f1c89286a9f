"""The entry point. The code for stored chats and for other requests is imported on first use."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from types import EllipsisType
from typing import IO, TYPE_CHECKING, Any, Self, Unpack
from urllib.parse import urlencode

import requests

from .._connection.connection import Connection
from .._connection.credential import checked_secret
from .._connection.deadline import Deadline
from .._errors import RequestError
from .._exchange.chain import Chain
from .._exchange.service import NO_KEY, Service, find_base_url, key_in_environment
from .._plugins.manager import Plugins
from .._prepare.gates import Gate
from .._prepare.options import Options, check_options
from .._prepare.pipeline import Pipeline
from .._records.profile import Profile
from .._stores.store import Store
from .._streams.stream import drain
from .model import Model

if TYPE_CHECKING:
    from .._chat.listing import Conversation
    from .._exchange.plain_request import HTTPResponse, Metered
    from .._turn.state import TurnStatus


class Client:
    """Holds the connections, the credential and the plugins that models use.

    Threads, greenlets and forked children can share one client.

    Args:
        api_key: The default comes from `GOOGLE_API_KEY` or `GEMINI_API_KEY`.
        base_url: The service's address. The default is `GOOGLE_GEMINI_BASE_URL`, or else Google's.
        timeout: Seconds for a whole call, retries included. The default is 30 minutes.
        max_retries: How often a transient failure is retried. The default is 4.
        max_response_bytes: The largest response that is read. The default is 128 MiB.
        session: Your own `requests` session to send through, such as google-auth's.
        plugins: Plugin objects to use beside the installed plugins.
        block: The names of installed plugins to leave out.
        require: The names of plugins that must be loaded.

    Raises:
        RequestError: There is no credential, or an argument is wrong.
        PluginError: A plugin is missing, fails to load or misuses a hook.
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
        """The service's address, including the API version."""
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
        """Return a model to call. This sends no request.

        Args:
            name: The model's name, such as `"gemini-3.6-flash"`.
            dialect: The name of the wire format to use.
            profile: Overrides what the client knows about the model's capabilities.
            defaults: See `Options`. Each is the default for every call to the model.

        Raises:
            RequestError: The name is empty, the dialect is unknown, or the profile or an option is
                wrong.
        """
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
        pipeline = Pipeline(
            model=name,
            dialect=chosen,
            base_url=service.base_url,
            defaults=checked,
            gate=gate,
            plugins=self._plugins,
            timeout=service.timeout,
        )
        return Model(Chain(pipeline=pipeline, service=service, client=self))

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
        from .._exchange.plain_request import PlainRequest, encode_caller_json, resolve_url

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
        """Return the store that `model.chat(storage=url)` uses, for example to list its `ids()`.

        Args:
            url: A storage URL, such as `"sqlite:///chats.db"`.

        Raises:
            StoreError: No plugin opens the URL.
        """
        return self._plugins.store(url)

    def conversations(
        self,
        storage: Store | str,
        *,
        prefix: str = "",
        status: TurnStatus | None = None,
        limit: int = 50,
        after: str | None = None,
    ) -> list[Conversation]:
        """List stored conversations, the last updated first.

        Args:
            storage: A store or its URL.
            prefix: List only the ids that start with this. End it with a separator, since
                `user-42` also starts `user-421`.
            status: List only those whose last turn has this status.
            limit: The size of the page, at most 1,000. A shorter page is the last.
            after: The `cursor` of the last conversation on the previous page.

        Raises:
            RequestError: An argument is wrong.
            StoreError: The store failed.
        """
        from .._chat import listing

        store = self._opened(storage)
        return listing.conversations(store, self._plugins, prefix, status, limit, after)

    def purge(self, storage: Store | str, *, prefix: str, before: datetime | None = None) -> int:
        """Delete conversations with their attachments, and return how many there were.

        Args:
            storage: A store or its URL.
            prefix: Delete the ids that start with this. An empty prefix means every conversation.
                A turn that is under way in one of them is not saved, even if it is the first.
            before: Delete only those that were last updated before this time, which needs a time
                zone. The age of a conversation from release 0.1 counts from the first such purge.

        Raises:
            RequestError: An argument is wrong.
            StoreError: The store failed, or damage hides the age of some conversations. It is safe
                to purge again.
        """
        from .._chat import listing

        return listing.purge(self._opened(storage), self._plugins, self, prefix, before)

    async def aconversations(
        self,
        storage: Store | str,
        *,
        prefix: str = "",
        status: TurnStatus | None = None,
        limit: int = 50,
        after: str | None = None,
    ) -> list[Conversation]:
        """Like `conversations`, without blocking the event loop."""
        from .._chat.chat import off_loop

        return await off_loop(
            lambda: self.conversations(
                storage, prefix=prefix, status=status, limit=limit, after=after
            )
        )

    async def apurge(
        self, storage: Store | str, *, prefix: str, before: datetime | None = None
    ) -> int:
        """Like `purge`, without blocking the event loop."""
        from .._chat.chat import off_loop

        return await off_loop(lambda: self.purge(storage, prefix=prefix, before=before))

    def _opened(self, storage: Store | str) -> Store:
        from .._chat.setup import check_store

        store = self.store(storage) if isinstance(storage, str) else storage
        check_store(store)
        return store

    def with_options(
        self,
        *,
        api_key: str | EllipsisType = ...,
        base_url: str | None = None,
        timeout: float | None = None,
        max_retries: int | None = None,
        max_response_bytes: int | None = None,
    ) -> Self:
        """Return a copy with other settings, which shares this client's connections and plugins.

        Args:
            api_key: Another key. None is an error, so that a customer without a key never gets
                yours.
            base_url: Another address.
            timeout: Another time limit for each call, in seconds.
            max_retries: Another number of retries.
            max_response_bytes: Another limit on the size of a response.

        Raises:
            RequestError: An argument is wrong.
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
