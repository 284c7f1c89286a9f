"""A model, with its defaults."""

import os
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Unpack

from .._chat.chat import Chat
from .._connection.deadline import Deadline
from .._errors import RequestError
from .._exchange.chain import Chain
from .._prepare.conversation import as_messages
from .._prepare.options import Options, check_options, streaming
from .._records.messages import Input
from .._records.profile import Profile
from .._records.reply import Flow, Reply, Resume, T
from .._records.request import Request
from .._records.wire import WireRequest
from .._stores.store import MemoryStore, Store
from .run import Run, RunOptions, check_run_options
from .stream import Stream, drain


class Model:
    """Get one from `Client.model`. It is immutable, and threads may share it."""

    def __init__(self, chain: Chain) -> None:
        self._chain, self._pipeline, self._service = chain, chain.pipeline, chain.service

    def __repr__(self) -> str:
        return f"<Model {self.name} on {self.dialect}>"

    @property
    def name(self) -> str:
        return self._pipeline.model

    @property
    def dialect(self) -> str:
        return self._pipeline.dialect.name

    @property
    def defaults(self) -> Mapping[str, Any]:
        """The options that were given to `Client.model`."""
        return MappingProxyType(self._pipeline.defaults)

    @property
    def profile(self) -> Profile:
        """What is known of this model, with the overrides applied."""
        return self._pipeline.gate.profile

    @property
    def capabilities(self) -> frozenset[str]:
        """The flags that the profile does not rule out."""
        return self._pipeline.gate.capabilities

    def prepare(self, input: Input, **options: Unpack[Options[Any]]) -> WireRequest:
        """Return the audited bytes that `generate` would send."""
        return self._pipeline.wire(self._request(input, check_options(options)))

    def generate(self, input: Input, **options: Unpack[Options[T]]) -> Reply[T]:
        """Send one request, and return its reply. It never runs a function."""
        return drain(self._call(input, options, watched=False)[0])

    def stream(self, input: Input, **options: Unpack[Options[T]]) -> Stream[T]:
        """Like `generate`, but shows the reply as it arrives."""
        return Stream(*self._call(input, streaming(options), watched=True))

    async def agenerate(self, input: Input, **options: Unpack[Options[T]]) -> Reply[T]:
        """Like `generate`, without blocking the event loop. Cancelling it closes the call."""
        checked = check_options(options)
        deadline = self._service.deadline(checked)

        def flow() -> Flow:  # Encoding a large request takes time too.
            return (yield from self._send(input, checked, deadline, watched=False))

        return await Stream[T](flow(), deadline).areply()

    def run(self, input: Input | Resume, **options: Unpack[RunOptions[T]]) -> Reply[T]:
        """Call the functions that the model asks for, until it answers."""
        return drain(self._run(input, options, watched=False)[0])

    def run_stream(self, input: Input | Resume, **options: Unpack[RunOptions[T]]) -> Stream[T]:
        """Like `run`, but shows text, calls and results as they happen."""
        return Stream(*self._run(input, streaming(options), watched=True))

    async def arun(self, input: Input | Resume, **options: Unpack[RunOptions[T]]) -> Reply[T]:
        """Like `run`, without blocking the event loop. The tools run on the call's own thread."""
        return await Stream[T](*self._run(input, options, watched=False)).areply()

    def chat(
        self,
        storage: Store | str | None = None,
        id: str | None = None,
        *,
        window: int | None = None,
        **options: Unpack[RunOptions[T]],
    ) -> Chat[T]:
        """Open a conversation, kept in `storage` under `id`, or else in memory.

        `window` is the number of earlier turns to send. `options` count as each call's.
        """
        if storage is None:
            # The id is what ties a `resume` to its chat, so it must be this one's own.
            storage, id = MemoryStore(), os.urandom(8).hex() if id is None else id
        elif isinstance(storage, str):
            storage = self._pipeline.plugins.store(storage)
        return Chat(self._pipeline, self._service, storage, id, window, options)

    def _request(self, input: Input, options: Mapping[str, Any]) -> Request:
        if isinstance(input, Resume):
            raise RequestError("A Resume goes to run, run_stream or a chat")
        messages = as_messages(input)
        return self._pipeline.request(self._pipeline.template(messages, options), messages)

    def _call(
        self, input: Input, options: Mapping[str, Any], watched: bool
    ) -> tuple[Flow, Deadline]:
        checked = check_options(options)
        deadline = self._service.deadline(checked)
        return self._send(input, checked, deadline, watched), deadline

    def _send(
        self, input: Input, options: Mapping[str, Any], deadline: Deadline, watched: bool
    ) -> Flow:
        return self._chain.ask(self._request(input, options), deadline, watched)

    def _run(
        self, input: Input | Resume, options: Mapping[str, Any], watched: bool
    ) -> tuple[Flow, Deadline]:
        checked = check_run_options(options)
        deadline = self._service.deadline(checked)
        return Run(self._pipeline, self._service, deadline, input, checked).flow(watched), deadline
