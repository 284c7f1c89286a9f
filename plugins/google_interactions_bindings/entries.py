"""The checks on one entry. No message quotes a value that may be a key."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from marshmallow import Schema, ValidationError, fields, pre_load, validate

from google_interactions import CapabilityError, Client, Model, PluginError, Profile, RequestError

from .named_plugins import as_list, build_plugins

_CAPABILITIES = [f.name for f in dataclasses.fields(Profile) if f.name != "thinking_levels"]
_GOOGLE_KEY = re.compile(r"AIza[\w-]{30}")
_NO_KEYS = "a binding never holds a key. Put it in an environment variable, named by api_key_env"
_NOWHERE = "https://bindings.invalid"
# These would reach `Client.model` as its own arguments.
_NOT_OPTIONS = ("self", "name", "dialect", "profile")


class _ClientSettings(Schema):
    error_messages = {
        "unknown": "Unknown field. Here go max_retries, max_response_bytes, plugins, block and "
        "require."
    }

    max_retries = fields.Raw()
    max_response_bytes = fields.Raw()
    plugins = fields.List(fields.Raw())
    block = fields.List(fields.String())
    require = fields.List(fields.String())

    @pre_load
    def _list_the_plugins(self, data: Any, **_: object) -> Any:
        has_plugins = isinstance(data, Mapping) and "plugins" in data
        return {**data, "plugins": as_list(data["plugins"])} if has_plugins else data


class _EntrySchema(Schema):
    error_messages = {
        "unknown": "Unknown field. An entry has model, dialect, base_url, api_key_env, client, "
        "options, profile and requires."
    }

    model = fields.String(
        required=True, validate=validate.Regexp(r"\S+\Z", error="Not a model's name.")
    )
    dialect = fields.String(allow_none=True)
    base_url = fields.String(allow_none=True)
    # Never null: a name left blank must not select the default key.
    api_key_env = fields.String(
        validate=validate.Regexp(
            r"[A-Za-z_][A-Za-z0-9_]*\Z", error="Not a variable's bare name, such as MY_GEMINI_KEY."
        )
    )
    client = fields.Nested(_ClientSettings, allow_none=True)
    options = fields.Dict(allow_none=True)
    profile = fields.Dict(allow_none=True)
    requires = fields.List(fields.String(validate=validate.OneOf(_CAPABILITIES)), allow_none=True)


_ENTRY = _EntrySchema()


def check_entry(name: object, entry: object) -> tuple[dict[str, Any], list[object]]:
    """Return the fields that are set, and the entry's plugins as objects."""
    if not isinstance(name, str) or not name.strip():
        raise RequestError(f"A binding's name must be text, not {name!r}. In YAML, quote it")
    if not isinstance(entry, Mapping):
        raise RequestError(
            f"Binding {name!r} must be a mapping, such as {{'model': 'gemini-3.6-flash'}}, "
            f"not {type(entry).__name__}"
        )
    copied = {}
    for field, value in entry.items():
        with _naming_field(name, field):
            copied[field] = copy_field(field, value)
    try:
        settings = {field: each for field, each in _ENTRY.load(copied).items() if each is not None}
    except ValidationError as error:
        problems = " ".join(_problems(error.messages, ""))
        raise RequestError(f"Binding {name!r}, {problems}") from None
    # The core validates the settings, through a dummy client. The environment is not consulted,
    # because it may not be set up yet.
    own = settings.get("client", {})
    with _naming_field(name, "client.plugins"):
        plugins = build_plugins(own.get("plugins", ()))
    with _naming_field(name, "client"):
        client = Client("never-sent", base_url=_NOWHERE, **own | {"plugins": plugins})
    with _naming_field(name, "base_url"):
        client.with_options(base_url=settings.get("base_url"))
    for field in ("dialect", "profile"):
        with _naming_field(name, field):
            client.model(settings["model"], **_only(settings, field))
    for option, value in settings.get("options", {}).items():
        with _naming_field(name, f"options.{option}"):
            if option in _NOT_OPTIONS:
                raise RequestError("not an option of a call")
            client.model(settings["model"], **{option: value})
    bind(name, settings, client)
    return settings, plugins


def bind(name: str, settings: Mapping[str, Any], client: Client) -> Model:
    chosen = _only(settings, "dialect", "profile")
    with _naming_field(
        name, "dialect"
    ):  # The rest is checked already, but this client may block it.
        model = client.model(settings["model"], **chosen, **settings.get("options", {}))
    with _naming_field(name, "requires"):
        for capability in settings.get("requires", ()):
            if getattr(model.profile, capability) is False:
                raise CapabilityError(
                    f"{model.name} on the {model.dialect} dialect does not support {capability}. "
                    f"If that is out of date, set {capability} to true in the entry's profile"
                )
    return model


@contextmanager
def _naming_field(name: str, field: object) -> Iterator[None]:
    try:
        yield
    except (RequestError, PluginError) as error:
        raise type(error)(f"Binding {name!r}, {field}: {error}") from None
    except RecursionError:
        raise RequestError(f"Binding {name!r}, {field}: it is nested too deeply") from None


def _only(settings: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: settings[name] for name in names if name in settings}


def copy_field(key: object, value: object) -> object:
    """Copy the mappings and lists in a value, but not an object such as a tool. Refuse a key."""
    if not isinstance(key, str):
        raise RequestError(f"the key {key!r} must be text. In YAML, quote it")
    if key == "api_key" and not isinstance(value, Mapping):  # A schema may have such a property.
        raise RequestError(_NO_KEYS)
    if isinstance(value, Mapping):
        return {inner: copy_field(inner, item) for inner, item in value.items()}
    if isinstance(value, list | tuple):
        return [copy_field(key, item) for item in value]
    if isinstance(value, str) and _GOOGLE_KEY.search(value):
        raise RequestError(_NO_KEYS)
    return value


def _problems(messages: Any, path: str) -> Iterator[str]:
    if isinstance(messages, dict):
        for key, inner in messages.items():
            yield from _problems(inner, f"{path}[{key}]" if path else key)
    else:
        yield f"{path}: {' '.join(messages)}"
