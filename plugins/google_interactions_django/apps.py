"""The app, for `INSTALLED_APPS`."""

from django.apps import AppConfig
from django.core import checks


class GoogleInteractionsConfig(AppConfig):
    name = "google_interactions_django"
    label = "google_interactions"
    verbose_name = "Gemini conversations"

    def ready(self) -> None:
        from .conf import check_setting

        checks.register(check_setting)
