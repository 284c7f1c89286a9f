"""Checks the texts, splits them into batches, and sends each batch."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from google_interactions import (
    CapabilityError,
    Client,
    HTTPResponse,
    Metered,
    RequestError,
    Text,
    Usage,
)
from google_interactions.dialect_kit import is_vertex, model_path

from .tasks import DOCUMENT, Task, task_type
from .wire import Encoder, read_document, read_usage, read_vectors

_DEFAULT_MODEL = "gemini-embedding-2"
_TEXTS_PER_REQUEST = 100  # The service's limit.


def embed(
    client: Client,
    texts: Iterable[str],
    *,
    model: str = _DEFAULT_MODEL,
    task: Task | str | None = None,
    dimensions: int | None = None,
    titles: Iterable[str | None] | None = None,
    timeout: float | None = None,
    context: Any = None,
) -> list[list[float]]:
    """Return one vector for each text, in the same order.

    Every text is checked before the first request. Budgets, rate limits and telemetry count each
    request.

    Args:
        client: The client that sends the requests.
        texts: Any number of texts. They are sent 100 at a time.
        model: An embedding model. Vectors from different models cannot be compared.
        task: What the vectors are for, such as `"document"` or `"query"`.
        dimensions: The length of each vector. By default it is the model's own.
        titles: With `task="document"`, a title or None for each text.
        timeout: Seconds for each request and its retries. By default it is the client's.
        context: Any value, for hooks. It is never sent.

    Raises:
        RequestError: A text is empty or not a string, or an argument is wrong.
        APIError: The service refuses a request.
        TransportError: The connection fails or the time limit passes.
        ProtocolError: A reply has the wrong number or length of vectors.
    """
    vectors = iter_embeddings(
        client,
        texts,
        model=model,
        task=task,
        dimensions=dimensions,
        titles=titles,
        timeout=timeout,
        context=context,
    )
    return list(vectors)


def iter_embeddings(
    client: Client,
    texts: Iterable[str],
    *,
    model: str = _DEFAULT_MODEL,
    task: Task | str | None = None,
    dimensions: int | None = None,
    titles: Iterable[str | None] | None = None,
    timeout: float | None = None,
    context: Any = None,
) -> Iterator[list[float]]:
    """Like `embed`, but yields each vector as it arrives, so a failure loses none that was paid
    for.

    Each request is sent only when one of its vectors is needed.
    """
    if not isinstance(model, str) or not model.strip():
        raise RequestError(f"An embedding model needs a name, such as {_DEFAULT_MODEL!r}")
    if dimensions is not None and (type(dimensions) is not int or dimensions < 1):
        raise RequestError(f"dimensions must be a positive whole number, not {dimensions!r:.80}")
    encoder = Encoder(
        model=model.removeprefix("models/"),
        task=task_type(task),
        dimensions=dimensions,
        on_vertex=is_vertex(client.base_url),
    )
    if encoder.on_vertex and not encoder.model.startswith("gemini"):
        raise CapabilityError(f"On Vertex, embed supports only Gemini models, and not {model}")
    if titles is not None and encoder.task != DOCUMENT:
        raise RequestError('titles need task="document"')
    pairs = _checked_pairs(texts, titles)
    path = f"{model_path(client.base_url, encoder.model)}:batchEmbedContents"
    document: dict[str, Any] = {}

    def parse_for_meter(response: HTTPResponse) -> Usage | None:
        nonlocal document  # Parsing is most of the work, so the vectors come from the same pass.
        document = read_document(response)
        return read_usage(document)

    metered = Metered(model=encoder.model, read_usage=parse_for_meter, context=context)

    def vectors() -> Iterator[list[float]]:
        for start in range(0, len(pairs), _TEXTS_PER_REQUEST):
            entries = [encoder.entry(*pair) for pair in pairs[start : start + _TEXTS_PER_REQUEST]]
            body = {"requests": entries}
            client.request("POST", path, json=body, timeout=timeout, metered=metered)
            yield from read_vectors(document, len(entries), dimensions)

    return vectors()


def _checked_pairs(texts: object, titles: object) -> list[tuple[str, str | None]]:
    all_texts = _as_list(texts, "texts")
    all_titles = [None] * len(all_texts) if titles is None else _as_list(titles, "titles")
    if len(all_titles) != len(all_texts):
        raise RequestError(f"There are {len(all_titles)} titles for {len(all_texts)} texts")
    for index, (text, title) in enumerate(zip(all_texts, all_titles, strict=True)):
        _check_string(text, f"texts[{index}]")
        if not text:
            raise RequestError(f"texts[{index}] is empty, and the service embeds no empty text")
        if title is not None:
            _check_string(title, f"titles[{index}]")
    return list(zip(all_texts, all_titles, strict=True))


def _as_list(values: object, name: str) -> list[Any]:
    # A set has no order by which to match the vectors, and a mapping would give its keys.
    if isinstance(values, str | bytes | set | frozenset | Mapping) or not isinstance(
        values, Iterable
    ):
        raise RequestError(f"{name} must be a list of strings, not {type(values).__name__}")
    return list(values)


def _check_string(value: Any, what: str) -> None:
    try:
        Text(value)
    except RequestError as error:
        raise RequestError(f"{what}: {error}") from None
