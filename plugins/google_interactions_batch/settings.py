"""The settings that a result directory records, and which of them a later run may change."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from google_interactions import Function, HostedTool, Model, Request, hookimpl

from .version_1_hashes import version_1_hashes

TOKEN_LIMIT = "max_output_tokens"
# Only the digests of these settings are recorded, since they may be long or private.
_DIGESTED = ("system_instruction", "tools", "output", "extra")


class _RequestCapture:
    """Captures a request as the plugins leave it."""

    request: Request

    @hookimpl
    def audit_request(self, request: Request) -> None:
        self.request = request


class Settings:
    """How a batch asks its model, apart from the prompts."""

    def __init__(self, model: Model, options: Mapping[str, Any]) -> None:
        self._model, self._call_options = model, options
        probe = _RequestCapture()
        definition_hash = model.with_plugins([probe]).prepare("?", **options).definition_hash
        instruction = {**model.defaults, **options}.get("system_instruction")
        self.request = probe.request
        self.recorded: dict[str, Any] = {
            "model": model.name,
            "dialect": model.dialect,
            "system_instruction_digest": None if instruction is None else _sha256(instruction),
            "definition_hash": definition_hash,
            "options": _options_by_name(probe.request),
        }

    @property
    def token_limit(self) -> int | None:
        return self.request.settings.get(TOKEN_LIMIT)

    def differences(self, manifest: Mapping[str, Any], has_rows_to_redo: bool) -> list[str]:
        """Describe each change since `manifest` that would mix answers of two kinds."""
        old, new = _by_name(manifest), _by_name(self.recorded)
        if "options" not in manifest:  # Version 1 recorded only their hash.
            new = _by_name({**self.recorded, "options": {}})
        changed = {name for name in old | new if old.get(name) != new.get(name)} - {"service_tier"}
        before, now = old.get(TOKEN_LIMIT), new.get(TOKEN_LIMIT)
        if now is None or (has_rows_to_redo if before is None else now > before):
            changed.discard(TOKEN_LIMIT)
        return [_describe(name, old.get(name), new.get(name)) for name in sorted(changed)]

    def has_version_1_hash(self, definition_hash: str) -> bool:
        """Whether a manifest of version 1 with this hash was made with these settings."""
        return definition_hash in version_1_hashes(self._model, self._call_options)


def _options_by_name(request: Request) -> dict[str, Any]:
    options = {
        **request.settings,
        "tools": [_declaration(tool, request.dialect) for tool in request.tools] or None,
        "tool_choice": request.tool_choice,
        "output": request.output and request.output.json_schema,
        "extra": request.extra or None,
        "stream": request.stream or None,
    }
    texts = {name: json.dumps(x, sort_keys=True) for name, x in options.items() if x is not None}
    return {
        name: _sha256(text) if name in _DIGESTED else json.loads(text)
        for name, text in texts.items()
    }


def _declaration(tool: Function | HostedTool, dialect: str) -> object:
    if isinstance(tool, HostedTool):
        return tool.declarations[dialect]
    return [tool.name, tool.description, tool.schema and tool.schema.json_schema]


def _by_name(manifest: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "model": manifest.get("model"),
        "dialect": manifest.get("dialect"),
        "system_instruction": manifest.get("system_instruction_digest"),
        **manifest.get("options", {}),
    }


def _describe(name: str, before: object, now: object) -> str:
    if name in _DIGESTED:
        change = "was added" if before is None else "was removed" if now is None else "has changed"
        return f"its {name} setting {change}"
    before, now = ("not set" if value is None else repr(value) for value in (before, now))
    return f"its {name} setting was {before}, and is now {now}"


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
