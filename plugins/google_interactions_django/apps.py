"""The app, for `INSTALLED_APPS`."""

from django.apps import AppConfig
from django.core import checks
from django.core.signals import request_started


class GoogleInteractionsConfig(AppConfig):
    name = "google_interactions_django"
    label = "google_interactions"
    verbose_name = "Gemini conversations"

    def ready(self) -> None:
        from .conf import check_setting
        from .request import note_last_event_id

        checks.register(check_setting)
        request_started.connect(note_last_event_id)
