"""Fills a row's values into a prompt."""

import re

from google_interactions import RequestError

from .cells import Row, cell_text

_FIELD = re.compile(r"(\{\{|\}\})|\{([^{}]+)\}|[{}]")


class Template:
    """Text with `{column}` in it. Unlike `str.format`, it has no indexes or formats."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.columns: list[str] = []
        for field in _FIELD.finditer(text):
            if not field[1] and (not field[2] or '"' in field[2]):
                raise RequestError(
                    f"The template has a brace that names no column, at character "
                    f"{field.start() + 1}. Write {{{{ and }}}} for braces that are to be sent"
                )
            if field[2] and field[2] not in self.columns:
                self.columns.append(field[2])

    def render(self, row: Row) -> str:
        return _FIELD.sub(
            lambda field: cell_text(row, field[2]) if field[2] else field[1][0], self._text
        )
