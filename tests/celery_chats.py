"""The task of docs/web-chats.rst, which a test and its workers both import."""

import os

from celery import Celery

from google_interactions import BusyError, Client, ConflictError, needs_approval


@needs_approval
def refund() -> int:
    """Return the id of the process that ran it."""
    return os.getpid()


def open_chat(storage, chat_id):
    return Client(max_retries=0).model("gemini-3.6-flash").chat(storage, chat_id, tools=[refund])


def build(url):
    app = Celery(broker=url, backend=url, set_as_current=False)

    @app.task(
        name="answer",
        shared=False,
        acks_late=True,
        reject_on_worker_lost=True,
        autoretry_for=[BusyError],
        default_retry_delay=1,
        max_retries=60,
        throws=(ConflictError,),
    )
    def answer(chat_id):
        chat = open_chat(url, chat_id)
        if any(turn.status in ("running", "interrupted") for turn in chat.turns(last=1)):
            chat.resume()

    return app, answer


if "WORKER_BROKER" in os.environ:
    app, answer = build(os.environ["WORKER_BROKER"])
