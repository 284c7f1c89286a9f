"""The chat in Flask, with its conversations in a SQLite file."""

import secrets

import assistant
from flask import Flask, Response, abort, render_template, request, session
from flask.typing import ResponseReturnValue

from google_interactions import Chat, InteractionsError
from google_interactions_flask import chat_response, error_response, get_model, init_app

STORAGE = f"sqlite:///{assistant.DATA / 'flask-chat.db'}"

app = Flask(__name__)
app.config.update(
    SECRET_KEY=assistant.SECRET_KEY,
    PERMANENT_SESSION_LIFETIME=assistant.COOKIE_LIFETIME,
    SESSION_REFRESH_EACH_REQUEST=False,
    SESSION_COOKIE_SAMESITE="Lax",
    SESSION_COOKIE_SECURE=bool(assistant.HOST),
    MAX_CONTENT_LENGTH=assistant.LIMITS["max_file_bytes"] + 1_000_000,
    GOOGLE_INTERACTIONS=assistant.GOOGLE_INTERACTIONS,
)
app.register_error_handler(InteractionsError, error_response)
init_app(app)


def visitor() -> str:
    """With sign-in, return the user's id here."""
    if "visitor" not in session:
        abort(403)
    return session["visitor"]


def open_chat(id: str) -> Chat:
    return assistant.open_chat(get_model(), STORAGE, visitor(), id)


@app.before_request
def refuse_other_sites() -> None:
    # A browser lets no other site add a header to a request, so this prevents CSRF.
    if request.method == "POST" and "X-Requested-With" not in request.headers:
        abort(403)


@app.after_request
def protect(response: Response) -> Response:
    response.headers.setdefault("Cache-Control", "no-store")
    response.headers["X-Frame-Options"] = "DENY"
    return response


@app.get("/")
def page() -> ResponseReturnValue:
    session.setdefault("visitor", secrets.token_hex(16))
    session.permanent = True  # Each visit renews the cookie.
    return render_template("chat.html", **assistant.LIMITS)


@app.get("/chats")
def chats() -> ResponseReturnValue:
    return assistant.list_chats(get_model(), STORAGE, visitor(), request.args.get("after"))


@app.post("/chats/<id>/rename")
def rename(id: str) -> ResponseReturnValue:
    open_chat(id).update(title=request.form.get("title", ""))
    return "", 204


@app.post("/chats/<id>/delete")
def delete(id: str) -> ResponseReturnValue:
    open_chat(id).delete()
    return "", 204


@app.route("/chats/<id>/<action>", methods=["GET", "POST"])
def chat(id: str, action: str) -> ResponseReturnValue:
    """The actions are history, send, stream, stop and file."""
    return chat_response(open_chat(id), action, reveal=["arguments"], **assistant.LIMITS)
