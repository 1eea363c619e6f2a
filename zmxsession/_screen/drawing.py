"""A screen as coloured rectangles and placed text. SVG and PNG each only write these out."""

import functools
import re
from typing import NamedTuple

from . import boxes
from .boxes import HEIGHT, WIDTH
from .cells import Cell, Color, Grid, Rgb, runs

MARGIN = 10
FONT_SIZE = 16.6  # most monospaced fonts are 0.6 of their size wide, which fills a cell
BASELINE = 15  # from the top of a cell

_UNDERLINE, _STRIKE = BASELINE + 2, HEIGHT // 2
_DIM = 0.55  # the share of ink in dim text
# Each piece of a run is ASCII words, one box character repeated, or any other single cell.
_PIECE = re.compile(rf"([!-~](?:[ -~]*[!-~])?)|([{boxes.CHARACTERS}])\2*|[^ \0]")


class Rectangle(NamedTuple):
    x: int
    y: int
    width: int
    height: int
    color: Rgb


class Text(NamedTuple):
    """ASCII with a character in each cell, or else one character that is `cells` wide."""

    x: int
    y: int
    text: str
    cells: int
    color: Rgb
    bold: bool
    italic: bool


class Drawing:
    """Paint the background, then the rectangles in order, then the texts."""

    def __init__(self, grid: Grid, cursor: tuple[int, int] | None) -> None:
        self.width = len(grid.rows[0]) * WIDTH + 2 * MARGIN
        self.height = len(grid.rows) * HEIGHT + 2 * MARGIN
        self.background = grid.background
        self.rectangles: list[Rectangle] = []
        self.texts: list[Text] = []
        self._grid = grid
        for number, row in enumerate(grid.rows):
            if cursor and cursor[0] == number:
                row = _with_cursor(row, cursor[1])
            for column, cells in runs(row):
                self._add_run(MARGIN + column * WIDTH, MARGIN + number * HEIGHT, cells)

    def _add_run(self, x: int, y: int, cells: list[Cell]) -> None:
        style, width = cells[0], len(cells) * WIDTH
        ink = self._rgb(style.fg, self._grid.foreground)
        paper = self._rgb(style.bg, self.background)
        if style.inverse:
            ink, paper = paper, ink
        if style.dim:
            ink = _blend(ink, paper, _DIM)
        if paper != self.background:
            self.rectangles.append(Rectangle(x, y, width, HEIGHT, paper))
        if style.hidden:
            return
        if style.underline:
            self.rectangles.append(Rectangle(x, y + _UNDERLINE, width, 1, ink))
        if style.strike:
            self.rectangles.append(Rectangle(x, y + _STRIKE, width, 1, ink))
        texts = [cell[0] for cell in cells]
        line = "".join(texts)
        if not line.isascii():  # make it one character for each cell
            line = "".join(text if len(text) == 1 else "\x80" if text else "\0" for text in texts)
        for piece in _PIECE.finditer(line):
            start, end = piece.span()
            if piece[2]:
                self._add_boxes(x + start * WIDTH, y, piece[2], end - start, ink, paper)
            else:
                text, count = piece[1] or texts[start], end - start + line.startswith("\0", end)
                placed = Text(x + start * WIDTH, y, text, count, ink, style.bold, style.italic)
                self.texts.append(placed)

    def _add_boxes(self, x: int, y: int, character: str, count: int, ink: Rgb, paper: Rgb) -> None:
        shapes = boxes.shapes(character)
        for left, top, right, bottom, share in shapes:
            color, width, places = _blend(ink, paper, share), right - left, range(count)
            if width == WIDTH:
                width, places = width * count, range(1)
            for place in places:
                at = x + place * WIDTH + left
                self.rectangles.append(Rectangle(at, y + top, width, bottom - top, color))

    def _rgb(self, color: Color, default: Rgb) -> Rgb:
        if isinstance(color, int):
            red, green, blue = self._grid.palette[color * 3 : color * 3 + 3]
            return red, green, blue
        return color or default


def _with_cursor(row: tuple[Cell, ...], column: int) -> tuple[Cell, ...]:
    """The row with the character under the cursor in the default colours, swapped."""
    start = column - (column > 0 and not row[column].text)
    end = start + 1 + (start + 1 < len(row) and not row[start + 1].text)
    block = (cell._replace(fg=None, bg=None, inverse=True) for cell in row[start:end])
    return (*row[:start], *block, *row[end:])


@functools.lru_cache(1024)
def _blend(ink: Rgb, paper: Rgb, share: float) -> Rgb:
    red, green, blue = (round(a * share + b * (1 - share)) for a, b in zip(ink, paper, strict=True))
    return red, green, blue
