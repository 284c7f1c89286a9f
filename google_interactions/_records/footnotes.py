"""An answer with numbered footnotes and a list of its sources."""

import html
import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from urllib.parse import quote

from .._errors import RequestError
from .citations import Citation

_WEB_LINK = re.compile(r"https?://[^\s/]", re.IGNORECASE)
_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_FENCED = re.compile(r"(?ms)^ *(```|~~~)[^`\n]*$.*?(?:^ *\1[`~]* *\n|\Z)")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


def footnoted(text: str, citations: Sequence[Citation], format: str) -> str:
    if format not in ("text", "markdown", "html"):
        raise RequestError(f"format must be 'text', 'markdown' or 'html', not {format!r}")
    sources: dict[object, tuple[int, Citation]] = {}
    marks: dict[int, set[int]] = {}
    for citation in sorted(citations, key=lambda each: each.end):
        if citation.url or citation.title:
            # All the files of one store share a URL, so their titles and pages tell them apart.
            key = citation.url if _link(citation) else (citation.url, citation.title, citation.page)
            number, _ = sources.setdefault(key, (len(sources) + 1, citation))
            marks.setdefault(citation.end, set()).add(number)
    listed = list(sources.values())

    if format == "html":
        body = _marked(text, marks, html.escape, "<sup>[{}]</sup>")
        items = "".join(f"<li>{_html_source(source)}</li>" for _, source in listed)
        answer = f'<p style="white-space: pre-wrap">{body}</p>'
        return f"{answer}\n<ol>{items}</ol>" if items else answer
    if format == "markdown":
        if listed and text.rstrip(" ").endswith(("```", "~~~")):
            text += "\n"
        body = _marked(text, _outside_code(text, marks), str, r"\[{}\]")
        lines = [f"{number}. {_markdown_source(source)}" for number, source in listed]
    else:
        body = _marked(text, marks, str, "[{}]")
        lines = [f"[{number}] {_text_source(source)}" for number, source in listed]
    return "\n".join([body, "", "Sources:", *lines]) if lines else body


def _marked(text: str, marks: dict[int, set[int]], escape: Callable[[str], str], mark: str) -> str:
    pieces, position = [], 0
    for end, numbers in marks.items():
        pieces += [escape(text[position:end]), *map(mark.format, sorted(numbers))]
        position = end
    return "".join([*pieces, escape(text[position:])])


def _outside_code(text: str, marks: dict[int, set[int]]) -> dict[int, set[int]]:
    """Move the marks in a fenced block, where they would change the code, to the line after it."""
    blocks = [found.span() for found in _FENCED.finditer(text)]
    moved: dict[int, set[int]] = {}
    for end, numbers in marks.items():
        before = bisect_left(blocks, (end, 0))
        place = max(end, blocks[before - 1][1]) if before else end
        moved.setdefault(place, set()).update(numbers)
    return moved


def _link(source: Citation) -> str | None:
    if source.url and _WEB_LINK.match(source.url):
        return quote(source.url, safe="%/:?#@!$&*+,;=", errors="replace")
    return None


def _one_line(*words: str | None) -> str:
    return _CONTROLS.sub(" ", " ".join(filter(None, words))).strip()


def _text_source(source: Citation) -> str:
    page = None if source.page is None or _link(source) else f"(page {source.page})"
    return _one_line(source.title, page, source.url)


def _label(source: Citation) -> str:
    return (_link(source) and _one_line(source.title)) or _text_source(source)


def _markdown_source(source: Citation) -> str:
    label, link = _PUNCTUATION.sub(r"\\\g<0>", _label(source)), _link(source)
    return f"[{label}]({link.replace('&', '&amp;')})" if link else label


def _html_source(source: Citation) -> str:
    label, link = html.escape(_label(source)), _link(source)
    return f'<a href="{html.escape(link)}" rel="noreferrer">{label}</a>' if link else label
