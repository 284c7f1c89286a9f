"""The hooks. An implementation declares only the arguments that it needs, without defaults.

Unless a hook says otherwise, it runs on the thread that makes the call, an exception reaches
the caller as it is, and the order is: `Client(plugins=...)` from last to first, then other
installed plugins, then the bundled ones. No hook is shown the client's key.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterable, Sequence
    from contextlib import AbstractContextManager

    from .._calls.client import Client
    from .._chat.head import Selection
    from .._chat.history import PastTurns
    from .._connection.credential import Credential
    from .._connection.deadline import Deadline
    from .._dialects.base import Dialect
    from .._errors import InteractionsError
    from .._exchange.send import Answer, Send
    from .._records.attachments import Attachment
    from .._records.calls import ToolCall
    from .._records.charge import Charge
    from .._records.profile import Profile
    from .._records.reply import Delta, Reply
    from .._records.request import Request
    from .._records.tools import HostedTool, TypeSchema
    from .._records.usage import Usage
    from .._records.wire import WireRequest
    from .._stores.store import Store

GROUP = "google_interactions"

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def dialects() -> Iterable[Dialect] | None:
    """Return the wire formats that this plugin adds.

    Fires once, when the client is built. Of two with one name, the first to answer wins.
    None adds nothing.
    """


@hookspec
def hosted_tools() -> Iterable[HostedTool] | None:
    """Return the tools that Google runs and that callers may then ask for by name.

    Fires once, when the client is built. Of two with one name, the first to answer wins.
    None adds nothing.
    """


@hookspec(firstresult=True)
def model_profile(model: str) -> Profile | None:
    """Say what a model supports.

    Fires in `client.model()`. The first answer wins, and None passes. A model that nobody knows
    is allowed everything.
    """


@hookspec(firstresult=True)
def open_store(url: str) -> Store | None:
    """Return the store for a URL, or None if the scheme is not yours.

    Fires once for each URL on each client, in `model.chat()` or `client.store()`, which may be
    on an event loop: connect on first use, not here. The first answer wins.
    """


@hookspec(firstresult=True)
def schema_for(annotation: Any, describe: Callable[..., TypeSchema | None]) -> TypeSchema | None:
    """Describe an `output=` type, or the parameters of a callable given as a tool.

    Fires on each call, so cache what is costly. For a callable, the loader returns its keyword
    arguments. The first answer wins, and None passes. Raise `RequestError` for a type that is
    yours and that you cannot describe.

    It also fires for each type inside a list, a dataclass or a signature, except JSON's own, such
    as `str`. To ask about a type inside yours, call `describe(annotation)`, which fires this hook
    again. `describe(annotation, without=plugin)` leaves one plugin out.
    """


@hookspec
def transform_request(request: Request) -> Request | None:
    """Return a changed request, or None to leave it.

    Fires once for each request, and so for each round of a run, but not for retries or
    follow-ups. Each plugin sees the result of the one before. The last result is checked again
    and is what is audited, sent and saved. The dialect and the continuation may not change. A
    system instruction that a continuation supplies was transformed in an earlier turn.

    A turn saves its input and each result as they enter it, so this also fires for a draft of the
    next request whenever a result arrives, and before calls that were left pending run. A draft has
    null for the results still to come, and its tools are the ones that may run. Input and results
    that entered the turn earlier are shown as they were saved, and a change to them is ignored.
    It also fires for each turn that `Chat.extend` imports.
    """


@hookspec
def wrap_request(
    request: Request, send: Send, client: Client, deadline: Deadline
) -> Reply[Any] | Generator[Delta, None, Reply[Any]] | Answer | None:
    """Answer a request, by calling `send` any number of times. None sends it unchanged.

    Fires once for each request, after `transform_request`, in every call mode. Write it as a
    generator: `reply = yield from send(request)` passes the deltas on live. What it yields is what
    the caller sees streamed, and the reply that it returns is what the caller gets, what the tool
    loop acts on and what is saved. The first plugin to be called is the outermost. The gate, the
    audit, retries and the meter apply inside it, to each request that is really sent. `client` and
    `deadline` serve for other requests, through `client.request`.
    """


@hookspec(firstresult=True)
def credential(
    request: Request | None, attempt: int, last_error: InteractionsError | None
) -> str | Credential | None:
    """Return the API key for an attempt, or a whole `Credential`. None means the client's key.

    Fires before each attempt. `last_error` says how the previous one failed. After an
    `AuthenticationError` or a `RateLimitError`, a credential that this request has not yet tried
    is tried at once, and does not count as a retry. `request` is None for a `client.request` that
    uses no model. The secret is kept out of errors and logs. The first answer wins.
    """


@hookspec
def audit_request(request: Request, wire: WireRequest) -> None:
    """Inspect the final bytes, and raise `AuditError` to send nothing.

    Fires after encoding, in `prepare()` and `send.check()` too, and for each follow-up, but not
    for retries. It fires for every dialect: look at `wire.dialect`. A file that has a link is a
    URI here, and `request.links` gives its content.
    """


@hookspec
def exchange_starting(
    request: Request, wire: WireRequest, attempt: int, deadline: Deadline
) -> None:
    """Act just before an HTTP attempt. `attempt` counts from 0.

    To hold the request back, call `deadline.sleep()`. An exception ends the attempt unsent, and
    `exchange_finished` still fires. `wire` is the same object in both hooks and in each retry.
    """


@hookspec(firstresult=True)
def normalize_usage(dialect: str, raw: dict[str, Any]) -> Usage | None:
    """Turn the service's counters, already checked by the dialect, into `Usage`.

    Fires once for each response that has counters. The first answer wins, and None passes.
    """


@hookspec
def exchange_finished(
    request: Request,
    wire: WireRequest,
    reply: Reply[Any] | None,
    error: BaseException | None,
    charge: Charge,
) -> None:
    """Observe the end of an HTTP attempt. This is the meter: `charge` says what it used.

    Fires once for each attempt, when it has really ended: for a stream, on the thread that
    finished or closed it. An abandoned one has a `ClosedError`. `reply` covers this attempt
    alone, before any `wrap_request` has seen it, and comes beside an error if it arrived whole but
    was refused. A metered `client.request`, such as an embedding, has no messages and no reply. An
    exception is logged, and affects neither the caller nor the other plugins.
    """


@hookspec
def around_tool(request: Request, call: ToolCall) -> AbstractContextManager[object] | None:
    """Return a context manager to hold while a run calls a function, or None.

    Fires on the thread that runs the function, after approval. The manager sees the function's
    exception, `ToolError` included, and cannot swallow it.
    """


@hookspec
def around_background_turn() -> AbstractContextManager[object] | None:
    """Return a context manager to hold on the thread that answers a `Chat.start`, or None.

    Fires on the caller's thread, where it can capture a web framework's context. The manager is
    entered and left on the new thread, which has a copy of the caller's context variables.
    """


@hookspec(firstresult=True)
def select_history(history: PastTurns, client: Client, deadline: Deadline) -> Selection | None:
    """Choose the earlier turns that a chat sends, and a summary for those that it leaves out.

    Fires once before each turn that has earlier ones. The answer is saved, and comes back next time
    as `history.selection`. A chat's `window` can only cut further. The first answer wins, and with
    none every turn is sent.
    """


@hookspec
def conversation_deleted(client: Client, attachments: Sequence[Attachment]) -> None:
    """Remove the copies that you keep elsewhere of files that have just left a conversation.

    Fires once for a deletion, a purge, an undo, or an edit or regeneration, if it removed files or
    other large values. Only their digests and sizes are still known, and another turn may hold the
    same file. An exception reaches the caller, and the removal stands.
    """


@hookspec
def register_commands(cli: Any) -> None:
    """Add commands to the command line: `cli` is a `click.Group`.

    Fires for installed plugins, when the command line lists its commands or is given one that it
    does not have. A bundled command cannot be replaced.
    """
