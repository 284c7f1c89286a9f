"""One plugin's turn in the chain: its `wrap_request`, and the check on what it gives back."""

from collections.abc import Callable, Generator
from typing import Any, Self

from .._errors import CapabilityError, InteractionsError, OutputError, PluginError, RequestError
from .._foreign import foreign_errors
from .._prepare.digest import digest_of
from .._prepare.gates import Gate
from .._prepare.linking import inline_files
from .._prepare.pipeline import Pipeline, encode_steps
from .._records.links import InlineFile
from .._records.profile import Profile
from .._records.reply import Delta, Flow, Reply, TextDelta
from .._records.request import Request
from .._records.wire import WireRequest
from .replies import as_deltas
from .rewriting import adopt
from .service import Service
from .validation import validate_reply

REASON_FOR_MODEL = "_reason_for_model"


class Answer:
    """What `send` returns to `wrap_request`. The request goes out on the first read.

    Iterate it for the deltas, or call `reply()`. `reply = yield from answer` passes each delta
    on and then gives the reply.
    """

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._pieces: list[str] = []
        self._reply: Reply[Any] | None = None
        self._error: Exception | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Delta:
        if self._error:
            raise self._error
        try:
            while self._reply is None:
                event = next(self._flow)
                if isinstance(event, TextDelta):
                    self._pieces.append(event.text)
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
        for _ in self:
            pass
        if self._reply is None:
            raise PluginError("wrap_request asked for the reply of an answer that it had closed")
        return self._reply

    def close(self) -> None:
        """Abandon the request. This happens anyway when `wrap_request` ends."""
        self._flow.close()


class Send:
    """The `send` of `wrap_request`. Call it to send a request through the rest of the chain."""

    def __init__(self, wrapping: "Wrapping") -> None:
        self._wrapping = wrapping

    def __call__(self, request: Request, *, max_retries: int | None = None) -> Answer:
        """`max_retries` replaces the client's for this request."""
        return self._wrapping.send(request, max_retries)

    @property
    def max_retries(self) -> int:
        """How often a request is retried, unless the call to `send` says otherwise."""
        return self._wrapping.service.max_retries

    @property
    def account(self) -> str:
        """A SHA-256 digest of the client's address and credential, which reveals neither."""
        return self._wrapping.service.account_digest()

    @property
    def has_credential_hook(self) -> bool:
        """Whether a plugin may replace the credential that `account` stands for."""
        return self._wrapping.pipeline.plugins.implements("credential")

    def check(self, request: Request) -> WireRequest:
        """Put a request through the gate and the audit, and return its bytes without sending them.

        :raises RequestError: If the request would be refused.
        """
        return self._wrapping.pipeline.wire(self._wrapping.recheck(request))

    def digest(self, request: Request) -> str:
        """Return a SHA-256 digest of all that a request would send, as a key for a cache.

        It leaves out the host, the credential and whether the request streams. It reads none of a
        stored chat's attachments.

        :raises RequestError: If the dialect cannot encode the request.
        """
        pipeline = self._wrapping.pipeline
        return digest_of(self._wrapping.recheck(request), pipeline.dialect, pipeline.base_url)

    def input_steps(self, request: Request) -> tuple[bytes, ...]:
        """Return a request's new input as the native steps that a continuation holds."""
        pending = request.continuation.pending if request.continuation else ()
        return encode_steps(self._wrapping.pipeline.dialect, request.messages, pending)

    def profile(self, model: str) -> Profile:
        """Return what is known of a model in the request's dialect."""
        pipeline = self._wrapping.pipeline
        if model == pipeline.model:
            return pipeline.gate.profile
        known = pipeline.plugins.first("model_profile", Profile, model=model)
        return Gate(pipeline.dialect.profile, known, None).profile

    def supports(self, request: Request) -> bool:
        """Return False if the request's model is known to lack something that it asks for."""
        try:
            self._wrapping.pipeline.check_capabilities(request)
        except RequestError as error:
            return not isinstance(error, CapabilityError)
        return True

    def accept(self, reply: Reply[Any]) -> Reply[Any]:
        """Check a reply of your own now, as the core otherwise does after you return it.

        :return: The reply to return, with its `parsed` output and its continuation.
        :raises OutputError: If it does not fit the request's `output` or `validate`.
        """
        return self._wrapping.accept(reply)

    def inline_files(self, request: Request, *, over: int = 0) -> list[InlineFile]:
        """Return each distinct file that a request would send inline, for use in its `links`.

        :param request: Its history and its tool results are searched too.
        :param over: Only files with more bytes than this are returned.
        """
        return inline_files(request, self._wrapping.pipeline.dialect, over)


