"""The `GOOGLE_INTERACTIONS` entry of an app's config."""

from types import EllipsisType

import flask

from google_interactions import Model
from google_interactions_web import SETTING, ModelCache


def check_setting(app: flask.Flask) -> None:
    _models(app).load(app.config.get(SETTING))


def configured_model(name: str, api_key: str | EllipsisType) -> Model:
    app = flask.current_app
    return _models(app).model(app.config.get(SETTING), name, api_key)


def _models(app: flask.Flask) -> ModelCache:
    models: ModelCache = app.extensions.setdefault("google_interactions", ModelCache())
    return models
