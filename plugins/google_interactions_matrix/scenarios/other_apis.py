"""Counting, the list of models and embeddings."""

import math
from typing import Any

from google_interactions import APIError, Function, Input, Options, ToolResult
from google_interactions_embeddings import embed
from google_interactions_genai import count_tokens, list_models

from ..trial import Inconclusive, Trial, expect, expect_usage, once, variants
from .media import RED_SQUARE


def token_count(trial: Trial) -> str:
    """The count is of a translation, so this shows how near it comes to the real request."""
    options: Options[Any] = {
        "system_instruction": "Use the tool, then answer in one word.",
        "tools": [Function("open_box", "Opens the box and says what it holds.")],
    }
    first = trial.model.generate([RED_SQUARE, "What is in the box?"], **options)
    if not first.tool_calls:
        raise Inconclusive("The model did not call the function")
    results: Input = [ToolResult(call.id, "A key") for call in first.tool_calls]
    options["continuation"] = first.continuation
    counted = count_tokens(trial.model, results, **options)
    billed = expect_usage(trial.model.generate(results, **options)).input_tokens
    remark = f"{counted} tokens were counted, and {billed} billed"
    expect(abs(counted - billed) <= billed / 10, remark)
    return remark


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
    **once(token_count, model_list),
    **variants(embeddings, prefix="gemini-embedding-2", task_type="gemini-embedding-001"),
}
