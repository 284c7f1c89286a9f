import flask
import pytest

from browser_events import read_events
from google_interactions import ClosedError, RequestError
from google_interactions_flask import get_model, init_app, stream_response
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
