"""The Files API. Each scenario deletes what it has uploaded."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from google_interactions import Client, Function, Media, MissingFileError, Model, ToolResult
from google_interactions_files import Uploads, delete_file, get_file, list_files, upload

from ..trial import Trial, expect, expect_answer, expect_error, once
from .media import RED_SQUARE

_QUESTION = "What colour is the image? One word."


def _unique_square() -> Media:
    """Return an image that no earlier run has uploaded. Readers ignore bytes after a PNG's end."""
    return Media.from_bytes((RED_SQUARE.data or b"") + os.urandom(16), "image/png")


def _uris_sent(trial: Trial) -> list[str]:
    return re.findall(r'"uri": "([^"]+/files/[^"]+)"', json.dumps(trial.sent))


@contextmanager
def _uploading_model(trial: Trial) -> Iterator[Model]:
    plugins = [trial.monitor, Uploads(over=0)]
    client = Client(base_url=trial.client.base_url, timeout=trial.client.timeout, plugins=plugins)
    with client:
        try:
            yield client.model(trial.model.name)
        finally:
            for uri in _uris_sent(trial) if trial.monitor.bodies else ():
                delete_file(client, uri, missing_ok=True)


def file_lifecycle(trial: Trial) -> None:
    media = upload(trial.client, RED_SQUARE, display_name="red square")
    try:
        file = get_file(trial.client, media)
        expect(file.display_name == "red square", f"The display name is {file.display_name!r}")
        expect(any(each.name == file.name for each in list_files(trial.client)), "It is not listed")
        expect_answer(trial.model.generate((media, _QUESTION)), "red")
    finally:
        delete_file(trial.client, media)
    expect_error(MissingFileError, lambda: trial.model.generate((media, _QUESTION)))


def file_uploaded_again(trial: Trial) -> None:
    """The service takes a name that we chose, and takes it again after a deletion."""
    with _uploading_model(trial) as model:
        first = model.generate((_unique_square(), "Say OK."))
        uris = _uris_sent(trial)
        expect(len(uris) == 1, "The image was not sent as a reference")
        delete_file(trial.client, uris[0])
        expect_answer(model.generate(_QUESTION, continuation=first.continuation), "red")
        expect(_uris_sent(trial) == uris, "The name of the deleted file was not free again")


def file_in_tool_result(trial: Trial) -> None:
    tools = [Function("take_photo", "Take a photo.")]
    with _uploading_model(trial) as model:
        first = model.generate(f"Take a photo. {_QUESTION}", tools=tools, tool_choice="required")
        results = [ToolResult(call.id, _unique_square()) for call in first.tool_calls]
        expect_answer(model.generate(results, continuation=first.continuation, tools=tools), "red")
        expect(_uris_sent(trial), "The image was not sent as a reference")


SCENARIOS = once(file_lifecycle, file_uploaded_again, file_in_tool_result)
