import os
import subprocess

import pytest

from command_line import COMMAND
from google_interactions import (
    Client,
    PluginError,
    Profile,
    RequestError,
    StoreError,
    TypeSchema,
    dumps,
    hookimpl,
    loads,
)


class OwnProfiles:
    replaces = "profiles"

    @hookimpl
    def model_profile(self, model):
        return Profile(vision=False) if model == "own" else None


def test_an_instance_replaces_an_installed_plugin_by_name():
    own = OwnProfiles()
    client = Client("key", plugins=[own], require=["profiles"])
    assert client.plugins["profiles"] is own
    assert client.model("gemini-3.6-flash").profile == Profile()
    assert client.model("own").profile.vision is False
    assert Client("key").model("gemini-3.6-flash").profile.reasoning


def test_a_misspelt_name_is_an_error():
    with pytest.raises(PluginError, match=r"block names 'otle'.* otel,"):
        Client("key", block=["otle"])
    own = OwnProfiles()
    own.replaces = "profile"
    with pytest.raises(PluginError, match=r"replaces names 'profile'.* profiles,"):
        Client("key", plugins=[own])


def test_an_unknown_storage_url_lists_the_plugins_that_open_stores():
    with pytest.raises(StoreError, match=r"'mongo'.*sqlite") as caught:
        Client("key", block=["redis"]).store("mongo://user:password@host")
    assert "redis" not in str(caught.value)


def test_loads_can_use_a_clients_schema_plugins(gemini):
    class Tag:
        def __init__(self, name):
            self.name = name

    class Tags:
        @hookimpl
        def schema_for(self, annotation):
            return TypeSchema({"type": "string"}, Tag) if annotation is Tag else None

    gemini.script('["red"]')
    client = Client(plugins=[Tags()])
    saved = dumps(client.model("gemini-3.6-flash").generate("Tags", output=list[Tag]))
    assert loads(saved, output=list[Tag], client=client).parsed[0].name == "red"
    with pytest.raises(RequestError):
        loads(saved, output=list[Tag])


@pytest.fixture
def command_line_with(gemini, tmp_path):
    """Installs a plugin's source as pip would, and runs the command line beside it."""
    record = tmp_path / "outside-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: outside\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[google_interactions]\noutside = outside\n")

    def run(source, *arguments):
        (tmp_path / "outside.py").write_text(source)
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.run(
            [*COMMAND, *arguments], env=environment, capture_output=True, text=True
        )

    return run


def test_the_manuals_plugin_adds_a_command(gemini, command_line_with, pytestconfig):
    source = (pytestconfig.rootpath / "examples" / "command_plugin.py").read_text()
    gemini.script("Hei")
    assert command_line_with(source, "translate", "Hello", "--to", "Norwegian").stdout == "Hei\n"
    assert b"Norwegian" in gemini.requests[0].body
    assert "translate  Translate a text." in command_line_with(source, "--help").stdout
    refused = command_line_with(source, "translate", "Hello")
    assert (refused.returncode, "Traceback" in refused.stderr) == (1, False)


def test_a_broken_plugin_is_named_without_a_traceback(command_line_with):
    shown = command_line_with("import gone", "--help").stderr
    assert "Plugin 'outside' failed to load" in shown
    assert "Traceback" not in shown


def test_a_hook_whose_body_would_never_run_is_refused():
    class Yields:
        @hookimpl
        def audit_request(self):
            yield

    class AsyncWrapper:
        @hookimpl
        async def wrap_request(self):
            yield

    for plugin in (Yields(), AsyncWrapper()):
        with pytest.raises(PluginError, match="would not run"):
            Client(api_key="key", plugins=[plugin])
