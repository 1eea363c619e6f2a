"""The screen's cells as ghostty stores them. The recorder imports this too, so it is light.

A raw cell has, from its lowest bit: kind (2 bits), content (24), style number (16), width (2),
protection (1) and link (1). `ghostty_type_json` describes this layout.
"""

import ctypes
from ctypes import byref, c_bool, c_size_t, c_uint32, c_uint64, c_void_p

from . import ghostty
from .ghostty import Render, check

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

CHARACTER, CLUSTER, PALETTE_BLANK, RGB_BLANK = range(4)  # kinds; a blank holds its background
RIGHT_HALF, PADDING = 2, 3  # widths; padding ends a row where a wide character did not fit
STYLE_SHIFT, WIDTH_SHIFT = 26, 42
KIND_AND_CONTENT = (1 << STYLE_SHIFT) - 1
HAS_LINK = 1 << 45

_row_flags: dict[int, tuple[bool, bool]] = {}  # a cache; changed in single steps, so it has no lock


class Copy:
    """A copy of a terminal's screen, which ghostty calls a render state. It has no links.

    The methods after `rows` read the row that `rows` last gave.
    """

    def __init__(self, terminal: c_void_p) -> None:
        self._state, self._row, self._cells = c_void_p(), c_void_p(), c_void_p()
        self._library = library = ghostty.load()
        check(library.ghostty_render_state_new(None, byref(self._state)))
        check(library.ghostty_render_state_row_iterator_new(None, byref(self._row)))
        check(library.ghostty_render_state_row_cells_new(None, byref(self._cells)))
        check(library.ghostty_render_state_update(self._state, terminal))
        self.wrapped: list[int] = []
        self.has_links = False
        get, row, raw = library.ghostty_render_state_row_get, self._row, c_uint64()
        into = byref(raw)
        for number in self.rows():
            get(row, Render.ROW_FLAGS, into)
            wraps, has_link = _row_flags.get(raw.value >> 32) or _read_flags(raw)
            self.has_links |= has_link
            if wraps:
                self.wrapped.append(number)

    def __del__(self) -> None:
        if library := getattr(self, "_library", None):  # Ctrl-C can cut `__init__` short
            library.ghostty_render_state_row_cells_free(self._cells)
            library.ghostty_render_state_row_iterator_free(self._row)
            library.ghostty_render_state_free(self._state)

    def colors(self) -> ghostty.Colors:
        colors = ghostty.Colors()
        check(self._library.ghostty_render_state_get(self._state, Render.COLORS, byref(colors)))
        return colors

    def rows(self) -> "Iterator[int]":
        """Move down the screen, and give each row's number."""
        library, row, number = self._library, self._row, 0
        check(library.ghostty_render_state_get(self._state, Render.ROWS, byref(row)))
        while library.ghostty_render_state_row_iterator_next(row) & 0xFF:  # a C bool
            yield number
            number += 1

    def cells(self) -> list[int]:
        get, view = self._library.ghostty_render_state_row_get, ghostty.Span()
        check(get(self._row, Render.ROW_CELLS, byref(self._cells)))
        check(get(self._row, Render.ROW_RAW_CELLS, byref(view)))
        return memoryview(ctypes.string_at(view.start, view.length * 8)).cast("Q").tolist()

    def style(self, column: int) -> ghostty.Style:
        style = ghostty.Style()
        self._get(column, Render.CELL_STYLE, byref(style))
        return style

    def cluster(self, column: int) -> str:
        count = c_uint32()
        self._get(column, Render.CELL_CODE_POINT_COUNT, byref(count))
        points = (c_uint32 * count.value)()
        self._get(column, Render.CELL_CODE_POINTS, points)
        return "".join(map(chr, points))

    def _get(self, column: int, key: int, into: object) -> None:
        check(self._library.ghostty_render_state_row_cells_select(self._cells, column))
        check(self._library.ghostty_render_state_row_cells_get(self._cells, key, into))


def rows_with_right_half(terminal: c_void_p, column: int) -> list[int]:
    copy = Copy(terminal)
    return [row for row in copy.rows() if copy.cells()[column] >> WIDTH_SHIFT & 3 == RIGHT_HALF]


