"""A scripted emulator of the service, for tests. It is not a model."""

from .emulator import Emulator
from .files import Files, UploadedFile
from .script import Action, Call, Cite, Fail, HangUp, Raw, Received, Say, sse

__all__ = [
    "Action",
    "Call",
    "Cite",
    "Emulator",
    "Fail",
    "Files",
    "HangUp",
    "Raw",
    "Received",
    "Say",
    "UploadedFile",
    "sse",
]
