"""The module that a run and its workers both import."""

import os

from celery import Celery

from google_interactions import Client, hookimpl
from google_interactions_celery import CeleryBatch


class Fragile:
    @hookimpl
    def exchange_starting(self, request):
        if request.messages[0].text == "poison":
            os._exit(1)


def build(url, seed=1, name="echo", lost_after=2):
    app = Celery(broker=url, backend=url, set_as_current=False)
    model = Client(max_retries=0, plugins=[Fragile()]).model("gemini-3.6-flash")
    return app, CeleryBatch(app, name, model, attach=["file"], seed=seed, lost_after=lost_after)


if "WORKER_BROKER" in os.environ:
    app, batch = build(os.environ["WORKER_BROKER"])
