"""The screen at one moment, as a frozen value."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

import attrs

from .._errors import InvalidArgument
from .._output.matching import Pattern, Patterns, as_tuple
from .._values import Match, Size
from . import finding, styles
from .cells import Cell
from .emulator import Emulator
from .lazy_grid import LazyGrid
from .styles import Style

if TYPE_CHECKING:
    from .drawing import Drawing


@attrs.frozen
class Screen:
    """What the terminal showed at one moment. Two screens are equal only if their styles are too.

    Attributes:
        text: The rows, joined by line feeds.
        lines: Each row's text. Blanks at the end of a row, and blank rows at the bottom, are left
            out.
        cursor: The cursor's row and column, counted in cells from 0.
        size: The terminal's rows and columns.
        exact: False if the screen had to be cut from an old daemon's history, and may be some rows
            off.
        title: The window's title, or "".
        alternate: Whether a full-screen program has switched to the alternate screen.
        cursor_visible: Whether the cursor is shown.
    """

    text: str
    lines: tuple[str, ...]
    cursor: tuple[int, int]
    size: Size
    exact: bool = True
    title: str = ""
    alternate: bool = False
    cursor_visible: bool = True
    _cells: LazyGrid = attrs.field(repr=False, hash=False, kw_only=True)

    @_cells.default
    def _unstyled(self) -> LazyGrid:
        emulator = Emulator(self.size)
        emulator.feed("\r\n".join(self.lines).encode())
        return LazyGrid(emulator)

    def cell(self, row: int, column: int) -> Cell:
        """The `Cell` at `row` and `column`, which count from 0, or from the end if negative.

        Raises `InvalidArgument` if that is outside the screen.
        """
        try:
            return self._cells.grid.rows[row][column]
        except (IndexError, TypeError):
            raise InvalidArgument(f"a screen of {self.size} has no cell {row, column}") from None

    def find(self, pattern: Patterns, **style: Unpack[Style]) -> Match | None:
        """The first match of `pattern` on the screen, or None.

        `pattern` is literal text, a compiled pattern or a list of them. A match may cross a row
        that the terminal wrapped, and has the `row` and `column` of its first cell.

        `style` takes fields of `Cell`, such as `inverse=True` or `fg=1`. Each stretch of text in
        that style is then searched by itself. Raises `InvalidArgument` for a bad pattern or style.
        """
        patterns, wanted = as_tuple(pattern), styles.checked(style)
        return finding.find(self.lines, self._cells, self.cursor[0], patterns, wanted)

    @property
    def styled(self) -> str:
        """The text with `<bold fg=1>tags</>` around what is styled, for snapshot tests."""
        return "\n".join(map(styles.tagged, self._cells.grid.rows)).rstrip("\n")

    def svg(self) -> str:
        """A picture of the screen as a self-contained SVG, in which the text is still text."""
        from . import svg

        return svg.write(self._drawing(), self.title)

    def png(self) -> bytes:
        """A picture of 10 by 20 pixels for each cell.

        Raises `ImportError` without the extra `images`, and `InvalidArgument` for a screen of more
        than about half a million cells.
        """
        try:
            from . import png
        except ModuleNotFoundError as error:
            raise ImportError('png() needs: pip install "zmxsession[images]"') from error
        return png.write(self._drawing())

    def _drawing(self) -> "Drawing":
        from .drawing import Drawing

        return Drawing(self._cells.grid, self.cursor if self.cursor_visible else None)


def cells_of(screen: Screen, row: int) -> Sequence[Cell]:
    return screen._cells.grid.rows[row]


def appearance(screen: Screen, ignore: Sequence[Pattern] = ()) -> object:
    """A value to compare: it changes with the text and styles that `ignore` does not match."""
    return finding.appearance(screen.lines, screen._cells, screen.cursor, ignore)


def shown(screen: Screen, *, styled: bool = False) -> str:
    """The screen, for the end of an error's message."""
    doubt = " (not exact: it was cut from an old daemon's history, and may be some rows off)"
    return f"\nScreen{'' if screen.exact else doubt}:\n{screen.styled if styled else screen.text}"


def take(emulator: Emulator, exact: bool) -> Screen:
    """The emulator's screen, which later output does not change."""
    lines = emulator.lines()
    return Screen(
        "\n".join(lines),
        tuple(lines),
        emulator.cursor,
        emulator.size,
        exact,
        emulator.title,
        emulator.alternate,
        emulator.cursor_visible,
        cells=LazyGrid(emulator),
    )
