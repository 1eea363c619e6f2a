"""Terminal output as the plain text that `expect` searches.

Unlike a screen, this text only grows: what a program overwrites stays in it. Escape sequences
are left out, and lines end in a bare line feed. Many programs draw a blank by moving the cursor
over it, so a move to the right reads as spaces, and any other move keeps two words apart.
"""

import codecs
import re
import unicodedata
from typing import NamedTuple

from . import escapes

_WIDEST = 1000  # no terminal has more columns
_UNKNOWN_ROW = -1 << 30  # far from any row that a move can name


class Pen(NamedTuple):
    """Where on the terminal the text so far ends, as far as the output itself tells."""

    row: int = _UNKNOWN_ROW
    column: int = 0  # at which `written` starts
    written: str = ""  # since the start of the line, or the last move
    in_word: bool = False
    moved: tuple[int, int] | None = None  # the cursor's row and column, if it is somewhere else

    def write(self, text: str) -> tuple[str, "Pen"]:
        """The text, after a space if it is a word placed apart; and the pen after it."""
        if not text:
            return text, self
        if text[-1] == "\n" and not self.moved:
            return text, _LINE_START
        row, column, written = (*self.moved, "") if self.moved else self[:3]
        written = (written + text[-_WIDEST:])[-_WIDEST:]
        line_start = max(written.rfind("\n"), written.rfind("\r")) + 1
        if line_start or len(written) == _WIDEST:
            column, written = 0, written[line_start:]
        pen = Pen(_UNKNOWN_ROW if "\n" in text else row, column, written, not text[-1].isspace())
        return " " + text if self.moved and self.in_word and not text[0].isspace() else text, pen

    def move(self, sequence: str) -> tuple[str, "Pen"]:
        """The spaces that a move passes over, or the text that it repeats; and the pen then."""
        end = self.row, max(self.column + _width(self.written), 0)
        row, column = self.moved or end
        first, _, second = sequence[1:-1].partition(";")
        count, kind = int(first or 1) or 1, sequence[-1]
        match kind:
            case "b":  # curses prints a run of one character like this
                return self.write(self.written[-1:] * count)
            case "A" | "F":
                row, column = row - count, column if kind == "A" else 0
            case "B" | "E":
                row, column = row + count, column if kind == "B" else 0
            case "C":
                column += count
            case "D":
                column = max(column - count, 0)
            case "G" | "`":
                column = count - 1
            case "H" | "f":
                row, column = count - 1, max(int(second or 1) - 1, 0)
            case "d":
                row = count - 1
            case _:  # back to a place that was saved
                row = 2 * _UNKNOWN_ROW
        if row != end[0] or column < end[1]:
            return "", Pen(*end, "", self.in_word, (row, column))
        spaces = " " * (column - end[1])
        return spaces, Pen(row, column, "", self.in_word and not spaces)


_LINE_START = Pen()


class Carry(NamedTuple):
    """All that one piece of output leaves for the next."""

    escape: bytes = b""  # the opening of an unfinished sequence
    partial: bytes = b""  # the start of a character
    held: str = ""  # a CR that may belong to a line end
    line_start: bool = True
    pen: Pen = _LINE_START


def decode(data: bytes, carry: Carry) -> tuple[str, Carry]:
    """The text of the next piece of output. It is the same however the output is split."""
    escape, partial, held, line_start, pen = carry
    data, escape = escape + data, b""
    if b"\x1b" in data:
        escape = escapes.opening(escapes.unfinished(data))
        data = escapes.strip_all_but_moves(data)
    data = partial + data
    if not escapes.LONE_CR.search(data):
        data = data.replace(b"\r", b"")  # several times as fast as replacing CR LF
    text, used = codecs.utf_8_decode(data, "replace", False)
    text, pen = _follow_moves(text, pen) if b"\x1b" in data else pen.write(text)
    text, held = held + text, ""
    if "\r" in text:
        text = re.sub("\r\r+", "\r", text).replace("\r\n", "\n").replace("\n\r", "\n")
        text = text.removeprefix("\r") if line_start else text
        if text.endswith("\r"):
            text, held = text[:-1], "\r"
    return text, Carry(escape, data[used:], held, text[-1] == "\n" if text else line_start, pen)


def _follow_moves(text: str, pen: Pen) -> tuple[str, Pen]:
    pieces: list[str] = []
    at = 0
    for move in escapes.MOVE.finditer(text):
        words, pen = pen.write(text[at : move.start()])
        spaces, pen = pen.move(move[1])
        pieces += words, spaces
        at = move.end()
    words, pen = pen.write(text[at:])
    return "".join(pieces) + words, pen


def _width(text: str) -> int:
    """How far printing a line's text takes the cursor to the right.

    wcwidth would be slow to import in the middle of an `expect`, and does not follow tabs.
    """
    if text.isascii() and text.isprintable():
        return len(text)
    width = 0
    for character in text:
        if character == "\t":
            width += 8 - width % 8
        elif character == "\b":
            width -= 1
        elif unicodedata.category(character) not in ("Cc", "Cf", "Me", "Mn"):
            width += 1 + (unicodedata.east_asian_width(character) in "WF")
    return width
