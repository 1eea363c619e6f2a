"""Cells, and the grid of them that a screen shows."""

import itertools
import operator
from collections.abc import Iterable, Iterator
from typing import NamedTuple

Rgb = tuple[int, int, int]
Color = int | Rgb | None


class Cell(NamedTuple):
    """One place on the screen, from `Screen.cell`.

    `text` is a character with its combining marks. It is a space in a blank cell, and empty in the
    right half of a wide character.

    `fg` and `bg` are the colours of the text and of its background. Each is None for the default, a
    palette number, or (r, g, b). `inverse` says that they are shown swapped; the two fields
    themselves are not swapped.

    `bold`, `dim`, `italic`, `underline` and `strike` say whether the text has that style. `link` is
    a hyperlink's address, or None. `hidden` text is there, but a person does not see it.
    """

    text: str = " "
    fg: Color = None
    bg: Color = None
    bold: bool = False
    dim: bool = False
    italic: bool = False
    underline: bool = False
    inverse: bool = False
    strike: bool = False
    link: str | None = None
    hidden: bool = False


class Grid(NamedTuple):
    """All the cells of a screen, and what their colours look like."""

    rows: tuple[tuple[Cell, ...], ...]
    # For each row that the terminal wrapped, how many cells hold text. That is all of them, or
    # one less when a wide character did not fit.
    wraps: dict[int, int]
    foreground: Rgb
    background: Rgb
    palette: bytes  # red, green and blue for each of 256 numbers


def runs(row: Iterable[Cell]) -> Iterator[tuple[int, list[Cell]]]:
    """Neighbouring cells of one style, and the column of the first."""
    column = 0
    for _, group in itertools.groupby(row, operator.itemgetter(slice(1, None))):
        yield column, (cells := list(group))
        column += len(cells)


def shows_only_background(cell: Cell) -> bool:
    """Whether a cell looks the same as one that the program skipped or erased."""
    return cell.text == " " and not (cell.inverse or cell.underline or cell.strike or cell.link)
