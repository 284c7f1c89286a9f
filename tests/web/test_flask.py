import sqlite3
import threading

import flask
import pytest

from browser_events import read_events, wait_until
from google_interactions import ClosedError, RequestError
from google_interactions_flask import error_response, get_model, init_app, stream_response
from google_interactions_testing import Call, Emulator, Say


def create_app(**entry):
    app = flask.Flask(__name__)
    app.config["GOOGLE_INTERACTIONS"] = {"default": {"model": "gemini-3.6-flash", **entry}}
    init_app(app)
    return app


def test_each_app_keeps_its_own_models(gemini):
    first, second = create_app(), create_app(model="gemini-2.5-pro")
    with first.app_context():
        kept = get_model()
    with second.app_context():
        assert get_model().name == "gemini-2.5-pro"
    with first.app_context():
        assert get_model() is kept
        first.config["GOOGLE_INTERACTIONS"] = {"other": {"model": "gemini-2.5-flash"}}
        assert get_model("other").name == "gemini-2.5-flash"
        with pytest.raises(RequestError, match="'default'.*other"):
            get_model()


def test_a_model_follows_the_environment(gemini, monkeypatch):
    with create_app(api_key_env="OWN_KEY").app_context(), Emulator(default="Second") as second:
        gemini.default = "First"
        for key in ("one", "two"):
            monkeypatch.setenv("OWN_KEY", key)
            assert get_model().generate("Hi").text == "First"
            assert gemini.requests[-1].headers["x-goog-api-key"] == key
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", second.url)
        assert get_model().generate("Hi").text == "Second"


def test_a_bad_setting_fails_at_start_up():
    with pytest.raises(RequestError, match="options.store"):
        create_app(options={"store": True})
    with pytest.raises(RequestError, match="GOOGLE_INTERACTIONS setting is missing"):
        init_app(flask.Flask(__name__))


@pytest.mark.parametrize("parallel", [False, True])
def test_tools_have_the_context(gemini, parallel):
    app = create_app()

    def who() -> str:
        return f"{flask.g.user} {flask.request.args['page']}"

    @app.get("/")
    def view():
        flask.g.user = "user-7"
        stream = get_model().run_stream("Hi", tools=[who], parallel=parallel)
        return stream_response(stream, reveal=["results"])

    gemini.script(Say(calls=[Call("who"), Call("who")]), "Done.")
    events = dict(read_events([app.test_client().get("/?page=3").data]))
    assert events["tool_result"]["result"] == "user-7 3"


def test_a_response_that_is_never_read_closes_its_call(gemini, model):
    gemini.script(Say("a b", pace=60))
    app = create_app()
    with model.stream("Hi") as stream:
        app.get("/")(lambda: stream_response(stream))
        app.test_client().head("/").close()
        with pytest.raises(ClosedError):
            stream.reply()


def test_a_background_turn_has_its_own_context_and_teardown(gemini):
    app, torn_down, request_ended = create_app(), [], threading.Event()

    def database():
        if "db" not in flask.g:
            flask.g.db = sqlite3.connect(":memory:")
        return flask.g.db

    @app.teardown_appcontext
    def close_database(error):
        flask.g.pop("db").close()  # This fails on any thread but the one that opened it.
        torn_down.append(error)

    def who() -> str:
        assert request_ended.wait(30)
        [number] = database().execute("SELECT 42").fetchone()
        return f"{flask.g.user} {flask.request.args['page']} {number}"

    @app.get("/")
    def view():
        flask.g.user = "user-7"
        database()
        get_model().chat(tools=[who]).start("Hi")
        return "Started"

    gemini.script(Call("who"), "Done.")
    assert app.test_client().get("/?page=3").text == "Started"
    request_ended.set()
    wait_until(lambda: len(torn_down) == 2)
    assert torn_down == [None, None]
    assert gemini.requests[1].json["input"][-1]["result"][0]["text"] == "user-7 3 42"


def test_a_tenants_key_shares_connections_and_needs_no_other_key(gemini):
    gemini.default = "Hello"
    with create_app(api_key_env="UNSET_KEY", options={"seed": 7}).app_context():
        for key in ("first", "second"):
            get_model(api_key=key).generate("Hi")
        with pytest.raises(RequestError):
            get_model(api_key=None)
        with pytest.raises(RequestError, match="UNSET_KEY"):
            get_model()
    sent = [(each.headers["x-goog-api-key"], each.connection) for each in gemini.requests]
    assert sent == [("first", 1), ("second", 1)]
    assert gemini.requests[1].json["generation_config"]["seed"] == 7


def test_error_response(caplog):
    app = create_app()
    app.register_error_handler(RequestError, error_response)
    app.get("/")(lambda: get_model())
    response = app.test_client().get("/")
    assert (response.status_code, response.json["code"]) == (500, "failed")
    assert "GOOGLE_API_KEY" in caplog.text
    assert "GOOGLE_API_KEY" not in response.text
