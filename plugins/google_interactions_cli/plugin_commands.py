"""The commands that installed plugins add through `register_commands`."""

from importlib.metadata import entry_points

import click

from .terminal import safe


def plugin_commands() -> dict[str, click.Command]:
    """Return the commands by name. The core, which is slow to import, is loaded only if need be."""
    owners = {entry.dist for entry in entry_points(group="google_interactions")}
    if all(owner and owner.name == "google-interactions" for owner in owners):
        return {}
    import pluggy

    from google_interactions import Client, PluginError, hookimpl

    from .model_choice import NO_KEY

    group, manager = click.Group(), pluggy.PluginManager(hookimpl.project_name)
    try:
        with Client(NO_KEY) as client:
            for name, plugin in client.plugins.items():
                manager.register(plugin, name)
    except PluginError as error:
        raise click.ClickException(safe(str(error))) from None
    if hasattr(manager.hook, "register_commands"):
        manager.hook.register_commands(cli=group)
    return dict(group.commands)
