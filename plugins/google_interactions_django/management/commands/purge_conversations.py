"""`manage.py purge_conversations`: `Client.purge` for erasure requests and scheduled jobs."""

from datetime import UTC, datetime, timedelta
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser

from google_interactions import Client, InteractionsError
from google_interactions_web import SETTING

from ... import get_model
from ...reading import offline_client

_MAX_DAYS = 36_500


class Command(BaseCommand):
    help = "Deletes stored conversations, with their attachments. This cannot be undone."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("--prefix", help="Only the conversations whose ids start with this, such as user-42/.")
        add("--older-than", type=int, metavar="DAYS", help="Only those unchanged for so many days.")
        add("--all", action="store_true", help="Every conversation.")
        add("--storage", default="django:", help="The store's URL. The default is django:.")
        add(
            "--model",
            help=f"The entry of {SETTING} whose client and plugins to use. The default is the "
            "entry named default, if the setting exists.",
        )
        add(
            "--noinput",
            "--no-input",
            action="store_false",
            dest="interactive",
            help="Do not ask for confirmation.",
        )

    def handle(self, *arguments: Any, **options: Any) -> None:
        prefix, days = options["prefix"], options["older_than"]
        if prefix == "":  # An unset shell variable must not stand for every conversation.
            raise CommandError("The prefix is empty. To delete every conversation, give --all.")
        if options["all"] == (prefix is not None or days is not None):
            raise CommandError("Give --prefix, --older-than or both, or else --all by itself.")
        if days is not None and not 1 <= days <= _MAX_DAYS:
            raise CommandError(f"--older-than must be from 1 to {_MAX_DAYS:,} days.")
        if options["interactive"]:
            _confirm(prefix, days)
        before = datetime.now(UTC) - timedelta(days=days) if days else None
        try:
            client = _client(options["model"])
            count = client.purge(options["storage"], prefix=prefix or "", before=before)
        except InteractionsError as error:
            raise CommandError(str(error)) from error
        if options["verbosity"]:
            self.stdout.write(f"Deleted {count:,} conversation{'' if count == 1 else 's'}.")


def _client(name: str | None) -> Client:
    """Return the model's own client, whose plugins also delete their data, such as uploads."""
    if name or getattr(settings, SETTING, None):
        return get_model(name or "default").client
    return offline_client()


def _confirm(prefix: str | None, days: int | None) -> None:
    conditions = [f" whose id starts with {prefix!r}"] if prefix else []
    conditions += [f" that has not changed for {days:,} days"] if days else []
    try:
        answer = input(f"Delete every conversation{' and'.join(conditions)}? Type 'yes': ")
    except EOFError:
        raise CommandError(
            "There is no input to confirm this with. In a script, give --noinput."
        ) from None
    if answer.strip().lower() != "yes":
        raise CommandError("Nothing was deleted.")
