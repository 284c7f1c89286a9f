import pytest

from google_interactions import BudgetError, RequestError
from google_interactions_bindings import load_bindings
from google_interactions_testing import Fail, Say


def load(tmp_path, plugins):
    path = tmp_path / "models.yaml"
    path.write_text(f"a:\n  model: gemini-3.6-flash\n  client:\n    plugins: {plugins}\n")
    return load_bindings(path)


@pytest.mark.parametrize(
    "plugins",
    [
        "[{fallback: lite}, uploads]",
        "[{fallback: [lite, other]}, {uploads: {over: 5}}]",
        "{fallback: {models: [lite]}, uploads: true, rate_limit: {requests_per_minute: 60}}",
    ],
)
def test_yaml_names_the_bundled_plugins(gemini, tmp_path, plugins):
    gemini.script(Fail(503), "Yes.")
    bindings = load(tmp_path, plugins)
    again = load_bindings({"a": bindings["a"].settings})
    assert again.model("a").generate("Hi").text == "Yes."
    assert gemini.requests[1].json["model"] == "lite"


def test_a_cache(gemini, tmp_path):
    gemini.script("Once.")
    plugins = f"[{{cache: '{tmp_path / 'replies'}'}}]"
    assert [load(tmp_path, plugins).model("a").generate("Hi").text for _ in "ab"] == ["Once."] * 2


def test_every_client_of_a_binding_shares_its_budget(gemini, tmp_path):
    gemini.script(Say("a", usage={"total_input_tokens": 1, "total_output_tokens": 50_000}))
    binding = load(tmp_path, "[{budget: {dollars: 0.25, per: day}}]")["a"]
    binding.model().generate("Hi")
    with pytest.raises(BudgetError):
        binding.model(api_key="a-tenants-key").generate("Hi")


@pytest.mark.parametrize(
    ("plugins", "message"),
    [
        ("[cahce]", "'cahce' is not one of budget, cache"),
        ("[cache]", "cache: missing .*'directory'"),
        ("[{cache: {folder: x}}]", "It takes directory, offline"),
        ("[{cache: x, offline: true}]", "Indent a plugin's arguments"),
        ("[{uploads: false}]", "leave it out"),
        ("[{budget: lots}]", "must be a number"),
    ],
)
def test_a_mistake_names_the_entry_and_the_field(tmp_path, plugins, message):
    with pytest.raises(RequestError, match=f"Binding 'a', client.plugins: .*{message}"):
        load(tmp_path, plugins)
