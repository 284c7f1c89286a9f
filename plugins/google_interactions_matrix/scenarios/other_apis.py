"""Counting, the list of models and embeddings."""

import math

from google_interactions import APIError
from google_interactions_embeddings import embed
from google_interactions_genai import list_models

from ..trial import Inconclusive, Trial, expect, once, variants


def model_list(trial: Trial) -> None:
    limits = {each.name: each.input_token_limit for each in list_models(trial.client)}
    expect(limits, "The list is empty")
    if trial.model.name not in limits:
        raise Inconclusive(f"This version does not list {trial.model.name}")
    expect(limits[trial.model.name], "The model has no input limit")


def embeddings(trial: Trial, model: str) -> None:
    # With 101 texts the first batch is full, and the answer is in the second.
    notes = [f"Room {number} has a blue door." for number in range(100)]
    notes.append("Refunds take five days.")
    try:
        vectors = embed(trial.client, notes, model=model, task="document", dimensions=768)
        question = ["How many days do refunds take?"]
        [query] = embed(trial.client, question, model=model, task="query", dimensions=768)
    except APIError as error:
        if error.affects_model:
            raise Inconclusive(f"This key cannot use {model}: {error.message}") from None
        raise
    scores = [sum(map(float.__mul__, query, each)) / math.hypot(*each) for each in vectors]
    nearest = notes[scores.index(max(scores))]
    expect(nearest == notes[-1], f"The nearest note is {nearest!r}")


SCENARIOS = {
    **once(model_list),
    **variants(embeddings, prefix="gemini-embedding-2", task_type="gemini-embedding-001"),
}
