"""A screen as nested tuples, to travel to another process or host."""

from typing import Any

from .._errors import InvalidArgument
from . import styles
from .cells import Cell, Grid, Rgb
from .lazy_grid import LazyGrid
from .screen import Screen


def to_plain(screen: Screen) -> tuple[Any, ...]:
    """Nested tuples of str, bytes, int, bool and None."""
    grid, numbers = screen._cells.grid, dict[Cell, int]()
    rows = tuple(tuple(numbers.setdefault(cell, len(numbers)) for cell in row) for row in grid.rows)
    flags = screen.exact, screen.alternate, screen.cursor_visible
    cells, wraps = tuple(map(tuple, numbers)), tuple(grid.wraps.items())
    return screen.lines, screen.cursor, screen.title, flags, cells, rows, wraps, *grid[2:]


def from_plain(data: Any) -> Screen:
    """The screen that `to_plain` described; lists may stand for tuples.

    None of it reaches the emulator. Raises `InvalidArgument` if it does not describe a screen.
    """
    try:
        lines, (row, column), title, flags, cells, rows, wraps, fg, bg, palette = data
        known = [_cell(*fields) for fields in cells]
        grid = Grid(
            tuple(tuple(known[number] for number in numbers) for numbers in rows),
            {range(len(rows))[number]: int(width) for number, width in wraps},
            _rgb(*fg),
            _rgb(*bg),
            bytes([*palette]),
        )
        (width,) = set(map(len, grid.rows))
        if len(lines) > len(rows) or len(palette) != 256 * 3:
            raise ValueError
        exact, alternate, visible = map(bool, flags)
        cursor, size = (range(len(rows))[row], range(width)[column]), (len(rows), width)
        fields = "\n".join(lines), tuple(lines), cursor, size, exact, str(title), alternate, visible
    except (ValueError, TypeError, IndexError):
        raise InvalidArgument("this data does not describe a screen") from None
    return Screen(*fields, cells=LazyGrid(grid))


def _cell(text: object, *style: object) -> Cell:
    return Cell._make(
        [str(text), *styles.checked(dict(zip(styles.NAMES, style, strict=True))).values()]
    )


def _rgb(*parts: int) -> Rgb:
    red, green, blue = bytes(parts)
    return red, green, blue
