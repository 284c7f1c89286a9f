"""Keeps card numbers from Google, logs every exchange, and stores chats in a folder."""

import logging
import re

from google_interactions import Reply, Request, Store, hookimpl

logger = logging.getLogger(__name__)

CARD_NUMBER = re.compile(r"\b(?:\d[ -]?){12,18}\d\b")


@hookimpl
def transform_request(request: Request) -> Request:
    return request.map_text(lambda text: CARD_NUMBER.sub("[card]", text))


@hookimpl
def exchange_finished(request: Request, reply: Reply | None, error: BaseException | None) -> None:
    tokens = reply.usage.total_tokens if reply and reply.usage else 0
    logger.info("%s: %s, %d tokens", request.model, type(error).__name__ if error else "ok", tokens)


@hookimpl
def open_store(url: str) -> Store | None:
    if not url.startswith("folder:"):
        return None
    from .store import FolderStore  # Every client imports this module, so it stays light.

    return FolderStore(url.removeprefix("folder:"))
