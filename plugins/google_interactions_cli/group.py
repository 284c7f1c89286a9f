"""Loads each command on demand, and turns what it raises into a message and an exit status."""

import importlib
import io
import os
import sys
from typing import Any

import click

from .plugin_commands import plugin_commands
from .terminal import INTERRUPTED, PIPE_CLOSED, note, safe

# A command is the function of its name, in the module of its name. `--help` imports none.
_COMMANDS = {
    "ask": "Stream the answer to one prompt.",
    "batch": "Answer each row of a table, and export the answers.",
    "chat": "Hold a conversation that is kept in a store.",
    "emulate": "Serve the emulator, to try things without a key.",
    "models": "List the known models.",
    "plugins": "List the loaded plugins.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS | plugin_commands())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return plugin_commands().get(cmd_name)
        module = importlib.import_module(f".{cmd_name}", __package__)
        command: click.Command = getattr(module, cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        added = {name: each.get_short_help_str() for name, each in plugin_commands().items()}
        with formatter.section("Commands"):
            formatter.write_dl(sorted((added | _COMMANDS).items()))

    def invoke(self, ctx: click.Context) -> Any:
        from google_interactions import InteractionsError, RequestError

        from .flag_names import describe_error

        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            if sys.stderr.isatty():  # The shell's prompt would follow the ^C on its line.
                note("")
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            _discard_output()
            ctx.exit(PIPE_CLOSED)
        except click.ClickException as error:
            vars(error)["message"] = safe(error.message)
            raise
        except (InteractionsError, OSError) as error:
            failure = click.UsageError if isinstance(error, RequestError) else click.ClickException
            raise failure(safe(describe_error(error))) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="google-interactions")
def cli() -> None:
    """Gemini from the shell. The key comes from GOOGLE_API_KEY or GEMINI_API_KEY."""


def run() -> None:
    # Python has None for a stream that the shell closed.
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BytesIO())
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack what a model writes.
        sys.stdout.reconfigure(errors="backslashreplace")
    cli(prog_name="google-interactions")


def _discard_output() -> None:
    """Send further output to the null device, or the flush at exit would hit the closed pipe."""
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
