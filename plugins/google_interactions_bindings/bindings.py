"""Bindings, and the models that they stand for."""

import dataclasses
import os
from collections.abc import Iterator, Mapping
from typing import Any

from google_interactions import Client, Model, RequestError

from .entries import bind, check_entry, copy_field
from .yaml_file import read_yaml


class UnknownBinding(RequestError, KeyError):
    """An unknown name. It is also a `KeyError`, as the `Mapping` interface requires."""

    __str__ = RequestError.__str__  # `KeyError.__str__` would add quotes.


@dataclasses.dataclass(frozen=True)
class Binding:
    """One named model."""

    name: str
    _settings: dict[str, Any] = dataclasses.field(repr=False)
    _plugins: list[object] = dataclasses.field(repr=False, compare=False)
    """The plugins are built once, so all the binding's clients share a budget or a rate limit."""

    @property
    def settings(self) -> dict[str, Any]:
        """A copy of the fields that the entry sets. It never holds an API key."""
        return {field: copy_field(field, value) for field, value in self._settings.items()}

    def model(self, **client_options: Any) -> Model:
        """Return the model on a new `Client`.

        Args:
            client_options: Arguments for `Client`, which override the entry's. The lists `plugins`,
                `block` and `require` are added to the entry's.

        Raises:
            RequestError: The API key is missing, or an argument is wrong.
        """
        given = {name: value for name, value in client_options.items() if value is not None}
        if "api_key" not in given and "api_key_env" in self._settings:
            given["api_key"] = self._key()
        own = {"base_url": self._settings.get("base_url"), **self._settings.get("client", {})}
        own["plugins"] = self._plugins
        for name in {"plugins", "block", "require"} & own.keys() & given.keys():
            # Adding a plugin must not remove one of the entry's, such as a redactor.
            given[name] = [*own[name], *given[name]]
        return self.bind(Client(**own | given))

    def bind(self, client: Client) -> Model:
        """Return the model on `client`, whose own key, address and plugins then apply.

        Raises:
            RequestError: The client lacks the dialect, or the model lacks a required capability.
        """
        return bind(self.name, self._settings, client)

    def _key(self) -> str:
        variable = self._settings["api_key_env"]
        if key := os.environ.get(variable, "").strip():
            return key
        # A value that does not look like a variable's name may be a pasted key, so it is not shown.
        shown = f"the variable {variable}" if variable.isupper() else "the variable that it names"
        raise RequestError(f"Binding {self.name!r}, api_key_env: {shown} is unset or empty")


class Bindings(Mapping[str, Binding]):
    """Bindings by name. Get one from `load_bindings`. Threads may share it."""

    def __init__(self, bindings: Mapping[str, Binding]) -> None:
        self._bindings = dict(bindings)
        self._models: dict[str, Model] = {}

    def __repr__(self) -> str:
        return f"<Bindings {', '.join(self)}>"

    def __getitem__(self, name: str) -> Binding:
        if name not in self._bindings:
            known = ", ".join(self) or "none"
            raise UnknownBinding(f"Unknown binding {name!r}. The known ones are: {known}")
        return self._bindings[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._bindings)

    def __len__(self) -> int:
        return len(self._bindings)

    def model(self, name: str) -> Model:
        """Return the model of the binding `name`. Later calls return the same model and client.

        Raises:
            RequestError: The name is unknown, or the API key is missing.
        """
        if name not in self._models:
            self._models.setdefault(name, self[name].model())
        return self._models[name]


def load_bindings(source: Mapping[str, Any] | str | os.PathLike[str]) -> Bindings:
    """Load and check named models. No API key is needed until a model is requested.

    Args:
        source: A mapping from names to entries, or the path of a YAML file that holds one.

    Raises:
        RequestError: The file cannot be read, or an entry is wrong.
        PluginError: The extra `yaml` or a plugin that an entry names is missing.
    """
    if isinstance(source, Bindings):
        return source
    entries = read_yaml(source) if isinstance(source, str | os.PathLike) else source
    if not isinstance(entries, Mapping):
        raise RequestError(
            f"Bindings must be a mapping of names to entries, not {type(entries).__name__}"
        )
    return Bindings(
        {name: Binding(name, *check_entry(name, each)) for name, each in entries.items()}
    )
