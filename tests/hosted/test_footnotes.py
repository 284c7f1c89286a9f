"""Footnotes, as an HTML parser and a CommonMark renderer see them."""

import dataclasses
from html.parser import HTMLParser
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from google_interactions import Citation, RequestError

A, B = "https://a.example/x", "http://b.example/?q=1&r=2"
PIECES = [
    *("<script>alert(1)</script>", '" onclick="x', "' x='", "</li></ol>", "<!--", "&lt;", "&"),
    *("](javascript:x)", "![i](http://x/i)", "[", "]", "(", ")", "\\", "`", "**", "<http://x>"),
    *("\n\n# ", "\r", "\n[9] forged", "\x1b[2J", "\x9b", "\x00", "\u202e", "\u2028", " ", "é", "x"),
]
HOSTILE = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join)
OTHER_SCHEMES = [
    "javascript:",
    " JavaScript:",
    "java\nscript:",
    "data:",
    "file:///",
    "//",
    "https:",
]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], {}, ""
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(attrs)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def render(gemini, model):
    gemini.script("Hi")
    reply = model.generate("Hi")

    def render(format, text, *citations):
        return dataclasses.replace(reply, text=text, citations=list(citations)).footnoted(format)

    return render


@pytest.fixture(params=["html", "markdown"])
def page(request, render):
    def page(text, *citations):
        shown = render(request.param, text, *citations)
        return Page(shown if request.param == "html" else MarkdownIt().render(shown))

    return page


def structure(page):
    return [tag for tag in page.tags if tag not in ("p", "sup")]


CITED = (
    "東京 is big. 🗻 too.",
    Citation(B, "B", 11, 17),
    Citation(A, "A", 0, 10),
    Citation(A, "A", 11, 17),
    Citation(A, "A", 13, 17),
    Citation(None, "notes.pdf", 17, 17),
    Citation(None, None, 0, 2),
)


def test_sources_are_numbered_once_in_reading_order(render):
    assert render("text", *CITED) == (
        f"東京 is big.[1] 🗻 too.[1][2][3]\n\nSources:\n[1] A {A}\n[2] B {B}\n[3] notes.pdf"
    )


def test_pages_show_the_same_marks_and_link_the_sources(page):
    shown = page(*CITED)
    assert shown.text.startswith("東京 is big.[1] 🗻 too.[1][2][3]\n")
    assert structure(shown) == ["ol", "li", "a", "li", "a", "li"]
    assert shown.attributes["href"] == B


def test_without_citations_there_is_only_the_answer(render):
    assert render("text", "a <b>") == render("markdown", "a <b>") == "a <b>"
    assert Page(render("html", "a <b>")).text == "a <b>"


def test_an_unknown_format_is_refused(render):
    with pytest.raises(RequestError, match="'text', 'markdown' or 'html'"):
        render("rst", "Hi")


def test_a_mark_never_becomes_a_link(page):
    assert structure(page("See(javascript:x)", Citation(None, "T", 0, 3))) == ["ol", "li"]


@given(text=HOSTILE, end=st.integers(0, 9))
def test_the_answer_stays_text_in_html(render, text, end):
    shown = Page(render("html", text, Citation(None, "T", 0, end)))
    assert shown.tags == ["p", "sup", "ol", "li"]
    assert shown.text == f"{text[:end]}[1]{text[end:]}\nT"


@given(title=HOSTILE, path=HOSTILE)
def test_a_web_source_is_one_link_to_its_own_url(page, title, path):
    shown = page("Hi", Citation(f"{A}{path}", f"T{title}", 0, 2))
    assert structure(shown) == ["ol", "li", "a"]
    assert shown.attributes.keys() <= {"href", "rel", "style"}
    assert shown.attributes["href"].startswith(A)
    assert unquote(shown.attributes["href"]) == A + path
    if title.isprintable():
        assert " ".join(f"T{title}".split()) in shown.text


@given(title=HOSTILE, scheme=st.sampled_from(OTHER_SCHEMES), rest=HOSTILE)
def test_any_other_source_is_no_link(page, title, scheme, rest):
    assert structure(page("Hi", Citation(scheme + rest, title, 0, 2))) == ["ol", "li"]


@given(title=HOSTILE, url=HOSTILE)
def test_a_source_is_one_printable_line_of_text(render, title, url):
    _, _, _, line = render("text", "Hi", Citation(url, title, 0, 2)).splitlines()
    assert line.startswith("[1]")
    assert line.isprintable()


@pytest.mark.parametrize("after", ["", "\n", "\nDone."])
@pytest.mark.parametrize("end", [8, 13])
def test_a_mark_stays_out_of_fenced_code(render, after, end):
    text = "```\nx = 1\n```" + after
    shown = MarkdownIt().render(render("markdown", text, Citation(A, " ", 0, end)))
    assert "<code>x = 1\n</code></pre>\n<p>[1]" in shown
    assert f'<a href="{A}">{A}</a>' in shown
