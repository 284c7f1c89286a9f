"""What a wire format provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar

from google_interactions import Chat, Event, Turn

from .errors import VisitorError
from .http import WebRequest
from .presenter import Presenter
from .submission import Limits, Submission


class Protocol(ABC):
    """One response's wire format. An empty string means that there is nothing to send."""

    headers: ClassVar[Mapping[str, str]] = MappingProxyType({})
    can_skip: ClassVar[bool] = False
    """Whether a reader can join in the middle of a turn, by an event's id."""

    def __init__(self, presenter: Presenter) -> None:
        self.presenter = presenter

    @abstractmethod
    def read(self, request: WebRequest, chat: Chat[Any], limits: Limits) -> Submission:
        """Return what a posted request asks for."""

    @abstractmethod
    def history(self, turns: Sequence[Turn]) -> object:
        """Return the saved turns as JSON data."""

    @abstractmethod
    def start(self, turn_id: str | None, event_id: str | None) -> str:
        """Return the first frames."""

    @abstractmethod
    def event(self, event: Event, event_id: str | None) -> str:
        """Return the frames for an event."""

    @abstractmethod
    def waiting(self, reason: str | None) -> str:
        """Return the frames that say why the turn is held back, or that it no longer is."""

    @abstractmethod
    def partial(self, value: object) -> str:
        """Return the frames for the structured output so far."""

    @abstractmethod
    def done(self, ending: dict[str, Any]) -> str:
        """Return the last frames of an answer, from `Presenter.ending`."""

    @abstractmethod
    def error(self, error: VisitorError) -> str:
        """Return the last frames after a failure."""
