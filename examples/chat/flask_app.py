"""The chat in Flask, with its conversations in a SQLite file."""

import secrets

import assistant
from flask import Flask, Response, abort, render_template, request, session
from flask.typing import ResponseReturnValue

from google_interactions import Chat
from google_interactions_flask import get_model, init_app, stream_response
from google_interactions_web import message_data

app = Flask(__name__)
app.config.update(
    SECRET_KEY=assistant.SECRET_KEY,
    SESSION_COOKIE_SAMESITE="Lax",
    MAX_CONTENT_LENGTH=100_000,
    GOOGLE_INTERACTIONS=assistant.GOOGLE_INTERACTIONS,
)
init_app(app)


def visitors_chat() -> Chat:
    # The id comes from the signed cookie alone, so a visitor cannot name another's.
    if "visitor" not in session:
        abort(403)
    storage = f"sqlite:///{assistant.DATA / 'flask-chat.db'}"
    return get_model().chat(storage=storage, id=session["visitor"], window=50)


@app.before_request
def check_csrf_token() -> None:
    if request.method == "POST":
        given, expected = request.headers.get("X-CSRFToken", ""), session.get("csrf_token")
        if not expected or not secrets.compare_digest(given.encode(), expected.encode()):
            abort(403)


@app.after_request
def protect(response: Response) -> Response:
    response.headers.setdefault("Cache-Control", "no-store")
    response.headers["X-Frame-Options"] = "DENY"
    return response


@app.get("/")
def page() -> ResponseReturnValue:
    session.setdefault("visitor", assistant.new_token())
    token = session.setdefault("csrf_token", assistant.new_token())
    return render_template("chat.html", framework="Flask", csrf_token=token)


@app.get("/history")
def history() -> ResponseReturnValue:
    return {"messages": [message_data(each) for each in visitors_chat().messages]}


@app.post("/send")
def send() -> ResponseReturnValue:
    message = request.form.get("message", "")
    if not assistant.is_acceptable(message):
        return assistant.BAD_MESSAGE, 400
    return stream_response(visitors_chat().stream(message))


@app.post("/clear")
def clear() -> ResponseReturnValue:
    visitors_chat().delete()
    return "", 204
