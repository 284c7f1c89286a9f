import ast

import pytest

from google_interactions import CapabilityError, Client, Media, Profile, RequestError, hookimpl
from google_interactions_profiles import PROFILES


def clock():
    """Tell the time."""


USES = {
    "function_calling": {"tools": [clock]},
    "hosted_tools": {"tools": ["google_search"]},
    "structured_output": {"output": list[int]},
    "reasoning": {"thinking_level": "low"},
    "vision": {"input": [Media.from_bytes(b"pixels", "image/png")]},
    "streaming": {"stream": True},
}
COMBINED = {
    "structured_output_with_tools": {"tools": ["google_search"], "output": list[int]},
    "hosted_tools_with_functions": {"tools": ["google_search", clock]},
}


def refused(model):
    """Return the features that raise, each of which must be named with the model."""
    found = set()
    for feature, options in (USES | COMBINED).items():
        try:
            model.prepare(**{"input": "Hi"} | options)
        except CapabilityError as error:
            assert model.name in str(error) and "profile=" in str(error)
            found.add(feature)
    return found


@pytest.mark.parametrize("dialect", ["google_interactions", "google_genai"])
@pytest.mark.parametrize("name", [*PROFILES, "gemini-9-unheard-of", "gemini-2.5-flash-lite-next"])
def test_only_what_is_known_not_to_work_is_refused(client, name, dialect):
    model = client.model(name, dialect=dialect)
    lacking = {"function_calling", "structured_output"} if "-tts" in name else set()
    combined = set(COMBINED) if lacking or name == "gemini-2.5-flash-lite" else set()
    assert refused(model) == lacking | combined
    assert model.capabilities == set(USES) - lacking


@pytest.mark.parametrize("flag", USES)
def test_the_flags_and_the_gates_agree(client, flag):
    model = client.model("gemini-3.6-flash", profile={flag: False})
    assert refused(model) - set(COMBINED) == {flag} == set(USES) - model.capabilities


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("gemini-helium", "minimal low medium high xhigh"),
        ("gemini-4-neon", "low medium high xhigh"),
        ("gemini-4-carbon", "low medium high"),
        ("models/gemini-3.8-flash", "low medium high"),
        ("gemini-3.7-flash", "low medium high"),
        ("gemini-3.6-flash", "minimal low medium high"),
        ("gemini-3.1-pro-preview-customtools", "low medium high"),
        ("gemini-flash-latest", "minimal low medium high xhigh"),
    ],
)
def test_thinking_levels(client, name, levels):
    model = client.model(name)
    for level in ("minimal", "low", "medium", "high", "xhigh"):
        if level in levels.split():
            assert level.encode() in model.prepare("Hi", thinking_level=level).body
        else:
            with pytest.raises(CapabilityError, match=f"thinking_level='{level}'"):
                model.prepare("Hi", thinking_level=level)


@pytest.mark.parametrize(
    ("name", "options"),
    [("gemini-3.8-flash", {"thinking_level": "minimal"})]
    + [("gemini-2.5-flash-lite", options) for options in COMBINED.values()],
)
def test_a_refusal_sends_nothing_and_its_advice_works(gemini, client, stream, name, options):
    with pytest.raises(CapabilityError) as caught:
        client.model(name).generate("Hi", stream=stream, **options)
    assert not gemini.requests
    advice = ast.literal_eval(str(caught.value).partition("profile=")[2].removesuffix(")"))
    gemini.script("[]")
    assert client.model(name, profile=advice).generate("Hi", stream=stream, **options).text == "[]"


def test_an_override_keeps_the_other_facts_and_leaves_the_table_alone(client):
    name = "gemini-2.5-flash-lite"
    for override in (
        Profile(hosted_tools_with_functions=True),
        {"hosted_tools_with_functions": None},
    ):
        assert refused(client.model(name, profile=override)) == {"structured_output_with_tools"}
    assert refused(client.model(name)) == set(COMBINED)


@pytest.mark.parametrize("profile", [{"visoin": True}, {"vision": "no"}, ["vision"]])
def test_a_malformed_override_is_refused(client, profile):
    with pytest.raises(RequestError, match="profile"):
        client.model("gemini-3.6-flash", profile=profile)


def test_the_table_can_be_blocked_or_outranked(gemini):
    class Ours:
        @hookimpl
        def model_profile(self, model):
            return Profile(vision=False)

    name = "gemini-2.5-flash-lite"
    assert refused(Client(block=["profiles"]).model(name)) == set()
    assert refused(Client(plugins=[Ours()]).model(name)) == {"vision"}
