"""A Screen makes a view into a Rich renderable, and a Pen is what the view writes with."""

import functools
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.text import Text

from tensorlab.call.operation import Operation
from tensorlab.common.errors import printable
from tensorlab.display.model.colouring import colour_numbers
from tensorlab.display.terminal.theme import theme
from tensorlab.explain.indices import indices
from tensorlab.notation.highlight import label_spans

Block = list[Text]  # lines that belong together
View = Callable[..., Iterable[Block]]

WIDEST = 100  # columns; longer lines are hard to read
PROMPT_LINES = 4  # the line that was entered, an empty one, the next prompt and the bottom line
_WORD = re.compile(r"(?<![\w.'])(?![Aa] (?!and |or |is |has )[a-z]{2})[^\W\d]\w*")  # no articles
_KEYWORDS = r"\b(?:def|for|in|range|if|elif|else|while|return|continue)\b"


class Pen:
    """It knows how large the screen is, and the colour of each index."""

    def __init__(self, width: int, labels: Iterable[str] = (), height: float = math.inf) -> None:
        self.width, self.height = width, height
        self.styles = {label: f"index{n}" for label, n in colour_numbers(labels).items()}

    def label(self, label: str) -> Text:
        return Text(label, self.styles.get(label, ""))

    def spec(self, spec: str, spelling: str | None = None) -> Text:
        text = Text(spec)
        for start, stop, label in label_spans(spec, spelling):
            text.stylize(self.styles.get(label, ""), start, stop)
        return text

    def formula(self, formula: object) -> Text:
        return self.spec(str(formula), "formula")

    def prose(self, words: str) -> Text:
        """Text in which every word that is a label has its colour."""
        text = Text(words)
        for word in _WORD.finditer(words):
            text.stylize(self.styles.get(word[0], ""), *word.span())
        return text

    def code(self, line: str) -> Text:
        statement, mark, comment = line.partition("#")
        text = self.prose(statement)
        text.highlight_regex(_KEYWORDS, "quiet")
        return text.append(mark + comment, "quiet")

    def wrap(self, text: Text | str, lead: Text | str = "", most: int = 12) -> Block:
        """A paragraph of at most `most` lines, which hang under the first one's `lead`."""
        lead = Text.assemble(lead)
        room = max(self.width - lead.cell_len, 10)
        text = Text.assemble(text)
        text = text[: room * (most + 1)] if len(text) > room * (most + 1) else text
        lines = list(text.wrap(_painter(None), room))
        for line in lines:
            line.rstrip()
        if len(lines) > most:
            lines[most - 1].truncate(room - 2)
            lines[most - 1 :] = [lines[most - 1].append(" …")]
        return [(Text(" " * lead.cell_len) if n else lead) + line for n, line in enumerate(lines)]

    def clip(self, lines: Iterable[Text]) -> Block:
        lines = list(lines)
        for line in lines:
            line.truncate(self.width, overflow="ellipsis")
        return lines

    def table(self, heads: Sequence[str], rows: Iterable[Sequence[Text | str]]) -> Block:
        """Columns under quiet heads. A head that starts with ">" aligns its column right."""
        cells = [[Text.assemble(cell) for cell in row] for row in rows]
        if any(head.lstrip(">") for head in heads):
            cells.insert(0, [quiet(head.lstrip(">")) for head in heads])
        widths = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
        while sum(widths) + 2 * (len(widths) - 1) > self.width and (most := max(widths)) > 8:
            widths[widths.index(most)] -= 1 + most // 100
        for row in cells:
            for cell, width, head in zip(row, widths, heads, strict=True):
                cell.truncate(width, overflow="ellipsis")
                cell.align("right" if head.startswith(">") else "left", width)
        return self.clip(Text("  ").join(row) for row in cells)

    def chips(self, parts: Iterable[Text], most: int = 12) -> Block:
        """Short phrases side by side. A line breaks only between two of them."""
        lines: Block = []
        for part in parts:
            if lines and lines[-1].cell_len + 3 + part.cell_len <= self.width - 2:
                lines[-1].append("   ").append(part)
            elif len(lines) < most:
                lines.append(Text.assemble(part))
            else:
                lines[-1].append(" …")
                break
        return self.clip(lines)

    def first_that_fits(self, layouts: Iterable[Sequence[Block]]) -> Sequence[Block]:
        """The first layout that needs no scrolling, or else the shortest."""
        tried = []
        for blocks in layouts:
            if len(spaced(blocks)) <= self.height:
                return blocks
            tried.append(blocks)
        return min(tried, key=lambda blocks: len(spaced(blocks)))

    def flow(self, blocks: Iterable[Block], gap: int = 4) -> Block:
        """The blocks side by side, in as many bands as they need."""
        bands: list[list[Block]] = []
        used = self.width
        for block in filter(None, blocks):
            used += gap + width_of(block)
            if used > self.width:
                bands.append([])
                used = width_of(block)
            bands[-1].append(block)
        return self.clip(spaced(_beside(band, gap) for band in bands))


class Screen:
    """Draws `view(pen, subject, *args)` when Rich asks for it, at the console's width.

    A gradient keeps the colours of the operation that it is `derived_from`.
    """

    def __init__(
        self, view: View, subject: object, *args: object, derived_from: Operation | None = None
    ) -> None:
        self.view, self.subject, self.args = view, subject, args
        self.operations = [x for x in (derived_from, subject) if isinstance(x, Operation)]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        labels = (fact.label for operation in self.operations for fact in indices(operation))
        height = options.size.height - PROMPT_LINES if console.is_terminal else math.inf
        pen = Pen(min(options.max_width, WIDEST), dict.fromkeys(labels), height)
        painter = _painter(console.color_system)
        for line in spaced(self.view(pen, self.subject, *self.args)):
            line.rstrip()
            for text, style, _ in Text.assemble(line).render(painter):
                yield Segment(text if text.isprintable() else printable(text), style)
            yield Segment.line()


def plain_text(renderable: RenderableType, width: int = 80) -> str:
    text = io.StringIO()
    console = Console(file=text, width=width, color_system=None, force_jupyter=False)
    console.print(renderable, crop=False)
    return text.getvalue().rstrip("\n")


def quiet(text: str) -> Text:
    return Text(text, "quiet")


def marked(text: Text | str, style: str = "marked") -> Text:
    """Text that stands out: under a marker pen, or in brackets where there is no colour."""
    return Text.assemble(("[", "bracket"), (str(text), style), ("]", "bracket"))


def width_of(block: Block) -> int:
    return max((line.cell_len for line in block), default=0)


def spaced(blocks: Iterable[Block]) -> Block:
    """The blocks one under another, with an empty line between them."""
    return [line for block in blocks if block for line in (Text(), *block)][1:]


def _beside(blocks: list[Block], gap: int) -> Block:
    lines = [Text() for _ in range(max(map(len, blocks)))]
    left = 0
    for block in blocks:
        for line, part in zip(lines, block, strict=False):
            line.append(" " * (left - line.cell_len)).append(part)
        left += width_of(block) + gap
    return lines


@functools.cache
def _painter(colour_system: str | None) -> Console:
    """A console that knows the theme's style names. Nothing is printed on it."""
    return Console(theme=theme(colour_system), width=WIDEST, force_jupyter=False)
