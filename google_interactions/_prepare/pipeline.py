"""options → Request → transforms → gate → encoding → audit → the stateless check."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from .._dialects.base import Dialect
from .._errors import PluginError, RequestError
from .._plugins.manager import Plugins
from .._records.media import MAX_REQUEST_BYTES
from .._records.messages import Message
from .._records.request import Request
from .._records.wire import WireRequest
from .conversation import arrange
from .gates import Gate
from .options import SETTINGS, check_options, merge_options
from .stateless import check_final_bytes
from .toolset import check_tools, resolve_output, resolve_tools


@dataclass(frozen=True)
class Pipeline:
    """One model's way from input to bytes."""

    model: str
    dialect: Dialect
    base_url: str
    defaults: Mapping[str, Any]
    gate: Gate
    plugins: Plugins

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
            self.model,
            self.dialect.name,
            (),
            self.defaults.get("system_instruction") if instruction is None else instruction,
            continuation,
            {name: value for name, value in merged.items() if name in SETTINGS},
            resolve_tools(merged.get("tools", ()), self.dialect.name, self.plugins),
            tuple(choice) if isinstance(choice, list) else choice,
            resolve_output(merged.get("output"), self.plugins),
            merged.get("stream", False),
            merged.get("extra", {}),
            merged.get("context"),
        )
        check_tools(request.tools, request.tool_choice, request.dialect)
        return request

    def request(self, template: Request, messages: Sequence[Message]) -> Request:
        """Add the input, and let the plugins transform the result."""
        pending = template.continuation.pending if template.continuation else ()
        said = [message for message in messages if message.role != "system"]
        request = template.replace(messages=arrange(said, pending))
        for transform in self.plugins.transforms:
            # An edit in place must not reach the model's defaults, and so other callers' requests.
            request = request.replace(
                settings=deepcopy(request.settings), extra=deepcopy(request.extra)
            )
            for changed in transform(request=request):
                request = self._recheck(changed, request)
        self.gate.check(request)
        return request

    def wire(self, request: Request) -> WireRequest:
        wire = self.dialect.encode(request, self.base_url)
        if len(wire.body) > MAX_REQUEST_BYTES:
            raise RequestError(
                f"The request has {len(wire.body):,} bytes, over the service's 100 MB. Pass large "
                "files by URI, or send less history"
            )
        self.plugins.hook.audit_request(request=request, wire=wire)
        check_final_bytes(request, wire)
        return wire

    def _recheck(self, changed: object, before: Request) -> Request:
        if not isinstance(changed, Request):
            raise PluginError("transform_request must return a Request or None")
        if (changed.dialect, changed.continuation) != (before.dialect, before.continuation):
            raise PluginError("transform_request may not change the dialect or the continuation")
        settings = check_options(changed.settings)
        if stray := settings.keys() - SETTINGS.keys():
            raise RequestError(f"{min(stray)} is a field of the request, not one of its settings")
        others = ("system_instruction", "tool_choice", "stream", "extra")
        check_options({name: getattr(changed, name) for name in others})
        tools = resolve_tools(changed.tools, changed.dialect, self.plugins)
        check_tools(tools, changed.tool_choice, changed.dialect)
        pending = changed.continuation.pending if changed.continuation else ()
        messages = arrange(changed.messages, pending)
        return changed.replace(messages=messages, settings=settings, tools=tools)
