"""The models that a framework's setting names."""

import os
from types import EllipsisType
from typing import Any

from google_interactions import Client, InteractionsError, Model, RequestError
from google_interactions_bindings import load_bindings

from .errors import logger

SETTING = "GOOGLE_INTERACTIONS"

_CLIENT_VARIABLES = ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL")


class ModelCache:
    """Caches each model, and so its connections, until the setting or the environment changes.

    Tests replace both. A client that outlived them would call another test's emulator, or Google.
    """

    def __init__(self) -> None:
        self._loaded: _Loaded | None = None

    def load(self, setting: object) -> None:
        """Check the value of the `setting`, without needing an API key.

        Raises:
            RequestError: The setting is wrong or missing.
        """
        self._load(setting)

    def model(self, setting: object, name: str, api_key: str | EllipsisType = ...) -> Model:
        """Return a model that the setting names.

        Args:
            setting: The value of the framework's setting.
            name: The entry's name.
            api_key: A tenant's key. The model then uses that key alone, and shares its connections
                with the other tenants' models.

        Raises:
            RequestError: The setting, the name or the key is wrong or missing. The error is also
                logged, because Django does not print a view's exception unless `DEBUG` is on.
        """
        try:
            loaded = self._load(setting)
            return loaded.model(name) if api_key is ... else loaded.tenants_model(name, api_key)
        except InteractionsError as error:
            logger.error("The model %r of %s cannot be used: %s", name, SETTING, error)
            raise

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
        self._models: dict[tuple[str, str | None], tuple[list[str | None], Model]] = {}

    def model(self, name: str, api_key: str | None = None) -> Model:
        environment = [os.environ.get(variable) for variable in self._variables]
        kept = self._models.get((name, api_key))
        if kept is None or kept[0] != environment:
            model = self._bindings[name].model(api_key=api_key)
            kept = self._models[name, api_key] = environment, model
        return kept[1]

    def tenants_model(self, name: str, api_key: str) -> Model:
        # The shared client has a placeholder, so the site needs no key of its own.
        shared: Client = self.model(name, "replaced-by-each-tenant").client
        return self._bindings[name].bind(shared.with_options(api_key=api_key))
