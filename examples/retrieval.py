"""Answers a question from the two notes that are nearest to it. Needs GOOGLE_API_KEY."""

import math

from google_interactions import Client
from google_interactions_embeddings import embed

NOTES = [
    "The office opens at eight and closes at six.",
    "Refunds are paid within five working days.",
    "Parking is free for visitors, behind the building.",
    "Refunds need a receipt, and the goods must be unused.",
]
QUESTION = "How many days do refunds take?"


def similarity(a: list[float], b: list[float]) -> float:
    """Return the cosine of the angle between two vectors."""
    return sum(x * y for x, y in zip(a, b, strict=True)) / (math.hypot(*a) * math.hypot(*b))


with Client() as client:
    vectors = embed(client, NOTES, task="document", dimensions=768)
    [query] = embed(client, [QUESTION], task="query", dimensions=768)
    scores = {note: similarity(query, vector) for note, vector in zip(NOTES, vectors, strict=True)}
    nearest = sorted(NOTES, key=scores.__getitem__, reverse=True)[:2]

    model = client.model("gemini-3.6-flash", system_instruction="Answer from the notes alone.")
    print(model.generate([*nearest, QUESTION]).text)
