"""The `GOOGLE_INTERACTIONS` setting."""

from types import EllipsisType

from django.conf import settings
from django.core import checks

from google_interactions import InteractionsError, Model
from google_interactions_web import SETTING, ModelCache

_models = ModelCache()


def configured_model(name: str, api_key: str | EllipsisType) -> Model:
    return _models.model(getattr(settings, SETTING, None), name, api_key)


def check_setting(**kwargs: object) -> list[checks.CheckMessage]:
    try:
        _models.load(getattr(settings, SETTING, {}))  # A project may want the store alone.
    except InteractionsError as error:
        return [checks.Error(str(error), obj=SETTING, id="google_interactions.E001")]
    return []
