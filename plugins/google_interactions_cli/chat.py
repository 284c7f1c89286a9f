"""`google-interactions chat`."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from google_interactions import Chat, Client, InteractionsError, Media, Store
from google_interactions_sqlite import SQLiteStore

from .answer import describe_tokens, require_whole, show_answer
from .approval import Approver
from .attachments import attachment
from .flag_names import describe_error
from .model_choice import NO_KEY, ModelChoice
from .options import model_options, raw_option
from .terminal import note, one_line, write, write_table
from .tool_options import tool_options

_PAGE_SIZE = 1000
_FENCE = '"""'
_HELP = f"""\
/attach PATH_OR_URL  send a file with the next message
/undo                remove the last turn
/history             show the conversation
/usage               count its tokens
/repair              mend a history that the service refuses
/exit                leave, as Ctrl-D does
{_FENCE}                  on a line of its own, start or end a message of several lines"""


@click.command()
@click.option("--id", help="The conversation to go on with. Without it, a new one starts.")
@click.option(
    "--storage",
    metavar="URL",
    envvar="GOOGLE_INTERACTIONS_STORAGE",
    show_envvar=True,
    help="Such as sqlite:///chats.db. The default is a file in your configuration directory.",
)
@click.option("--window", type=int, help="How many earlier turns to send. The default is all.")
@click.option("--max-history-tokens", type=int, help="Leave out the oldest turns beyond this.")
@click.option("--summarize", is_flag=True, help="Send a summary of the turns that are left out.")
@click.option("--list", "list_ids", is_flag=True, help="List the stored conversations, and exit.")
@raw_option
@model_options
@tool_options
def chat(
    choice: ModelChoice,
    approver: Approver | None,
    id: str | None,
    storage: str | None,
    window: int | None,
    max_history_tokens: int | None,
    summarize: bool,
    list_ids: bool,
    raw: bool,
) -> None:
    """Hold a conversation that is kept in a store. Piped in, each line is a message."""
    client = Client(NO_KEY)
    store = client.store(storage) if storage else _default_store()
    if list_ids:
        write_table(("Id", "Updated", "Created", "Status", "Title"), _listing(client, store))
        return
    if id is None:
        id = f"{time.strftime('%Y%m%d-%H%M')}-{os.urandom(3).hex()}"
    conversation = choice.model([approver] if approver else []).chat(
        store, id, window=window, max_history_tokens=max_history_tokens, summarize=summarize
    )
    is_new = not conversation.turns(last=1)  # A bad store fails before anything is typed.
    note(f"{'New' if is_new else 'Continuing'} chat --id {one_line(id)}. /help lists the commands.")
    session = _ChatSession(conversation, approver, structured=choice.schema is not None, raw=raw)
    for message in _messages():
        if message.strip() in ("/exit", "/quit"):
            return
        if not sys.stdin.isatty():  # Later lines may depend on this one, so a failure ends it all.
            session.handle(message)
            continue
        try:
            session.handle(message)
        except KeyboardInterrupt:
            note("Stopped.")
        except (InteractionsError, click.ClickException) as error:
            note(f"Error: {describe_error(error)}")


def _listing(client: Client, store: Store) -> Iterator[tuple[str, ...]]:
    after = None
    while page := client.conversations(store, limit=_PAGE_SIZE, after=after):
        for each in page:
            times = map(_local_time, (each.updated, each.created))
            yield each.id, *times, each.status or "", each.title
        after = page[-1].cursor


def _local_time(moment: datetime | None) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M") if moment else ""


class _ChatSession:
    def __init__(
        self, conversation: Chat[Any], approver: Approver | None, structured: bool, raw: bool
    ) -> None:
        self._chat, self._structured, self._raw = conversation, structured, raw
        self._approver = approver
        self._files: list[Media] = []

    def handle(self, message: str) -> None:
        match message.strip().split(maxsplit=1):
            case []:
                pass
            case ["/attach", source]:
                self._files.append(attachment(os.path.expanduser(source)))
                note("It will go with your next message.")
            case ["/undo"]:
                note("Removed the last turn." if self._chat.undo() else "There is no turn to undo.")
            case ["/repair"]:
                note("Mended the history." if self._chat.repair() else "There is nothing to mend.")
            case ["/history"]:
                write("".join(f"{said.role}: {said.text}\n" for said in self._chat.messages))
            case ["/usage"]:
                note(describe_tokens(self._chat.usage))
            case [word] if re.fullmatch(r"/[a-z]+", word):
                note(_HELP)
            case _:
                parts: list[Media | str] = [*self._files, message]
                self._files = []  # A file that the service refuses must not fail every turn.
                stream = self._chat.stream(parts, approve=self._approver)
                require_whole(show_answer(stream, structured=self._structured, raw=self._raw))


def _messages() -> Iterator[str]:
    while (line := _read_line("> ")) is not None:
        if line.strip() != _FENCE:
            yield line
            continue
        lines = []
        while (line := _read_line("| ")) is not None and line.strip() != _FENCE:
            lines.append(line)
        yield "\n".join(lines)


def _read_line(prompt: str) -> str | None:
    try:
        if not sys.stdin.isatty():
            line = sys.stdin.buffer.readline()
            return line.decode("utf-8-sig").rstrip("\r\n") if line else None
        if not sys.stdout.isatty():  # `input` would put the prompt among the answers.
            note(prompt, end="")
            return input()
        with suppress(ImportError):
            import readline  # noqa: F401  It gives `input` editing and history.
        return input(prompt)
    except EOFError:
        note("")
        return None
    except UnicodeDecodeError:
        raise click.UsageError("Standard input is not UTF-8 text") from None


def _default_store() -> Store:
    folder = Path(click.get_app_dir("google-interactions"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return SQLiteStore(folder / "chats.db")
