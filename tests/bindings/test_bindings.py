import json
import sys

import pytest

from google_interactions import (
    CapabilityError,
    InteractionsError,
    PluginError,
    RequestError,
    ServerError,
    hookimpl,
)
from google_interactions_bindings import load_bindings
from google_interactions_testing import Emulator, Fail

FLASH = {"model": "gemini-3.6-flash"}
KEY = "AIza" + "x" * 35
YAML = """\
# Shared by the site and the workers.
fast: &fast
  model: gemini-3.6-flash
  options:
    system_instruction: Svar på norsk.
    temperature: 0
    tools: [google_search]
legacy:
  <<: *fast
  model: gemini-3.8-flash
  dialect: google_genai
  api_key_env: TEAM_KEY
  base_url:
  profile: {vision: false}
  requires: [streaming]
"""
OPTIONS = {"system_instruction": "Svar på norsk.", "temperature": 0, "tools": ["google_search"]}
MAPPING = {
    "fast": FLASH | {"options": OPTIONS},
    "legacy": {
        "model": "gemini-3.8-flash",
        "dialect": "google_genai",
        "api_key_env": "TEAM_KEY",
        "options": OPTIONS,
        "profile": {"vision": False},
        "requires": ["streaming"],
    },
}


@pytest.fixture
def load_file(tmp_path):
    def load(content):
        path = tmp_path / "models.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_bindings(path)

    return load


def settings(bindings):
    return {name: binding.settings for name, binding in bindings.items()}


@pytest.mark.parametrize(
    "content",
    [
        YAML,
        YAML.replace("\n", "\r\n").encode("utf-8-sig"),
        YAML.encode("utf-16"),
        json.dumps(MAPPING),
    ],
    ids=["plain", "windows", "utf-16", "json"],
)
def test_a_file_reads_the_same_as_a_mapping_and_neither_needs_a_key(load_file, content):
    assert settings(load_file(content)) == settings(load_bindings(MAPPING)) == MAPPING


def test_each_field_takes_effect(gemini, monkeypatch):
    monkeypatch.setenv("TEAM_KEY", "the-team-key")
    with Emulator("Hei.") as other:
        bindings = load_bindings({"legacy": MAPPING["legacy"] | {"base_url": other.url}})
        model = bindings.model("legacy")
        assert model.generate("Hi").text == "Hei."
    (request,) = other.requests
    assert request.path == "/v1beta/models/gemini-3.8-flash:generateContent"
    assert request.headers["x-goog-api-key"] == "the-team-key"
    assert request.json["generationConfig"]["temperature"] == 0
    assert "vision" not in model.capabilities
    assert "the-team-key" not in repr([bindings, bindings["legacy"], settings(bindings)])
    assert not gemini.requests


@pytest.mark.parametrize("value", [None, "", " "])
def test_a_named_variable_never_falls_back_to_the_default_key(gemini, monkeypatch, value):
    monkeypatch.delenv("TEAM_KEY", raising=False)
    if value is not None:
        monkeypatch.setenv("TEAM_KEY", value)
    bindings = load_bindings(MAPPING)
    for make in (lambda: bindings.model("legacy"), lambda: bindings["legacy"].model(api_key=None)):
        with pytest.raises(RequestError, match="'legacy', api_key_env: the variable TEAM_KEY is"):
            make()
    monkeypatch.setenv("TEAM_KEY", "set-later")
    assert bindings.model("legacy").name == "gemini-3.8-flash"


def test_loading_ignores_the_environment(monkeypatch):
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", "not a URL")
    assert list(load_bindings(MAPPING)) == ["fast", "legacy"]


def test_models_by_name_share_a_client_and_a_binding_makes_a_new_one(gemini):
    class Watcher:
        seen = []

        @hookimpl
        def audit_request(self, request):
            self.seen.append(request.model)

    gemini.default = "Hei."
    bindings = load_bindings(MAPPING)
    bindings.model("fast").generate("Hi")
    bindings.model("fast").generate("Hi")
    bindings["legacy"].model(api_key="given-key", plugins=[Watcher()]).generate("Hi")
    assert [request.connection for request in gemini.requests] == [1, 1, 2]
    assert gemini.requests[2].headers["x-goog-api-key"] == "given-key"
    assert Watcher.seen == ["gemini-3.8-flash"]


def test_bindings_are_a_mapping_that_nobody_can_change():
    source = {"fast": FLASH | {"options": {"stop_sequences": ["a"]}}}
    bindings = load_bindings(source)
    source["fast"]["options"]["stop_sequences"].append("b")
    bindings["fast"].settings["options"]["stop_sequences"].append("c")
    assert bindings["fast"].settings["options"] == {"stop_sequences": ["a"]}
    assert ("slow" in bindings, bindings.get("slow"), len(bindings)) == (False, None, 1)
    assert load_bindings(bindings) is bindings
    with pytest.raises(RequestError, match="^Unknown binding 'slow'. The known ones are: fast$"):
        bindings.model("slow")


