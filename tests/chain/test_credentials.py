import logging
import pickle

import pytest

from google_interactions import (
    APIError,
    AuthenticationError,
    CapabilityError,
    Client,
    Credential,
    Dialect,
    PluginError,
    RateLimitError,
    WireRequest,
    hookimpl,
)
from google_interactions.dialect_kit import Content, Outcome, encode_json
from google_interactions_testing import Emulator, Fail, Say


class Keys:
    """Gives its keys in turn, and notes how each attempt before failed."""

    def __init__(self, *keys):
        self.keys, self.seen = keys, []

    @hookimpl
    def credential(self, attempt, last_error):
        self.seen.append(type(last_error).__name__ if last_error else None)
        return self.keys[attempt % len(self.keys)]


def keys_sent(server):
    return [request.headers.get("x-goog-api-key") for request in server.requests]


def test_another_key_is_tried_at_once_and_is_no_retry(gemini, model_with, call):
    gemini.script(Fail(429, retry_after=59), Fail(401), "Yes.")
    keys = Keys("key-a", "key-b", "key-c")
    assert call(model_with(keys, timeout=30)).text == "Yes."
    assert keys_sent(gemini) == ["key-a", "key-b", "key-c"]
    assert keys.seen == [None, "RateLimitError", "AuthenticationError"]


@pytest.mark.parametrize(("status", "kind"), [(401, AuthenticationError), (429, RateLimitError)])
def test_rotation_ends_when_the_keys_repeat(gemini, model_with, status, kind):
    gemini.default = Fail(status)
    with pytest.raises(kind):
        model_with(Keys("key-a", "key-b")).generate("Hello")
    assert keys_sent(gemini) == ["key-a", "key-b"]


def test_none_means_the_clients_key_and_a_hook_needs_none(gemini, model_with, monkeypatch):
    gemini.default = "Yes."
    model_with(Keys(None)).generate("Hello")
    monkeypatch.delenv("GOOGLE_API_KEY")
    model_with(Keys("key-a")).generate("Hello")
    assert keys_sent(gemini) == ["emulator-key", "key-a"]


def test_a_whole_credential_replaces_the_key(gemini, model_with):
    gemini.script("Yes.")
    credential = Credential("Authorization", "Bearer a-secret-token")
    model_with(Keys(credential)).generate("Hello")
    assert gemini.requests[0].headers["authorization"] == "Bearer a-secret-token"
    assert keys_sent(gemini) == [None]
    assert "secret-token" not in repr(credential)


@pytest.mark.parametrize("inside_reply", [False, True])
def test_a_hooks_secrets_are_redacted(gemini, model_with, call, caplog, inside_reply):
    caplog.set_level(logging.DEBUG)
    echo = Fail(400, "Both secret-key-a and secret-token-b are wrong")
    gemini.script(Fail(401), Say(then=echo) if inside_reply else echo)
    keys = Keys("secret-key-a", Credential("Authorization", "Bearer secret-token-b"))
    with pytest.raises(APIError, match=r"Both \[redacted\] and \[redacted\]") as caught:
        call(model_with(keys))
    assert "secret-" not in caplog.text + repr(caught.value) + caught.value.message
    assert b"secret-" not in pickle.dumps(caught.value)


def test_a_wrong_answer_is_named(model_with):
    with pytest.raises(PluginError, match="credential must return"):
        model_with(Keys(b"bytes")).generate("Hello")


class Outside(Dialect):
    """A third party's dialect, which sends only the text and the temperature."""

    name = "outside"

    def __init__(self, url=None):
        self.url = url

    @hookimpl
    def dialects(self):
        return [self]

    def encode(self, request, base_url):
        body = {"text": request.messages[0].text, "heat": request.settings.get("temperature")}
        return WireRequest(self.name, f"{self.url or base_url}/say", encode_json(body))

    def decode(self, document):
        return Outcome(status="completed", steps=[document])

    def assembler(self):
        raise CapabilityError("It cannot stream")

    def read(self, outcomes):
        steps = outcomes[0].steps
        return Content(steps=steps, replay=steps, text=steps[0]["text"])

    def transcript(self, steps):
        return []


@pytest.fixture
def third_party():
    with Emulator(strict=False) as server:
        yield server.route("POST", "/say", lambda request: {"text": "Hi"})


def test_googles_key_never_reaches_a_third_party(third_party, gemini):
    def ask(*plugins, **settings):
        Client(plugins=plugins, **settings).model("m", dialect="outside").generate("Hello")

    ask(Outside(), base_url=third_party.url)
    ask(Outside(third_party.url))
    ask(Outside(third_party.url), api_key="google-key")
    ask(Outside(third_party.url), Keys("google-key"))
    ask(Outside(), base_url=third_party.url, api_key="their-key")
    assert keys_sent(third_party) == [None, None, None, None, "their-key"]
    assert not any("authorization" in request.headers for request in third_party.requests)


@pytest.mark.parametrize(
    "options",
    [{"seed": 1}, {"system_instruction": "Be brief."}, {"output": list[int]}, {"extra": {"a": 1}}],
    ids=lambda options: next(iter(options)),
)
def test_an_option_that_a_dialect_ignores_is_refused(third_party, options):
    model = Client(base_url=third_party.url, plugins=[Outside()]).model("m", dialect="outside")
    with pytest.raises(CapabilityError, match=f"ignores the option {next(iter(options))}"):
        model.generate("Hello", temperature=0.5, **options)
    assert model.generate("Hello", temperature=0.5).text == "Hi"
    assert len(third_party.requests) == 1


def test_a_hook_that_makes_a_new_token_each_time_does_not_flood_the_service(gemini):
    class Mint:
        @hookimpl
        def credential(self, attempt):
            return Credential("Authorization", f"Bearer token-{attempt}")

    gemini.default = Fail(429, retry_after=600)
    with pytest.raises(RateLimitError):
        Client(plugins=[Mint()]).model("m").generate("Hello")
    assert len(gemini.requests) == 4
