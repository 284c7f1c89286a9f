"""The models that a framework's setting names."""

import os
from typing import Any

from google_interactions import Model, RequestError
from google_interactions_bindings import load_bindings

SETTING = "GOOGLE_INTERACTIONS"

_CLIENT_VARIABLES = ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL")


class ModelCache:
    """Keeps each model, and so its connections, while the setting and the environment stay put.

    Tests replace both. A client that outlived them would call another test's emulator, or Google.
    """

    def __init__(self) -> None:
        self._loaded: _Loaded | None = None

    def load(self, setting: object) -> None:
        """Check the setting's value, without needing a key."""
        self._load(setting)

    def model(self, setting: object, name: str) -> Model:
        """Return the model that the setting's value has under this name."""
        return self._load(setting).model(name)

    def _load(self, setting: object) -> "_Loaded":
        loaded = self._loaded
        if loaded is None or loaded.setting is not setting:
            loaded = self._loaded = _Loaded(setting)
        return loaded


class _Loaded:
    def __init__(self, setting: Any) -> None:
        if setting is None:
            example = {"default": {"model": "gemini-3.6-flash"}}
            raise RequestError(f"The {SETTING} setting is missing. For example: {example}")
        self.setting = setting
        self._bindings = load_bindings(setting)
        keys = {binding.settings.get("api_key_env") for binding in self._bindings.values()}
        self._variables = (*_CLIENT_VARIABLES, *filter(None, keys))
        self._models: dict[str, tuple[list[str | None], Model]] = {}

    def model(self, name: str) -> Model:
        environment = [os.environ.get(variable) for variable in self._variables]
        kept = self._models.get(name)
        if kept is None or kept[0] != environment:
            kept = self._models[name] = environment, self._bindings[name].model()
        return kept[1]
