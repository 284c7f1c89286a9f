"""`google-interactions models`."""

from pathlib import Path
from typing import Any

import click

from google_interactions import Client
from google_interactions_cost import is_priced
from google_interactions_profiles import PROFILES

from .options import bindings_option
from .terminal import write_table


@click.command()
@bindings_option
def models(bindings: Path | None) -> None:
    """List the models that have a profile, or the entries of a bindings file.

    A model that is not listed works too.
    """
    entries: dict[str, Any] = {name: {"model": name} for name in PROFILES}
    if bindings:
        from google_interactions_bindings import load_bindings

        entries = {name: binding.settings for name, binding in load_bindings(bindings).items()}
    rows = []
    with Client(api_key="never sent") as client:
        for name, entry in entries.items():
            facts = {key: entry[key] for key in ("dialect", "profile") if key in entry}
            model = client.model(entry["model"], **facts)
            levels = model.profile.thinking_levels
            lacks = [fact for fact, value in vars(model.profile).items() if value is False]
            rows.append(
                (
                    *((name, model.name) if bindings else (name,)),
                    "unknown" if levels is None else " ".join(levels),
                    "known" if is_priced(model.name) else "unknown",
                    " ".join(lacks),
                )
            )
    names = ("Name", "Model") if bindings else ("Model",)
    write_table((*names, "Thinking levels", "Price", "Known to lack"), rows)
