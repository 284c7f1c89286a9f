"""The entry point."""

import copy
import dataclasses
from collections.abc import Collection, Iterable, Mapping
from types import EllipsisType
from typing import Any, Self, Unpack

import requests

from .._connection.connection import Connection
from .._errors import RequestError
from .._plugins.manager import Plugins
from .._prepare.gates import Gate
from .._prepare.options import Options, check_options
from .._prepare.pipeline import Pipeline
from .._records.profile import Profile
from .._stores.store import Store
from .model import Model
from .service import Service, api_credential, find_base_url, find_credential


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
            Connection(session),
            find_credential(api_key, session),
            find_base_url(base_url),
            **_given(
                timeout=timeout, max_retries=max_retries, max_response_bytes=max_response_bytes
            ),
        )
        self._plugins = Plugins(plugins, block, require)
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
        return Model(
            Pipeline(name, chosen, service.base_url, checked, gate, self._plugins), service
        )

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
            credential=None if api_key is ... else api_credential(api_key),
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
        """Close the idle connections, unless they are another client's or a caller's session's."""
        if self._owns_connection:
            self._service.connection.close()


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
