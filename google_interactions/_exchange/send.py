"""What `wrap_request` works with: `send`, and the answer that it returns."""

from collections.abc import Generator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from .._errors import CapabilityError, PluginError, RequestError
from .._prepare.digest import digest_of
from .._prepare.gates import Gate
from .._prepare.linking import inline_files
from .._prepare.pipeline import encode_steps
from .._records.links import InlineFile
from .._records.profile import Profile
from .._records.reply import Delta, Flow, Reply, TextDelta, ThoughtDelta
from .._records.request import Request
from .attempts import RetryCondition, RetryLimits

if TYPE_CHECKING:
    from .wrapping import Wrapping


class Answer:
    """A reply in progress. Get one from `send`, inside `wrap_request`.

    The request is sent on the first read. Iterate the answer for its deltas, or call `reply()`.
    `reply = yield from answer` passes each delta on and then gives the reply.
    """

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._pieces: list[str] = []  # The text that the plugin has read as deltas.
        self._thoughts: list[str] = []  # Likewise its thoughts.
        self._reply: Reply[Any] | None = None
        self._error: Exception | None = None

    def __iter__(self) -> Generator[Delta, None, Reply[Any]]:
        # Type checkers know the value of `yield from` only if its operand is called a generator.
        return cast("Generator[Delta, None, Reply[Any]]", self)

    def __next__(self) -> Delta:
        delta = self._next_delta()
        if isinstance(delta, TextDelta):
            self._pieces.append(delta.text)
        elif isinstance(delta, ThoughtDelta):
            self._thoughts.append(delta.text)
        return delta

    def _next_delta(self) -> Delta:
        if self._error:
            raise self._error
        try:
            while self._reply is None:
                event = next(self._flow)
                if isinstance(event, Delta):
                    return event
        except StopIteration as end:
            self._reply = end.value
        except Exception as error:
            self._error = error
            raise
        raise StopIteration(self._reply)

    def reply(self) -> Reply[Any]:
        """Read whatever is left without passing it on, and return the reply."""
        with suppress(StopIteration):
            while True:
                self._next_delta()
        if self._reply is None:
            raise PluginError("wrap_request asked for the reply of an answer that it had closed")
        return self._reply

    def close(self) -> None:
        """Abandon the request. This happens anyway when `wrap_request` ends."""
        self._flow.close()


class Send:
    """Sends a request through the rest of the chain. Get one from `wrap_request`'s `send`."""

    def __init__(self, wrapping: "Wrapping") -> None:
        self._wrapping = wrapping

    def __call__(
        self,
        request: Request,
        *,
        max_retries: int | None = None,
        retry_if: RetryCondition | None = None,
    ) -> Answer:
        """Send a request.

        Args:
            request: The request, which may differ from the one that the hook got.
            max_retries: Replaces the client's for this request.
            retry_if: Gets each error that would be retried, and returns False to raise it at once.
                Neither limit applies to the follow-ups of a long answer, since part of the answer
                has arrived by then.
        """
        return self._wrapping.send(request, RetryLimits(max_retries=max_retries, retry_if=retry_if))

    @property
    def account(self) -> str:
        """A SHA-256 digest of the client's address and credential, which reveals neither."""
        return self._wrapping.service.account_digest()

    @property
    def has_credential_hook(self) -> bool:
        """Whether a plugin may replace the credential that `account` stands for."""
        return self._wrapping.pipeline.plugins.implements("credential")

    @property
    def inner_plugins(self) -> list[object]:
        """The plugins whose `wrap_request` comes after this one, the outermost first."""
        return self._wrapping.inner_plugins

    def check(self, request: Request) -> None:
        """Run the capability checks and the audit on `request`, and send nothing.

        Raises:
            RequestError: The request would be refused.
        """
        self._wrapping.pipeline.wire(self._wrapping.recheck(request))

    def digest(self, request: Request) -> str:
        """Return a SHA-256 digest of all that `request` would send, as a key for a cache.

        The digest leaves out the host, the credential and whether the request streams. None of a
        stored chat's attachments is read.

        Raises:
            RequestError: The dialect cannot encode the request.
        """
        pipeline = self._wrapping.pipeline
        return digest_of(self._wrapping.recheck(request), pipeline.dialect, pipeline.base_url)

    def input_steps(self, request: Request) -> tuple[bytes, ...]:
        """Return the new input of `request` as the native steps that a continuation holds."""
        pending = request.continuation.pending if request.continuation else ()
        return encode_steps(self._wrapping.pipeline.dialect, request.messages, pending)

    def profile(self, model: str) -> Profile:
        """Return the known capabilities of the named `model` in the request's dialect."""
        pipeline = self._wrapping.pipeline
        if model == pipeline.model:
            return pipeline.gate.profile
        known = pipeline.plugins.first("model_profile", Profile, model=model)
        return Gate(pipeline.dialect.profile, known, None).profile

    def supports(self, request: Request) -> bool:
        """Return False if the model of `request` is known to lack something that it asks for."""
        try:
            self._wrapping.pipeline.check_capabilities(request)
        except RequestError as error:
            return not isinstance(error, CapabilityError)
        return True

    def accept(self, reply: Reply[Any]) -> Reply[Any]:
        """Check a `reply` of your own now, as the core otherwise does after you return it.

        Returns:
            The reply to return, with its `parsed` output and its continuation.

        Raises:
            OutputError: The reply does not fit the request's `output` or `validate`.
        """
        return self._wrapping.accept(reply)

    def inline_files(self, request: Request, *, over: int = 0) -> list[InlineFile]:
        """Return each distinct file that a request would send inline, for use in its `links`.

        Args:
            request: Its history and its tool results are searched too.
            over: Only files with more bytes than this are returned.
        """
        return inline_files(request, self._wrapping.pipeline.dialect, over)
