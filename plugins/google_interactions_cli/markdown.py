"""Renders a streamed answer as Markdown on a terminal.

Finished blocks are printed once. Only the last block, which may still change, is redrawn.
"""

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.live import Live
from rich.markdown import CodeBlock, Markdown, TableElement
from rich.segment import Segment, SegmentLines
from rich.syntax import Syntax
from rich.table import Table

from .terminal import safe

# Rich's own parser drops HTML, so `List<String>` would lose its end. It also drops definitions
# of links, which a block that is already printed can no longer use.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.disable(["reference", "image"])
_PREVIEW_CHARACTERS = 8000


class _Code(CodeBlock):
    """Code without padding or a background, so that it can be copied."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Syntax(str(self.text).rstrip(), self.lexer_name, theme="ansi_dark", word_wrap=True)


class _Table(TableElement):
    """A table that wraps a word which is wider than its column. Rich would cut it."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for part in super().__rich_console__(console, options):
            for column in part.columns if isinstance(part, Table) else ():
                column.overflow = "fold"
            yield part


class _Markdown(Markdown):
    elements = {**Markdown.elements, "fence": _Code, "code_block": _Code, "table_open": _Table}

    def __init__(self, text: str) -> None:
        # A link's address is shown beside its text, so that the text cannot disguise it.
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(safe(text))
        for token in (child for block in self.parsed for child in block.children or ()):
            token.content = safe(token.content)  # Parsing decodes `&#8238;` and `%1B`.
            # A model's single line breaks are intentional, as in a poem.
            if token.type == "softbreak":
                token.type = "hardbreak"


class MarkdownOutput:
    def __init__(self) -> None:
        self._console = Console()
        self._unfinished = ""
        self._next_parse = 0
        self._has_printed = False
        self._live: Live | None = None

    def write(self, text: str) -> None:
        self._unfinished += text.replace("\r", "")
        if "\n" in text and len(self._unfinished) >= self._next_parse:
            self._print_finished_blocks()
        if self._live is None:
            self._live = Live(
                console=self._console,
                get_renderable=self._preview,
                refresh_per_second=10,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start(refresh=True)

    def pause(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def close(self) -> None:
        self.pause()
        self._print(self._unfinished)

    def _print_finished_blocks(self) -> None:
        lines = self._unfinished.split("\n")
        # The last line is unfinished, so its meaning may still change.
        tokens = _PARSER.parse("\n".join(lines[:-1]))
        starts = [token.map[0] for token in tokens if token.level == 0 and token.map]
        if len(starts) > 1:
            self._unfinished = "\n".join(lines[starts[-1] :])
            self._print("\n".join(lines[: starts[-1]]))
        # Parsing a long block anew at each of its lines would take quadratic time.
        self._next_parse = len(self._unfinished) * 9 // 8

    def _print(self, text: str) -> None:
        if lines := self._render(text):
            self._console.print(SegmentLines(lines, new_lines=True), end="")
            self._has_printed = True

    def _preview(self) -> RenderableType:
        """Return as much of the end of the unfinished block as fits on the screen."""
        lines = self._render(self._unfinished[-_PREVIEW_CHARACTERS:])
        return SegmentLines(lines[-max(self._console.height - 2, 1) :], new_lines=True)

    def _render(self, text: str) -> list[list[Segment]]:
        lines = self._console.render_lines(_Markdown(text), pad=False)
        filled = [n for n, line in enumerate(lines) if any(part.text.strip() for part in line)]
        if not filled:
            return []
        return [*([[]] if self._has_printed else []), *lines[filled[0] : filled[-1] + 1]]
