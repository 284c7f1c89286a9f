"""A model, with its defaults. The code for runs and chats is imported on first use."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Unpack, cast

from .._connection.deadline import Deadline
from .._errors import RequestError
from .._exchange.chain import Chain
from .._prepare.conversation import as_messages, check_alone
from .._prepare.options import Options, check_options, streaming
from .._records.continuation import Continuation
from .._records.messages import Input
from .._records.profile import Profile
from .._records.reply import Flow, Reply, T
from .._records.request import Request
from .._records.wire import WireRequest
from .._stores.store import MemoryStore, Store
from .._streams.stream import Stream, drain
from .._turn.options import RunOptions, check_run_options

if TYPE_CHECKING:
    from .._chat.chat import Chat
    from .._turn.driver import Driver
    from .._turn.state import Resume
    from .client import Client


class Model:
    """A model with its default options. Get one from `Client.model`.

    A model is immutable, and threads may share it.
    """

    def __init__(self, chain: Chain) -> None:
        self._chain, self._pipeline, self._service = chain, chain.pipeline, chain.service

    def __repr__(self) -> str:
        return f"<Model {self.name} on {self.dialect}>"

    @property
    def name(self) -> str:
        """The model's name, without a `models/` prefix."""
        return self._pipeline.model

    @property
    def dialect(self) -> str:
        """The name of the wire format that this model's requests use."""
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
        """The names of the capabilities that the profile does not rule out."""
        return self._pipeline.gate.capabilities

    @property
    def client(self) -> Client:
        """The client that made this model."""
        return cast("Client", self._chain.client)

    def with_plugins(self, plugins: Iterable[object]) -> Model:
        """Return a copy of this model whose calls also go through these plugins.

        Args:
            plugins: They count as if they ended the list in `Client(plugins=...)`.

        Returns:
            The copy, which shares the connections. This model and its client do not change.

        Raises:
            PluginError: One of them is not a valid plugin.
        """
        return Model(self._chain.with_plugins(plugins))

    def prepare(self, input: Input, **options: Unpack[Options[Any]]) -> WireRequest:
        """Return the audited request that `generate` would send, without sending it.

        No `wrap_request` plugin runs.

        Args:
            input: As for `generate`.
            options: As for `generate`.

        Raises:
            RequestError: The input or an option is wrong.
        """
        return self._pipeline.wire(self._request(input, check_options(options)))

    def generate(self, input: Input, **options: Unpack[Options[T]]) -> Reply[T]:
        """Send one request, and return its reply. It never runs a function.

        Args:
            input: A string, a list of parts, or messages.
            options: See `Options`. They replace the model's defaults for this call.

        Returns:
            The reply. Its `continuation` carries the conversation on.

        Raises:
            RequestError: The input or an option is wrong. Nothing was sent.
            APIError: The service refused the request.
            TransportError: The connection failed, or the time limit passed.
            OutputError: The reply does not fit `output` or `validate`.
        """
        checked = check_options(options)
        request = self._request(input, checked)
        return drain(self._chain.ask(request, self._service.deadline(checked), emit_events=False))

    def stream(self, input: Input, **options: Unpack[Options[T]]) -> Stream[T]:
        """Like `generate`, but returns a `Stream` of the reply as it arrives."""
        checked = check_options(streaming(options))
        deadline = self._service.deadline(checked)

        def start() -> Flow:
            request = self._request(input, checked)
            return _then_calls(self._chain.ask(request, deadline, emit_events=True))

        return Stream(self._without_blocking_loop(start, input, checked), deadline)

    async def agenerate(self, input: Input, **options: Unpack[Options[T]]) -> Reply[T]:
        """Like `generate`, without blocking the event loop. Cancelling it closes the call."""
        checked = check_options(options)
        deadline = self._service.deadline(checked)

        # The request is built inside the flow, since encoding a large one would block the loop.
        def flow() -> Flow:
            request = self._request(input, checked)
            return (yield from self._chain.ask(request, deadline, emit_events=False))

        return await Stream[T](flow(), deadline).areply()

    def run(self, input: Input | Resume, **options: Unpack[RunOptions[T]]) -> Reply[T]:
        """Call the functions that the model asks for, until it answers.

        Args:
            input: As for `generate`, or the `resume` of an earlier run's error.
            options: Those of `generate`, and `max_rounds`, `parallel` and `approve`.

        Returns:
            The last reply, with the usage and steps of all the rounds. Its status is
            `requires_action` if a call awaits the app.

        Raises:
            ToolLoopError: The model still called functions after `max_rounds` requests.
            Exception: What `generate` or a function raises. Once the model has made a call, the
                exception has a `resume`.
        """
        checked = check_run_options(options)
        driver = self._driver(input, checked, self._service.deadline(checked))
        return drain(driver.flow(emit_events=False))

    def run_stream(self, input: Input | Resume, **options: Unpack[RunOptions[T]]) -> Stream[T]:
        """Like `run`, but returns a `Stream` of the text, calls and results as they happen."""
        checked = check_run_options(streaming(options))
        deadline = self._service.deadline(checked)

        def start() -> Flow:
            return self._driver(input, checked, deadline).flow(emit_events=True)

        return Stream(self._without_blocking_loop(start, input, checked), deadline)

    async def arun(self, input: Input | Resume, **options: Unpack[RunOptions[T]]) -> Reply[T]:
        """Like `run`, without blocking the event loop. The tools run on the call's own thread."""
        checked = check_run_options(options)
        deadline = self._service.deadline(checked)

        def flow() -> Flow:
            return (yield from self._driver(input, checked, deadline).flow(emit_events=False))

        return await Stream[T](flow(), deadline).areply()

    def chat(
        self,
        storage: Store | str | None = None,
        id: str | None = None,
        *,
        window: int | None = None,
        max_history_tokens: int | None = None,
        summarize: bool | str | Model = False,
        **options: Unpack[RunOptions[T]],
    ) -> Chat[T]:
        """Open a conversation. Nothing is read until it is used.

        Args:
            storage: A store or its URL. Without one, the conversation is kept in memory.
            id: The conversation's name in the store: any non-empty text.
            window: Send only this many of the earlier turns.
            max_history_tokens: Keep each request within about this many tokens, by leaving out the
                oldest turns in large and rare steps.
            summarize: Send a summary in the place of those turns. True has this model write it,
                and a name or a `Model` another.
            options: Those of `run`. They count as each call's.

        Raises:
            RequestError: An argument is wrong.
            StoreError: No plugin opens the URL.
        """
        from .._chat.chat import Chat
        from .._chat.setup import ChatSetup

        if storage is None:
            # A resume point is tied to its chat by the id, so each chat needs a unique one.
            storage, id = MemoryStore(), os.urandom(8).hex() if id is None else id
        elif isinstance(storage, str):
            storage = self._pipeline.plugins.store(storage)
        if not isinstance(summarize, bool | str | Model | None):
            raise RequestError("summarize must be True, a model's name or a Model")
        given = {
            "window": window,
            "max_history_tokens": max_history_tokens,
            "summarize": summarize or None,
        }
        limits = {name: value for name, value in given.items() if value is not None}
        return Chat(
            ChatSetup(
                chain=self._chain,
                store=storage,
                id="" if id is None else id,
                limits=limits,
                options=options,
            )
        )

    def _without_blocking_loop(
        self, start: Callable[[], Flow], input: Input | Resume, options: Mapping[str, Any]
    ) -> Flow:
        """Build the flow now, so that a bad call raises at once.

        If listing a tool set could block an event loop, the flow is built on its first read.
        """
        if not self._pipeline.may_block_loop(options):
            return start()
        if not _is_resume(input):
            check_alone(messages := as_messages(input))
            self._pipeline.check_early(messages, options)

        def on_first_read() -> Flow:
            return (yield from start())

        return on_first_read()

    def _request(self, input: Input, options: Mapping[str, Any]) -> Request:
        if _is_resume(input):
            raise RequestError("A Resume can be given only to run, run_stream or a chat")
        messages = as_messages(input)
        return self._pipeline.request(self._pipeline.template(messages, options), messages)

    def _driver(
        self, input: Input | Resume, options: Mapping[str, Any], deadline: Deadline
    ) -> Driver:
        from .._turn.driver import Driver, new_turn
        from .._turn.recorder import Recorder
        from .._turn.state import Resume

        # Here, the chat's calls would run without being saved.
        if isinstance(input, Resume) and input.origin:
            raise RequestError("This resume point is from a chat: give it to that chat's send")
        messages = () if isinstance(input, Resume) else as_messages(input)
        if isinstance(input, Resume):
            options = {**options, "continuation": input.continuation}
        template = self._pipeline.template(messages, options)
        history = template.continuation or Continuation(self.dialect, None, outlines=())
        turn = input if isinstance(input, Resume) else new_turn(history)
        driver = Driver(turn, template, options, self._chain, deadline, Recorder())
        if isinstance(input, Resume):
            driver.lift_forced_choice()
        request = driver.admit(messages)
        # A `wrap_request` plugin may still send the request to another model.
        if not self._pipeline.plugins.implements("wrap_request"):
            self._pipeline.check_capabilities(request)
        return driver


def _is_resume(input: object) -> bool:
    if isinstance(input, str | list):
        return False
    from .._turn.state import Resume

    return isinstance(input, Resume)


def _then_calls(flow: Flow) -> Flow:
    reply = yield from flow
    # Calls come last, because only a finished reply shows that each is complete and allowed.
    yield from reply.tool_calls
    return reply
