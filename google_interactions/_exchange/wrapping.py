"""Runs one plugin's `wrap_request`, and checks the reply that it returns."""

from collections.abc import Callable, Generator
from dataclasses import replace
from typing import Any

from .._dialects.surrogates import join_pairs
from .._errors import InteractionsError, OutputError, PluginError
from .._foreign import foreign_errors
from .._prepare.pipeline import Pipeline
from .._records.reply import Delta, Flow, Reply, TextDelta, ThoughtDelta
from .._records.request import Request
from .attempts import CLIENTS_LIMITS, RetryLimits
from .replies import as_deltas
from .rewriting import adopt
from .send import Answer, Send
from .service import Service
from .validation import validate_reply

REASON_FOR_MODEL = "_reason_for_model"


class Wrapping:
    """One call to one plugin's `wrap_request`. `send_on` is the rest of the chain."""

    def __init__(
        self,
        pipeline: Pipeline,
        service: Service,
        request: Request,
        send_on: Callable[[Request, RetryLimits], Flow],
        inner_plugins: list[object],
    ) -> None:
        self.inner_plugins = inner_plugins
        self.pipeline, self.service = pipeline, service
        self._request, self._send_on = request, send_on
        self._accepted: Reply[Any] | None = None
        self._rejection: OutputError | None = None
        self._answers: list[Answer] = []
        self._passed_on: list[str] = []
        self._thoughts_passed_on: list[str] = []
        self._has_passed_on = False
        # A generator hook removes each delta that it reads and does not yield.
        self._chooses_deltas = False

    def recheck(self, request: Request) -> Request:
        if request is self._request:
            return request
        return self.pipeline.recheck(request, self._request, "wrap_request")

    def send(self, request: Request, limits: RetryLimits = CLIENTS_LIMITS) -> Answer:
        self._answers.append(Answer(self._send_on(self.recheck(request), limits)))
        return self._answers[-1]

    def flow(self, wrap: Callable[[Send], object]) -> Flow:
        try:
            with foreign_errors:
                result = wrap(Send(self))
                if result is None and not self._answers:
                    result = self.send(self._request)
                self._chooses_deltas = isinstance(result, Generator)
                if isinstance(result, Generator | Answer):
                    result = yield from self._pass_on(result)
            if not isinstance(result, Reply):
                raise PluginError(f"wrap_request must return a Reply, not {type(result).__name__}")
            reply, passed = self._checked(result), "".join(self._passed_on)
        except Exception as error:
            # An answer's error is either this error or, possibly, its cause.
            for answer in self._answers:
                if isinstance(answer._error, InteractionsError):
                    self._limit_to_what_passed(answer._error, answer)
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
                elif isinstance(event, ThoughtDelta):
                    self._thoughts_passed_on.append(event.text)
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
        for answer in self._answers:
            if (original := answer._reply) and original.continuation is reply.continuation:
                if reply.text == original.text:
                    self._refuse_removed_text(reply, answer)
                if reply.thoughts == original.thoughts:
                    reply = self._without_removed_thoughts(reply, answer)
                if reply is original:
                    return reply
        return reply if reply is self._accepted else self.accept(reply)

    def _refuse_removed_text(self, reply: Reply[Any], answer: Answer) -> None:
        """Raise if going on would save and return the very text that a guardrail removed."""
        passed = "".join(self._passed_on)
        others = "".join("".join(each._pieces) for each in self._answers if each is not answer)
        dropped_all = self._chooses_deltas and answer._pieces and not passed
        # The deltas hold a character in halves if a follow-up began in the middle of it.
        has_passed = reply.text in passed or reply.text in join_pairs(passed)
        if not has_passed and (dropped_all or passed not in others):
            raise PluginError(
                "wrap_request changed or dropped text deltas but returned the reply unchanged. "
                "Yield all the text, or return reply.with_text(the text that it passed on)"
            )

    def _without_removed_thoughts(self, reply: Reply[Any], answer: Answer) -> Reply[Any]:
        passed = "".join(self._thoughts_passed_on)
        if not (self._chooses_deltas and reply.thoughts) or "".join(answer._thoughts) in passed:
            return reply
        return replace(reply, thoughts=[passed] if passed else [])

    def _limit_to_what_passed(self, error: InteractionsError, answer: Answer) -> None:
        """Remove from an error any text that the plugin withheld or removed."""
        error.partial_text = passed = join_pairs("".join(self._passed_on))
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
        elif error.reply:
            changed = self._without_removed_thoughts(error.reply, answer)
            if changed is not error.reply:
                error.reply = adopt(changed, self._request, [error.reply], self.pipeline)
