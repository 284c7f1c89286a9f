"""`google-interactions models`."""

from pathlib import Path

import click

from google_interactions import Client, Model
from google_interactions_cost import is_priced
from google_interactions_genai import ModelInfo, list_models
from google_interactions_profiles import PROFILES

from .model_choice import NO_KEY
from .options import bindings_option
from .terminal import write_table

_FACTS = ("Model", "Thinking levels", "Price", "Known to lack")
_REMOTE_FACTS = ("Model", "Input tokens", "Output tokens", "Methods")


@click.command()
@bindings_option
@click.option("--remote", is_flag=True, help="Ask Google which models the key has, with limits.")
def models(bindings: Path | None, remote: bool) -> None:
    """List the models that have a profile, or the entries of a bindings file.

    A model that is not listed works too.
    """
    if remote:
        with Client() as client:
            write_table(_REMOTE_FACTS, map(_remote_facts, list_models(client)))
        return
    if bindings is None:
        client = Client(NO_KEY)
        write_table(_FACTS, [_facts(client.model(name)) for name in PROFILES])
        return
    from google_interactions_bindings import load_bindings

    entries = load_bindings(bindings).values()
    rows = [(entry.name, *_facts(entry.model(api_key=NO_KEY))) for entry in entries]
    write_table(("Name", *_FACTS), rows)


def _remote_facts(model: ModelInfo) -> tuple[str, ...]:
    limits = (model.input_token_limit, model.output_token_limit)
    written = ("unknown" if limit is None else str(limit) for limit in limits)
    return model.name, *written, " ".join(model.methods)


def _facts(model: Model) -> tuple[str, ...]:
    levels = model.profile.thinking_levels
    return (
        model.name,
        "unknown" if levels is None else " ".join(levels),
        "known" if is_priced(model.name) else "unknown",
        " ".join(fact for fact, value in vars(model.profile).items() if value is False),
    )