class Wrapping:
    """`send_on` is the rest of the chain."""

    def __init__(
        self,
        pipeline: Pipeline,
        service: Service,
        request: Request,
        send_on: Callable[[Request, int | None], Flow],
    ) -> None:
        self.pipeline, self.service = pipeline, service
        self._request, self._send_on = request, send_on
        self._accepted: Reply[Any] | None = None
        self._rejection: OutputError | None = None
        self._answers: list[Answer] = []
        self._passed_on: list[str] = []
        self._has_passed_on = False

    def recheck(self, request: Request) -> Request:
        if request is self._request:
            return request
        return self.pipeline.recheck(request, self._request, "wrap_request")

    def send(self, request: Request, max_retries: int | None = None) -> Answer:
        self._answers.append(Answer(self._send_on(self.recheck(request), max_retries)))
        return self._answers[-1]

    def flow(self, wrap: Callable[[Send], object]) -> Flow:
        try:
            with foreign_errors:
                result = wrap(Send(self))
                if result is None and not self._answers:
                    result = self.send(self._request)
                if isinstance(result, Generator | Answer):
                    result = yield from self._pass_on(result)
            if not isinstance(result, Reply):
                raise PluginError(f"wrap_request must return a Reply, not {type(result).__name__}")
            reply, passed = self._checked(result), "".join(self._passed_on)
        except Exception as error:
            for answer in self._answers:  # Its error is this one, or may be this one's cause.
                if isinstance(answer._error, InteractionsError):
                    self._limit_to_what_passed(answer._error)
            if error is self._rejection and self._rejection.reply and not self._has_passed_on:
                yield from as_deltas(self._rejection.reply)  # As for a reply from the service.
            raise
        finally:
            for answer in self._answers:
                answer.close()
        if not self._has_passed_on:
            yield from as_deltas(reply)
        elif reply.text.startswith(passed) and reply.text != passed:
            yield TextDelta(reply.text[len(passed) :])
        return reply

    def _pass_on(self, events: Generator[Any, None, Any] | Answer) -> Generator[Delta, None, Any]:
        try:
            while True:
                event = next(events)
                if not isinstance(event, Delta):
                    raise PluginError(f"wrap_request may yield deltas, not {type(event).__name__}")
                if isinstance(event, TextDelta):
                    self._passed_on.append(event.text)
                self._has_passed_on = True
                yield event
        except StopIteration as end:
            return end.value
        finally:
            events.close()

    def accept(self, reply: Reply[Any]) -> Reply[Any]:
        received = [answer._reply for answer in self._answers if answer._reply]
        reply = adopt(reply, self._request, received, self.pipeline)
        try:
            self._accepted = validate_reply(reply, reply.output_json or reply.text, self._request)
        except OutputError as error:
            self._rejection = error
            raise
        return self._accepted

    def _checked(self, reply: Reply[Any]) -> Reply[Any]:
        if not any(reply is answer._reply for answer in self._answers):
            return reply if reply is self._accepted else self.accept(reply)
        passed = "".join(self._passed_on)
        others = "".join(
            "".join(each._pieces) for each in self._answers if each._reply is not reply
        )
        if reply.text not in passed and passed not in others:
            # Going on would save, and return, the very text that a guardrail had removed.
            raise PluginError(
                "wrap_request changed the deltas but returned the reply unchanged. "
                "Return reply.with_text(the text that it passed on)"
            )
        return reply

    def _limit_to_what_passed(self, error: InteractionsError) -> None:
        """An error must not carry text past a plugin that held it back or removed it."""
        error.partial_text = passed = "".join(self._passed_on)
        if error.reply and error.reply.text not in passed:
            changed = error.reply.with_text(passed)
            error.reply = adopt(changed, self._request, [error.reply], self.pipeline)
            if isinstance(error, OutputError) and changed.status == "completed":
                if self._request.reasks:  # The model wrote the text, so it may be told the reason.
                    vars(error).setdefault(REASON_FOR_MODEL, str(error))
                error.args = (
                    f"{str(error).partition(': ')[0]}: the reason could quote text that a "
                    "wrap_request plugin did not pass on, so it is left out",
                )
