"""A copy of the emulator's screen, which becomes cells only when somebody asks for them.

ghostty copies its screen into a "render state" in a few microseconds. Making Python values of it
takes a hundred times as long, and most screens are only ever searched for text.
"""

import ctypes
import functools
import threading
from collections.abc import Iterator
from ctypes import byref, c_bool, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

from . import ghostty
from .cells import Cell, Color, Grid
from .emulator import Emulator
from .ghostty import Render, check

# A raw cell has, from its lowest bit: kind (2 bits), content (24), style number (16), width (2),
# protection (1) and link (1). `ghostty_type_json` describes this layout.
_CHARACTER, _CLUSTER, _PALETTE_BLANK, _RGB_BLANK = range(4)
_RIGHT_HALF, _PADDING = 2, 3  # widths; padding ends a row where a wide character did not fit
_HAS_LINK = 1 << 45


class Frame:
    """What is on a screen besides its text. Any thread may use it."""

    def __init__(self, source: Emulator | Grid) -> None:
        self._lock = threading.RLock()  # guards the step from `_copy` to `_grid`
        self._grid = source if isinstance(source, Grid) else None
        self._copy = None if isinstance(source, Grid) else _Copy(source)
        self.wrapped = self._copy.wrapped if self._copy else tuple(self.grid.wraps)

    @property
    def grid(self) -> Grid:
        if self._grid is None:
            with self._lock:
                if self._copy is not None:
                    self._grid, self._copy = self._copy.decode(), None
        assert self._grid is not None
        return self._grid

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Frame) and (self is other or self.grid == other.grid)

    def __hash__(self) -> int:
        return hash(self.wrapped)

    def __reduce__(self) -> tuple[Any, ...]:
        return Frame, (self.grid,)


class _Copy:
    """A render state, and the means to read it."""

    def __init__(self, emulator: Emulator) -> None:
        self._library = library = ghostty.load()
        self._state, self._row, self._cells = c_void_p(), c_void_p(), c_void_p()
        check(library.ghostty_render_state_new(None, byref(self._state)))
        check(library.ghostty_render_state_row_iterator_new(None, byref(self._row)))
        check(library.ghostty_render_state_update(self._state, emulator.handle))
        wrapped, has_links, raw = [], False, c_uint64()
        get, row, into = library.ghostty_render_state_row_get, self._row, byref(raw)
        for number in self._rows():
            get(row, Render.ROW_FLAGS, into)
            wraps, has_link = _row_flags(raw.value)
            has_links |= has_link
            if wraps:
                wrapped.append(number)
        self.wrapped = tuple(wrapped)
        self._saved = emulator.save() if has_links else None  # a render state has no addresses

    def __del__(self) -> None:
        self._library.ghostty_render_state_row_cells_free(self._cells)
        self._library.ghostty_render_state_row_iterator_free(self._row)
        self._library.ghostty_render_state_free(self._state)

    def decode(self) -> Grid:
        library, view, rows, wraps = self._library, ghostty.Span(), [], {}
        if not self._cells:
            check(library.ghostty_render_state_row_cells_new(None, byref(self._cells)))
        links = Emulator.load(self._saved) if self._saved else None
        plain: dict[int, Cell] = {}  # cells that their raw value describes wholly
        for number in self._rows():
            library.ghostty_render_state_row_get(self._row, Render.ROW_RAW_CELLS, byref(view))
            raws = memoryview(ctypes.string_at(view.start, view.length * 8)).cast("Q").tolist()
            rows.append(self._decode_row(number, raws, plain, links))
            if number in self.wrapped:
                wraps[number] = len(raws) - (raws[-1] >> 42 & 3 == _PADDING)
        colors = ghostty.Colors()
        check(library.ghostty_render_state_get(self._state, Render.COLORS, byref(colors)))
        foreground, background = tuple(colors.foreground), tuple(colors.background)
        return Grid(tuple(rows), wraps, foreground, background, bytes(colors.palette))

    def _rows(self) -> Iterator[int]:
        """Move `_row` down the screen, and give each row's number."""
        library, row, number = self._library, self._row, 0
        check(library.ghostty_render_state_get(self._state, Render.ROWS, byref(row)))
        while library.ghostty_render_state_row_iterator_next(row) & 0xFF:  # a C bool
            yield number
            number += 1

    def _decode_row(
        self, number: int, raws: list[int], plain: dict[int, Cell], links: Emulator | None
    ) -> tuple[Cell, ...]:
        self._library.ghostty_render_state_row_get(self._row, Render.ROW_CELLS, byref(self._cells))
        # A style's number can mean another style in the next row, so each row looks its own up.
        styles, known, special = {0: Cell()[1:]}, {}, False
        for raw in set(raws):
            if (cell := plain.get(raw)) is None:
                if (style := raw >> 26 & 0xFFFF) not in styles:
                    styles[style] = self._style(raws.index(raw))
                cell = _cell(raw & 0x3FF_FFFF, raw >> 42 & 3, styles[style])
                if raw & 3 == _CLUSTER or raw & _HAS_LINK:
                    special = True
                elif not style:
                    plain[raw] = cell
            known[raw] = cell
        cells = list(map(known.__getitem__, raws))
        for column, raw in enumerate(raws if special else ()):
            if raw & 3 == _CLUSTER:
                cells[column] = cells[column]._replace(text=self._cluster(column))
            if links and raw & _HAS_LINK:
                cells[column] = cells[column]._replace(link=_link(links, number, column))
        return tuple(cells)

    def _get(self, column: int, key: int, into: object) -> None:
        check(self._library.ghostty_render_state_row_cells_select(self._cells, column))
        check(self._library.ghostty_render_state_row_cells_get(self._cells, key, into))

    def _style(self, column: int) -> tuple[Any, ...]:
        style = ghostty.Style()
        self._get(column, Render.CELL_STYLE, byref(style))
        return _style_fields(bytes(style))

    def _cluster(self, column: int) -> str:
        count = c_uint32()
        self._get(column, Render.CELL_CODE_POINT_COUNT, byref(count))
        points = (c_uint32 * count.value)()
        self._get(column, Render.CELL_CODE_POINTS, points)
        return "".join(map(chr, points))


