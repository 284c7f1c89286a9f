"""The tasks that vectors can be made for, and how each model is told the task."""

from typing import Literal, TypeAlias, get_args

from google_interactions import RequestError

Task: TypeAlias = Literal[
    "query",
    "document",
    "question_answering",
    "fact_verification",
    "code_retrieval_query",
    "semantic_similarity",
    "classification",
    "clustering",
]

DOCUMENT = "RETRIEVAL_DOCUMENT"

_SHORT_NAMES = {"QUERY": "RETRIEVAL_QUERY", "DOCUMENT": DOCUMENT}
_WORDS_BY_TASK_TYPE = {
    "RETRIEVAL_QUERY": "search result",
    "QUESTION_ANSWERING": "question answering",
    "FACT_VERIFICATION": "fact checking",
    "CODE_RETRIEVAL_QUERY": "code retrieval",
    "SEMANTIC_SIMILARITY": "sentence similarity",
    "CLASSIFICATION": "classification",
    "CLUSTERING": "clustering",
}


def task_type(task: object) -> str | None:
    """Return Google's name for a task, which may be given by our name or by Google's."""
    if task is None:
        return None
    name = _SHORT_NAMES.get(str(task).upper(), str(task).upper())
    if name != DOCUMENT and name not in _WORDS_BY_TASK_TYPE:
        known = ", ".join(map(repr, get_args(Task)))
        raise RequestError(f"task must be one of {known}, not {task!r:.80}")
    return name


def reads_task_from_text(model: str) -> bool:
    """Whether the model reads a prefix instead of `taskType`, as from `gemini-embedding-2` on."""
    older = model.startswith(("gemini-embedding-001", "gemini-embedding-exp"))
    return model.startswith("gemini") and not older


def with_prefix(text: str, task: str | None, title: str | None) -> str:
    if task is None:
        return text
    if task == DOCUMENT:
        return f"title: {title or 'none'} | text: {text}"
    return f"task: {_WORDS_BY_TASK_TYPE[task]} | query: {text}"