def test_a_mapping_may_hold_functions_and_types(gemini):
    def clock():
        """Tell the time."""

    gemini.script("[1]")
    entry = FLASH | {"options": {"tools": [clock], "output": list[int]}}
    assert load_bindings({"a": entry}).model("a").generate("Hi").parsed == [1]
    assert gemini.requests[0].json["tools"][0]["name"] == "clock"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"model": None}, "model: "),
        ({"model": 3.6}, "model: "),
        ({"model": ""}, "model: "),
        ({"modle": "x"}, "modle: Unknown field"),
        ({"dialect": "openai"}, "dialect: .*google_genai, google_interactions"),
        ({"base_url": "example.com"}, "base_url: "),
        ({"api_key_env": None}, "api_key_env: "),
        ({"api_key_env": "${TEAM_KEY}"}, "api_key_env: Not a variable's bare name"),
        ({"options": ["seed"]}, "options: "),
        ({"options": {"temprature": 1}}, "options.temprature: .*Did you mean 'temperature'"),
        ({"options": {"seed": "1"}}, "options.seed: "),
        ({"options": {"dialect": "google_genai"}}, "options.dialect: "),
        ({"options": {"labels": {1: "a"}}}, "options: the key 1 must be text"),
        ({"profile": {"vision": "no"}}, "profile: .*vision"),
        ({"requires": "vision"}, "requires: "),
        ({"requires": ["vision", "magic"]}, r"requires\[1\]: Must be one of: function_calling"),
        ({"store": True}, "store: "),
        ({"background": True}, "background: "),
        ({"options": {"store": True}}, "options.store: store must be False"),
        ({"options": {"store": None}}, "options.store: store must be False"),
        ({"options": {"background": True}}, "options.background: .*needs state"),
        ({"options": {"extra": {"previous_interaction_id": "a"}}}, "options.extra: .*needs state"),
    ],
)
def test_an_error_names_the_entry_and_the_field(fields, message):
    with pytest.raises(RequestError, match=f"^Binding 'bad', {message}"):
        load_bindings({"good": FLASH, "bad": FLASH | fields})


@pytest.mark.parametrize("source", [None, [FLASH], FLASH, {"a": None}, {1: FLASH}, {"a": {}}])
def test_a_source_of_the_wrong_shape(source):
    with pytest.raises(RequestError, match="(?i)binding"):
        load_bindings(source)


def test_a_required_capability_fails_on_load_only_if_it_is_ruled_out():
    entry = {"model": "gemini-2.5-flash-lite", "requires": ["structured_output_with_tools"]}
    with pytest.raises(CapabilityError, match="'a', requires: .*structured_output_with_tools"):
        load_bindings({"a": entry})
    overridden = entry | {"profile": {"structured_output_with_tools": True}}
    assert len(load_bindings({"a": overridden, "b": entry | {"model": "gemini-9"}})) == 2


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("api_key: hunter2hunter2", "hunter2"),
        ("options: {api_key: hunter2hunter2}", "hunter2"),
        ("api_key_env: AQ.hunter2hunter2", "hunter2"),
        ("base_url: https://me:hunter2@example.com", "hunter2"),
        ('api_key: "hunter2', "hunter2"),
        (f"api_key_env: {KEY}", KEY),
        (f"options: {{extra: {{headers: [{KEY}]}}}}", KEY),
    ],
)
def test_a_literal_key_is_refused_and_not_repeated(load_file, line, secret):
    with pytest.raises(RequestError) as caught:
        load_file(f"a:\n  model: m\n  {line}\n")
    assert secret not in f"{caught.value} {caught.value.__cause__}"


def test_a_key_in_place_of_a_variable_is_not_repeated_later():
    with pytest.raises(RequestError, match="the variable that it names is unset"):
        load_bindings({"a": FLASH | {"api_key_env": "hunter2hunter2"}}).model("a")


DOUBLING = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)
)
BAD_FILES = {
    "entry twice": ("a: {model: m}\n'a': {model: n}", r"a is given twice \(line 2, column 1\)"),
    "option twice": ("a:\n  options: {seed: 1, seed: 2}", "a.options.seed is given twice"),
    "empty": ("# Nothing yet.\n", "it is empty"),
    "tab": ("a:\n\tmodel: m", "line 2, column 1"),
    "two documents": ("a: {model: m}\n---\nb: {model: m}", "single document"),
    "python tag": ("a: !!python/name:os.getcwd ''", "could not determine a constructor"),
    "bad tag": ("a: !!bool maybe", "maybe"),
    "bad date": ("a: 2027-13-45", "month"),
    "list as key": ("[a]: 1", "a key must be text"),
    "latin-1": ("a: {model: på}".encode("latin-1"), "position 12"),
    "circular": ("a: &a {options: *a}", "over 100,000 values"),
    "doubling": (DOUBLING, "over 100,000 values"),
    "deep": ("a: " + "[" * 600, "nested too deeply"),
    "large": ("#" * (2**20 + 1), "larger than 1 MiB"),
}


@pytest.mark.parametrize(("content", "message"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_named_with_the_cause(load_file, content, message):
    with pytest.raises(RequestError, match=rf"models\.yaml.*{message}"):
        load_file(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(RequestError, match=r"none\.yaml.*No such file"):
        load_bindings(str(tmp_path / "none.yaml"))


def test_only_a_file_needs_the_extra(load_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    assert len(load_bindings(MAPPING)) == 2
    with pytest.raises(PluginError, match=r"google-interactions\[yaml\]"):
        load_file(YAML)


def test_an_entry_sets_up_its_client(gemini):
    seen = []

    class Note:
        @hookimpl
        def exchange_starting(self):
            seen.append(self)

    own, added = Note(), Note()
    entry = {"model": "m", "client": {"max_retries": 0, "plugins": [own]}}
    gemini.script(Fail(503), "A retry's")
    with pytest.raises(ServerError):
        load_bindings({"a": entry})["a"].model(plugins=[added]).generate("Hi")
    assert seen == [added, own]


@pytest.mark.parametrize(
    ("client", "cause"),
    [({"require": ["absent"]}, "'absent'"), ({"max_retries": "2"}, "max_retries"), ({"x": 1}, "x")],
)
def test_a_bad_client_fails_on_load(client, cause):
    with pytest.raises(InteractionsError, match=f"Binding 'a', client.*{cause}"):
        load_bindings({"a": {"model": "m", "client": client}})
