"""`google-interactions plugins`."""

import click

from google_interactions import Client, hookimpl

from .model_choice import NO_KEY
from .terminal import write_table


@click.command()
def plugins() -> None:
    """List the loaded plugins, with the module and the hooks of each."""
    with Client(NO_KEY) as client:
        rows = [(name, _module(each), _hooks(each)) for name, each in client.plugins.items()]
    write_table(("Plugin", "Module", "Hooks"), rows)


def _module(plugin: object) -> str:
    return getattr(plugin, "__name__", type(plugin).__module__)


def _hooks(plugin: object) -> str:
    mark = f"{hookimpl.project_name}_impl"
    return " ".join(name for name in dir(plugin) if hasattr(getattr(plugin, name, None), mark))
