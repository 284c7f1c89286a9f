"""`Cache`, which answers a request from its directory, or else saves the service's reply."""

import hashlib
import json
import os
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

from google_interactions import (
    ContextKey,
    Continuation,
    Delta,
    OutputError,
    Reply,
    Request,
    RequestError,
    Send,
    hookimpl,
)

from .directory import Directory, Scope
from .entries import CacheEntry


class CacheMissError(RequestError):
    """An offline cache has no reply to the request, which was not sent."""


class Cache:
    """A cache of exact requests. Give it to `Client(plugins=[...])`. Processes can share one.

    Args:
        directory: Where the replies are kept. It is made when the first one arrives.
        offline: Send nothing, need no API key, and raise `CacheMissError` on a miss. Replies
            that were recorded under any API key and host are used.
        key: Keeps tenants apart. It is the name of an item or attribute of the call's `context`,
            or a function of the context.
        shared: Let clients with different API keys or hosts use each other's replies.
        max_age: The seconds after which a reply is asked for again. The default is never.

    Raises:
        RequestError: An argument is wrong.
    """

    cache_neutral = True

    def __init__(
        self,
        directory: str | os.PathLike[str],
        offline: bool = False,
        *,
        key: str | Callable[[Any], object] | None = None,
        shared: bool = False,
        max_age: float | None = None,
    ) -> None:
        if not isinstance(directory, str | os.PathLike) or not os.fspath(directory):
            raise RequestError("A cache needs the path of a directory")
        root = Path(directory).expanduser().absolute()
        if root.is_file():
            raise RequestError(f"A cache needs a directory, and {root} is a file")
        if not (isinstance(offline, bool) and isinstance(shared, bool)):
            raise RequestError("offline and shared must be True or False")
        if max_age is not None and not (isinstance(max_age, int | float) and max_age > 0):
            raise RequestError(f"max_age must be seconds, above 0, not {max_age!r}")
        self._directory, self._key = Directory(root, max_age), ContextKey(key)
        self._offline, self._shared = offline, shared
        # Rejected replies are kept here until their re-ask succeeds, keyed by their continuation.
        self._rejected: WeakKeyDictionary[Continuation, dict[str, CacheEntry]] = WeakKeyDictionary()
        if offline:
            self.credential = _send_nothing

    def __repr__(self) -> str:
        return f"Cache({str(self._directory.root)!r}, offline={self._offline})"

    @hookimpl
    def wrap_request(self, request: Request, send: Send) -> Generator[Delta, None, Reply[Any]]:
        try:
            digest = send.digest(request)
        # An inner plugin may still correct the request. If none does, the core refuses it.
        except RequestError:
            return (yield from _pass_on(request, send))
        if (tenant := self._key.of(request.context)) is not None:
            digest = hashlib.sha256(json.dumps([digest, tenant]).encode()).hexdigest()
        scope, asked = self._scope(request, send, tenant), send.input_steps(request)

        if entry := self._directory.read(digest, scope, or_any_account=self._offline):
            try:
                return send.accept(entry.reply_to(request, asked))
            # Unless it is raised here, the caller's check has changed, so the model is asked again.
            except OutputError:
                if self._offline or (entry.was_reasked and request.reasks):
                    raise
        if self._offline:
            raise CacheMissError(
                f"The offline cache in {self._directory.root} has no reply to this request to "
                f"{request.model}. Record it with offline=False, or with pytest --gemini-record"
            )

        earlier = self._rejected.get(request.continuation, {}) if request.continuation else {}
        try:
            reply = yield from _pass_on(request, send)
        except OutputError as error:
            if request.reasks and error.reply and error.reply.status == "completed":
                entry = CacheEntry.of(error.reply, request, asked, was_reasked=True)
                self._rejected[error.reply.continuation] = earlier | {digest: entry}
            raise
        if reply.status != "incomplete" and (reply.text.strip() or reply.tool_calls or reply.media):
            entry = CacheEntry.of(reply, request, asked, was_reasked=False)
            for name, each in ({digest: entry} | earlier).items():
                self._directory.write(name, scope, each)
        return reply

    def _scope(self, request: Request, send: Send, tenant: str | None) -> Scope:
        """Return who may share the reply, given all that a hit would skip."""
        skipped = [
            getattr(plugin, "__name__", type(plugin).__qualname__)
            for plugin in send.inner_plugins
            if not getattr(plugin, "cache_neutral", False)
        ]
        context = None
        if tenant is None and request.context is not None and not self._shared:
            if send.has_credential_hook and not self._offline:
                raise _cannot_tell_tenants("A plugin supplies the credentials")
            if skipped:
                context = request.context
        try:
            setup = json.dumps([skipped, context], sort_keys=True)
        except (TypeError, ValueError):
            raise _cannot_tell_tenants(
                f"A hit would skip the plugin {skipped[0]}, and the context is not JSON"
            ) from None
        return Scope(
            account="shared" if self._shared else send.account,
            setup=hashlib.sha256(setup.encode()).hexdigest(),
        )


def _cannot_tell_tenants(cause: str) -> RequestError:
    return RequestError(
        f"{cause}, so the cache cannot tell tenants apart. Give it key= to name a tenant that is "
        "in the context, or shared=True"
    )


def _pass_on(request: Request, send: Send) -> Generator[Delta, None, Reply[Any]]:
    answer = send(request)
    yield from answer
    return answer.reply()


@hookimpl(specname="credential", tryfirst=True)
def _send_nothing() -> NoReturn:
    raise CacheMissError(
        "The cache is offline, and keeps no reply to this kind of request, such as an embedding"
    )
