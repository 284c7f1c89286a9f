"""From options and input to a `Request`, and from that to audited bytes."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from .._dialects.base import Dialect
from .._errors import PluginError, RequestError
from .._foreign import foreign_errors
from .._plugins.manager import Plugins
from .._records.calls import ToolCall
from .._records.continuation import Continuation
from .._records.messages import Message
from .._records.profile import Profile
from .._records.request import Request
from .._records.wire import WireRequest
from .conversation import arrange
from .gates import Gate
from .ignored_options import refuse_ignored_options
from .options import SETTINGS, check_options, merge_options
from .sizes import check_encoded_size
from .stateless import check_final_bytes
from .toolset import check_tools, may_block_loop, resolve_output, resolve_tools


@dataclass(frozen=True)
class Pipeline:
    """Turns one model's input and options into a `Request`, and that into audited bytes."""

    model: str
    dialect: Dialect
    base_url: str
    defaults: Mapping[str, Any]
    gate: Gate
    plugins: Plugins
    timeout: float
    """The time limit of a call that gives none."""

    def template(self, messages: Sequence[Message], options: Mapping[str, Any]) -> Request:
        """Return a request with everything but its input. `options` are checked already."""
        merged = merge_options(self.defaults, options)
        continuation = merged.get("continuation")
        if continuation and continuation.dialect != self.dialect.name:
            raise RequestError(
                f"The continuation is from the {continuation.dialect} dialect, and cannot go on "
                f"in {self.dialect.name}"
            )
        instruction = options.get("system_instruction")
        if system := [message.text for message in messages if message.role == "system"]:
            if instruction is not None:
                raise RequestError("Give a system message or system_instruction, but not both")
            instruction = "\n\n".join(system)
        if instruction is None and continuation:
            instruction = continuation.system_instruction
        choice = merged.get("tool_choice")
        request = Request(
            model=self.model,
            dialect=self.dialect.name,
            messages=(),
            system_instruction=(
                self.defaults.get("system_instruction") if instruction is None else instruction
            ),
            continuation=continuation,
            settings={name: value for name, value in merged.items() if name in SETTINGS},
            tools=resolve_tools(
                merged.get("tools", ()),
                self.dialect.name,
                self.plugins,
                merged.get("timeout", self.timeout),
            ),
            tool_choice=tuple(choice) if isinstance(choice, list) else choice,
            output=resolve_output(
                merged.get("output"), self.plugins, check_dict="reasks" in merged
            ),
            stream=merged.get("stream", False),
            extra=merged.get("extra", {}),
            context=merged.get("context"),
            validate=merged.get("validate"),
            reasks=merged.get("reasks", 0),
        )
        check_tools(request.tools, request.tool_choice, request.dialect)
        return request

    def request(self, template: Request, messages: Sequence[Message]) -> Request:
        """Add the input, and let the plugins transform the result."""
        pending = template.continuation.pending if template.continuation else ()
        said = [message for message in messages if message.role != "system"]
        return self.transform(template.replace(messages=arrange(said, pending)))

    def transform(self, request: Request) -> Request:
        for transform in self.plugins.one_by_one("transform_request"):
            # An edit in place must not reach the model's defaults, and so other callers' requests.
            request = request.replace(
                settings=deepcopy(request.settings), extra=deepcopy(request.extra)
            )
            with foreign_errors:
                answers = transform(request=request)
            for changed in answers:
                request = self.recheck(changed, request, "transform_request")
        return request

    def may_block_loop(self, options: Mapping[str, Any]) -> bool:
        return may_block_loop(options.get("tools", self.defaults.get("tools", ())))

    def check_early(self, messages: Sequence[Message], options: Mapping[str, Any]) -> None:
        """Raise the errors that do not depend on the history. No `transform_request` hook runs."""
        if self.may_block_loop(options):  # The tools are then checked on the call's own thread.
            options = {**options, "tools": (), "tool_choice": "auto"}
        template = self.template(messages, options)
        if not any(map(self.plugins.implements, ("transform_request", "wrap_request"))):
            self.check_capabilities(template.replace(messages=tuple(messages)))

    def check_capabilities(self, request: Request) -> None:
        """Check a request against the profile of its model, which a plugin may have changed."""
        gate = self.gate
        if request.model != self.model:
            profile = self.plugins.first("model_profile", Profile, model=request.model)
            gate = Gate(self.dialect.profile, profile, None)
        gate.check(request)

    def wire(self, request: Request) -> WireRequest:
        """Return the bytes of a request that is really sent, after every check on it."""
        if request.links:
            from .linking import apply_links

            request = apply_links(request, self.dialect)
        self.check_capabilities(request)
        wire = self.dialect.encode(request, self.base_url)
        if not self.dialect.encodes_every_option:
            refuse_ignored_options(request, self.dialect, self.base_url)
        check_encoded_size(request, self.dialect, len(wire.encoded))
        with foreign_errors:
            self.plugins.hook.audit_request(request=request, wire=wire)
        check_final_bytes(request, wire)
        return wire

    def recheck(self, changed: object, before: Request, hook: str) -> Request:
        """Check a request that a plugin changed, as the caller's own was checked."""
        if not isinstance(changed, Request):
            raise PluginError(f"{hook} must give a Request, not {type(changed).__name__}")
        if changed.dialect != before.dialect or not _follows(changed, before, hook):
            raise PluginError(f"{hook} may not change the dialect or the continuation")
        settings = check_options(changed.settings)
        if stray := settings.keys() - SETTINGS.keys():
            raise RequestError(f"{min(stray)} is a field of the request, not one of its settings")
        others = ("system_instruction", "tool_choice", "stream", "extra")
        check_options({name: getattr(changed, name) for name in others})
        tools = resolve_tools(changed.tools, changed.dialect, self.plugins, self.timeout)
        check_tools(tools, changed.tool_choice, changed.dialect)
        pending = changed.continuation.pending if changed.continuation else ()
        messages = arrange(
            changed.messages, pending, is_history=before.messages[-1].role == "assistant"
        )
        return changed.replace(messages=messages, settings=settings, tools=tools)


def encode_steps(
    dialect: Dialect, messages: Sequence[Message], pending: Sequence[ToolCall] = ()
) -> tuple[bytes, ...]:
    """Return messages as native steps for a history. They answer the `pending` calls."""
    before = Continuation(dialect.name, None, outlines=(), pending=tuple(pending))
    request = Request(
        model="model", dialect=dialect.name, messages=tuple(messages), continuation=before
    )
    return dialect.encode(request, "https://unused.invalid/v1beta").steps


def _follows(changed: Request, before: Request, hook: str) -> bool:
    """Whether the history is unchanged, or was only extended by a `wrap_request` plugin."""
    if changed.continuation == before.continuation:
        return True
    earlier = before.continuation.outlines if before.continuation else ()
    later = changed.continuation.outlines if changed.continuation else ()
    return hook == "wrap_request" and len(later) > len(earlier) and later[: len(earlier)] == earlier