@functools.lru_cache(4096)
def _row_flags(raw: int) -> tuple[bool, bool]:
    """Whether a row wraps, and whether it may have a link."""
    wraps, has_link = c_bool(), c_bool()
    ghostty.load().ghostty_row_get(c_uint64(raw), ghostty.ROW_WRAPS, byref(wraps))
    ghostty.load().ghostty_row_get(c_uint64(raw), ghostty.ROW_HAS_LINK, byref(has_link))
    return wraps.value, has_link.value


@functools.lru_cache(1024)
def _style_fields(raw: bytes) -> tuple[Any, ...]:
    """The fields of a `Cell` after its text."""
    style = ghostty.Style.from_buffer_copy(raw)
    fg, bg = (_color(each.kind, each.value) for each in (style.fg, style.bg))
    flags = style.bold, style.dim, style.italic, bool(style.underline), style.inverse, style.strike
    return (fg, bg, *flags, None, style.hidden)


@functools.lru_cache(8192)
def _cell(kind_and_content: int, width: int, style: tuple[Any, ...]) -> Cell:
    kind, content = kind_and_content & 3, kind_and_content >> 2
    if kind in (_PALETTE_BLANK, _RGB_BLANK):
        return Cell(bg=_color(1 if kind == _PALETTE_BLANK else 2, content))
    return Cell("" if width == _RIGHT_HALF else chr(content & 0x1F_FFFF or 0x20), *style)


def _color(kind: int, value: int) -> Color:
    return (None, value & 0xFF, (value & 0xFF, value >> 8 & 0xFF, value >> 16 & 0xFF))[kind]


def _link(emulator: Emulator, row: int, column: int) -> str:
    place, length = ghostty.GridRef(), c_size_t()
    emulator.locate(ghostty.POINT_ON_SCREEN, row, column, place)
    read = ghostty.load().ghostty_grid_ref_hyperlink_uri
    read(byref(place), None, c_size_t(0), byref(length))
    address = ctypes.create_string_buffer(length.value)
    check(read(byref(place), address, length, byref(length)))
    return address.raw.decode(errors="replace")
