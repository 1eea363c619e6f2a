"""The screen at one moment, as a frozen value."""

import attrs

from .._errors import InvalidArgument
from .._values import Size
from .cells import Cell
from .emulator import Emulator
from .frame import Frame


@attrs.frozen
class Screen:
    """What the terminal showed. Two screens are equal only if their styles are too.

    `text` and `lines` have no trailing blanks. `cursor` is (row, column), counted in cells from 0.
    `exact` is False if the screen was rebuilt from a history that does not say where it starts.
    `alternate` says whether a full-screen program has switched to the alternate screen.
    """

    text: str
    lines: tuple[str, ...]
    cursor: tuple[int, int]
    size: Size
    exact: bool = True
    title: str = ""
    alternate: bool = False
    cursor_visible: bool = True
    _frame: Frame = attrs.field(repr=False, hash=False, kw_only=True)

    @_frame.default
    def _unstyled(self) -> Frame:
        emulator = Emulator(self.size)
        emulator.feed("\r\n".join(self.lines).encode())
        return Frame(emulator)

    def cell(self, row: int, column: int) -> Cell:
        """The `Cell` at `row` and `column`, which count from 0, or from the end if negative.

        Raises `InvalidArgument` if that is outside the screen.
        """
        try:
            return self._frame.grid.rows[row][column]
        except (IndexError, TypeError):
            raise InvalidArgument(f"a screen of {self.size} has no cell {row, column}") from None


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
        frame=Frame(emulator),
    )