def link(terminal: c_void_p, row: int, column: int) -> bytes:
    """The address that a cell on the terminal's screen links to."""
    library, place, length = ghostty.load(), ghostty.GridRef(), c_size_t()
    point = ghostty.Point(ghostty.POINT_ON_SCREEN, column, row)
    check(library.ghostty_terminal_grid_ref(terminal, point, byref(place)))
    library.ghostty_grid_ref_hyperlink_uri(byref(place), None, c_size_t(0), byref(length))
    address = ctypes.create_string_buffer(length.value)
    check(library.ghostty_grid_ref_hyperlink_uri(byref(place), address, length, byref(length)))
    return address.raw


def redraw(terminal: c_void_p) -> bytes:
    """What draws every cell on a blank terminal that wraps and does not insert.

    ghostty's own formatter drops links and coloured blank rows, and lets styles run into gaps.
    """
    copy, drawn = Copy(terminal), bytearray()
    for row in copy.rows():
        cells, styles, pen, at = copy.cells(), {0: b"\x1b[0m"}, (b"", b""), -1
        if row - 1 in copy.wrapped:  # a row is marked as wrapped only by printing past its end
            drawn += b"\x1b[0m%s\r" % ("\u3000".encode() if cells[0] >> WIDTH_SHIFT & 1 else b" ")
        if row in copy.wrapped and not cells[-1] & KIND_AND_CONTENT:
            cells[-1] |= ord(" ") << 2
        for column, raw in enumerate(cells):
            if not raw & KIND_AND_CONTENT or raw >> WIDTH_SHIFT & 3 >= RIGHT_HALF:
                if raw >> WIDTH_SHIFT & 3 == PADDING:
                    drawn += b"\x1b[%d;%dH" % (row + 1, column + 1)
                continue
            kind, content = raw & 3, (raw & KIND_AND_CONTENT) >> 2
            if kind >= PALETTE_BLANK:
                style, text = b"\x1b[0%sm" % _color(48, kind - 1, content), " "
            else:
                if (number := raw >> STYLE_SHIFT & 0xFFFF) not in styles:
                    styles[number] = _select(copy.style(column))
                style, text = styles[number], copy.cluster(column) if kind else chr(content)
            address = link(terminal, row, column) if raw & HAS_LINK else b""
            drawn += b"\x1b[%d;%dH" % (row + 1, column + 1) if column != at else b""
            drawn += style if style != pen[0] else b""
            drawn += b"\x1b]8;;%s\x1b\\" % address if address != pen[1] else b""
            drawn += text.encode()
            pen, at = (style, address), column + 1
        drawn += b"\x1b]8;;\x1b\\" if pen[1] else b""
    return bytes(drawn) + b"\x1b[0m"


def _select(style: ghostty.Style) -> bytes:
    """The sequence that selects a style."""
    flags = style.bold, style.dim, style.italic, style.underline, style.blink, 0, style.inverse
    codes = (b";%d" % code for code, on in enumerate((*flags, style.hidden, style.strike), 1) if on)
    fg, bg = _color(38, style.fg.kind, style.fg.value), _color(48, style.bg.kind, style.bg.value)
    return b"\x1b[0%s%s%sm" % (b"".join(codes), fg, bg)


def _color(code: int, kind: int, value: int) -> bytes:
    red, green, blue = value.to_bytes(8, "little")[:3]
    return (b"", b";%d;5;%d" % (code, red), b";%d;2;%d;%d;%d" % (code, red, green, blue))[kind]


def _read_flags(row: c_uint64) -> tuple[bool, bool]:
    """Whether a row wraps, and whether it may have a link. Its upper half holds all its flags."""
    wraps, has_link = c_bool(), c_bool()
    ghostty.load().ghostty_row_get(row, ghostty.ROW_WRAPS, byref(wraps))
    ghostty.load().ghostty_row_get(row, ghostty.ROW_HAS_LINK, byref(has_link))
    return _row_flags.setdefault(row.value >> 32, (wraps.value, has_link.value))
