"""What a screen holds besides its text, which becomes cells only when somebody asks for them.

ghostty copies its screen in a few microseconds. Making Python values of the copy takes a hundred
times as long, and most screens are only ever searched for text.
"""

import functools
import threading
from typing import Any

from . import ghostty, raw
from .cells import Cell, Color, Grid
from .emulator import Emulator
from .raw import CLUSTER, HAS_LINK, KIND_AND_CONTENT, STYLE_SHIFT, WIDTH_SHIFT

_UNSTYLED = Cell()[1:]
_FEW_ROWS = 4


class LazyGrid:
    """A `Grid` that is made on first use. Any thread may use it."""

    def __init__(self, source: Emulator | Grid) -> None:
        self._lock = threading.RLock()  # guards the reading of `_copy`
        self._copy: raw.Copy | None = None
        if isinstance(source, Grid):
            self.grid, self.wrapped = source, list(source.wraps)
        else:
            self._copy = raw.Copy(source.handle)
            self._saved = source.save() if self._copy.has_links else b""
            self.wrapped = self._copy.wrapped

    @functools.cached_property
    def grid(self) -> Grid:
        with self._lock:
            if self._copy is not None:
                self.grid = _decode(self._copy, Emulator.load(self._saved) if self._saved else None)
                self._copy, self._saved = None, b""
            return self.grid

    def rows(self, wanted: range) -> tuple[tuple[Cell, ...], ...]:
        """Some rows of the grid. A few are made by themselves, which is quicker than making all."""
        with self._lock:
            if self._copy is not None and len(wanted) <= _FEW_ROWS and not self._saved:
                return _decode(self._copy, None, wanted).rows
        return self.grid.rows[wanted.start : wanted.stop]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LazyGrid) and (self is other or self.grid == other.grid)

    def __hash__(self) -> int:
        return hash(self.grid.rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyGrid, (self.grid,)


def _decode(copy: raw.Copy, links: Emulator | None, wanted: range | None = None) -> Grid:
    rows, wraps, wrapped = [], {}, set(copy.wrapped)
    unstyled: dict[int, Cell] = {}
    for row in copy.rows():
        if wanted is not None and row not in wanted:
            continue
        values = copy.cells()
        # A style's number can mean another style in the next row, so each row looks its own up.
        styles, known, special = {0: _UNSTYLED}, unstyled.copy(), False
        for value in set(values).difference(unstyled):
            if (number := value >> STYLE_SHIFT & 0xFFFF) not in styles:
                styles[number] = _style_fields(bytes(copy.style(values.index(value))))
            known[value] = _cell(value & KIND_AND_CONTENT, value >> WIDTH_SHIFT & 3, styles[number])
            if value & 3 == CLUSTER or value & HAS_LINK:
                special = True
            elif not number:
                unstyled[value] = known[value]
        cells = list(map(known.__getitem__, values))
        for column, value in enumerate(values if special else ()):
            if value & 3 == CLUSTER and cells[column].text != " ":  # the text drops a space's marks
                cells[column] = cells[column]._replace(text=copy.cluster(column))
            if links and value & HAS_LINK:
                address = raw.link(links.handle, row, column).decode(errors="replace")
                cells[column] = cells[column]._replace(link=address)
        rows.append(tuple(cells))
        if row in wrapped:
            wraps[row] = len(values) - (values[-1] >> WIDTH_SHIFT & 3 == raw.PADDING)
    colors = copy.colors()
    foreground, background = tuple(colors.foreground), tuple(colors.background)
    return Grid(tuple(rows), wraps, foreground, background, bytes(colors.palette))


@functools.lru_cache(1024)
def _style_fields(data: bytes) -> tuple[Any, ...]:
    """The fields of a `Cell` after its text."""
    style = ghostty.Style.from_buffer_copy(data)
    fg, bg = (_color(each.kind, each.value) for each in (style.fg, style.bg))
    flags = style.bold, style.dim, style.italic, bool(style.underline), style.inverse, style.strike
    return (fg, bg, *flags, None, style.hidden)


@functools.lru_cache(8192)
def _cell(kind_and_content: int, width: int, style: tuple[Any, ...]) -> Cell:
    kind, content = kind_and_content & 3, kind_and_content >> 2
    if kind >= raw.PALETTE_BLANK:
        return Cell(bg=_color(kind - 1, content))
    return Cell("" if width == raw.RIGHT_HALF else chr(content or 0x20), *style)


def _color(kind: int, value: int) -> Color:
    return (None, value & 0xFF, (value & 0xFF, value >> 8 & 0xFF, value >> 16 & 0xFF))[kind]
