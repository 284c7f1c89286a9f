"""Flask: models from `app.config`, and streams as responses. It builds on the `web` plugin."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from google_interactions import Model, Stream, import_extra
from google_interactions_web import HEADERS, SETTING, EventStream, ModelCache, Private

if TYPE_CHECKING:
    import flask
else:
    flask = import_extra("flask", "flask")

__all__ = ["get_model", "init_app", "stream_response"]


def init_app(app: flask.Flask) -> None:
    """Check `app.config["GOOGLE_INTERACTIONS"]` now, rather than in the first request."""
    _models(app).load(app.config.get(SETTING))


def get_model(name: str = "default") -> Model:
    """Return a model of the current app's `GOOGLE_INTERACTIONS` setting."""
    return _models(flask.current_app).model(flask.current_app.config.get(SETTING), name)


def stream_response(stream: Stream[Any], *, reveal: Collection[Private] = ()) -> flask.Response:
    """Return a stream as server-sent events. Its tools can use `request`, `session` and `g`."""
    events = EventStream(stream, reveal=reveal)
    response = flask.current_app.response_class(
        flask.stream_with_context(iter(events)), headers=dict(HEADERS)
    )
    response.call_on_close(events.close)  # A generator that never started cleans nothing up.
    return response


def _models(app: flask.Flask) -> ModelCache:
    models: ModelCache = app.extensions.setdefault("google_interactions", ModelCache())
    return models
