"""The body of a `batchEmbedContents` request, and the checks on its response."""

from dataclasses import dataclass
from typing import Any

from google_interactions import HTTPResponse, ProtocolError, Usage
from google_interactions.dialect_kit import expect, expect_count, optional

from .tasks import reads_task_from_text, with_prefix


@dataclass(frozen=True, kw_only=True)
class Encoder:
    model: str
    task: str | None
    dimensions: int | None
    on_vertex: bool

    def entry(self, text: str, title: str | None) -> dict[str, Any]:
        """Return one item of `requests`. Each text needs its own, or they would share a vector."""
        config: dict[str, Any] = {"outputDimensionality": self.dimensions}
        if reads_task_from_text(self.model):
            text = with_prefix(text, self.task, title)
        else:
            config |= {"taskType": self.task, "title": title or None}
        config = {name: value for name, value in config.items() if value is not None}
        content = {"parts": [{"text": text}]}
        if self.on_vertex:
            return {"content": content, **({"embedContentConfig": config} if config else {})}
        return {"model": f"models/{self.model}", "content": content, **config}


def read_vectors(document: dict[str, Any], count: int, dimensions: int | None) -> list[list[float]]:
    items = expect(document.get("embeddings"), list, "The reply's embeddings")
    if len(items) != count:
        raise ProtocolError(f"The reply has {len(items)} embeddings for {count} texts")
    vectors = [
        expect(expect(item, dict, "An embedding").get("values"), list, "An embedding's values")
        for item in items
    ]
    length = dimensions or len(vectors[0])
    for vector in vectors:
        if not vector or not set(map(type, vector)) <= {float, int}:
            raise ProtocolError("An embedding's values are not a list of numbers")
        if len(vector) != length:
            raise ProtocolError(f"An embedding has {len(vector)} dimensions instead of {length}")
    return [list(map(float, vector)) for vector in vectors]


def read_usage(document: dict[str, Any]) -> Usage | None:
    """Return the reported tokens. `gemini-embedding-001` reports none."""
    counters = optional(document, "usageMetadata", dict) or {}
    if counters.get("promptTokenCount") is None:
        return None
    tokens = expect_count(counters["promptTokenCount"], "promptTokenCount")
    return Usage(input_tokens=tokens, output_tokens=0, raw=counters)


def read_document(response: HTTPResponse) -> dict[str, Any]:
    return expect(response.json(), dict, "The reply")
