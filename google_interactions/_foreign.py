"""Separates a call's own errors from those of model calls made inside its hooks and tools.

An error is marked when it leaves a public method. An error that arrives with the mark is "foreign":
its reply, text and resume point belong to another conversation.
"""

from ._errors import InteractionsError

_MARK = "_left_its_call"
_ABOUT_ITS_CALL = (_MARK, "reply", "partial_text", "resume", "retryable", "may_have_acted")


def mark_as_reported(error: BaseException) -> None:
    if isinstance(error, InteractionsError):
        vars(error)[_MARK] = True


class _ForeignErrors:
    """Replaces a foreign error with a copy that says nothing of the other call's progress."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, InteractionsError) and _MARK in vars(error):
            copy = type(error).__new__(type(error), *error.args)
            vars(copy).update({k: v for k, v in vars(error).items() if k not in _ABOUT_ITS_CALL})
            raise copy from error


foreign_errors = _ForeignErrors()
