"""Output as a person read it: overwrites applied, wrapped lines whole, and nothing cleared away.

The emulator does the drawing. We take its rows as they scroll off, and take the whole screen just
before the program wipes it. The text between two wipes is a page. Long runs of ordinary lines go
around the emulator, which would take five to fifty times as long over them.
"""

import bisect
import codecs
import itertools
import re
from collections.abc import Iterable, Iterator

from .._output import escapes
from .._values import Size
from .emulator import SYNCHRONIZED_UPDATE, Emulator
from .pages import Pages

_BATCH = 256 << 10
_FEED = 8 << 10  # each byte may scroll one row, and a row takes a kilobyte until it is taken
_KEPT_ROWS = 500  # above the screen, before they are taken
_UNLIMITED = 1 << 30  # rows of scrollback

_WIPE = re.compile(rb"\x1b(?:\[[01]?(?:;[01]?)?[Hf](?:\x1b\[0?m)?\x1b\[[02]?J|\[\??[23]J|c)")
_LONGEST_WIPE = 16
_RESET, _ERASE_SCROLLBACK, _ERASE_ALL = b"\x1bc", b"\x1b[3J", b"\x1b[H\x1b[2J\x1b[3J"
_ENTER_ALTERNATE, _LEAVE_ALTERNATE = b"\x1b[?1049h", b"\x1b[?1049l"

# Colours, links, and erasing the rest of a line, which is blank anyway.
_INVISIBLE = re.compile(
    rb"\x1b(?:\[[0-;]*+m|\[0?K|\(B|\]8;[ -~]*+(?:\a|\x1b\\))" + escapes.MORE_COLOURS
)
_PRINTABLE = bytes(byte for byte in range(0x20, 0x100) if byte != 0x7F)
_TRAILING_BLANK = re.compile(rb"\r(?<= \r)")  # far quicker than a search for the blank


def as_read(size: Size, pieces: Iterable[bytes | Size], *, alternate: bool = False) -> str:
    """The text of some output, without what was drawn on the alternate screen.

    `size` is the terminal's rows and columns at the start, and `alternate` says whether it was
    showing the alternate screen. `pieces` are the output, split anywhere, and changes of size.
    No line ends in a blank, and the text ends in a line feed if the cursor left its last line.
    """
    batches = _batches(pieces)
    first = list(itertools.islice(batches, 2))
    only = first[0] if len(first) == 1 and not alternate else None
    if isinstance(only, bytes) and (text := _ordinary(only)) is not None:
        return text
    reading = _Reading(size, alternate)
    for batch in itertools.chain(first, batches):
        if isinstance(batch, bytes):
            reading.take(batch)
        else:
            reading.resize(batch)
    return reading.finish()


def _batches(pieces: Iterable[bytes | Size]) -> Iterator[bytes | Size]:
    """The pieces, with the output in large batches that do not end inside a wipe."""
    held = bytearray()
    for piece in pieces:
        if isinstance(piece, tuple):
            yield bytes(held)
            yield piece
            held.clear()
            continue
        for at in range(0, len(piece), _BATCH):
            held += piece[at : at + _BATCH]
            while len(held) > _BATCH + _LONGEST_WIPE:
                nearby = _WIPE.finditer(held, _BATCH - _LONGEST_WIPE, _BATCH + _LONGEST_WIPE)
                cut = min([_BATCH, *(wipe.start() for wipe in nearby if wipe.end() > _BATCH)])
                yield bytes(held[:cut])
                del held[:cut]
    yield bytes(held)


def _ordinary(data: bytes) -> str | None:
    """The text of lines that are printed one below the other, or None if there is more to it."""
    if escapes.LONE_CR.search(data):
        return None
    if b"\x1b" in data:
        data = b"".join(_INVISIBLE.split(data))
    controls = data.translate(None, _PRINTABLE)
    if controls != b"\r\n" * (len(controls) // 2):
        return None
    # As in the emulator, a character that is cut off at the end does not show.
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(data.replace(b"\r", b""))
    return _trimmed(text) if _TRAILING_BLANK.search(data) else text.rstrip(" ")


def _trimmed(text: str) -> str:
    return "\n".join([line.rstrip(" ") for line in text.split("\n")])


class _Reading:
    """An emulator, and the text that has been taken from it."""

    def __init__(self, size: Size, alternate: bool) -> None:
        self._emulator = Emulator(size, scrollback=_UNLIMITED)
        self._pages = Pages()
        self._blanks = 0  # at the end of what was taken, which count if their line goes on
        if alternate:
            self._emulator.feed(_ENTER_ALTERNATE)

    def resize(self, size: Size) -> None:
        self._emulator.resize(size)

    def take(self, data: bytes) -> None:
        # The first line may continue anything, and the last screenful may yet be redrawn.
        start = data.find(b"\r\n") + 2
        cut = end = data.rfind(b"\r\n") + 2
        for _ in range(self._emulator.size[0]):
            cut = data.rfind(b"\r\n", 0, cut - 1) + 2
        if start < cut and _ordinary(data[cut:end]):
            self._draw(data[:start])
            data = data[cut if self._insert(data[start:cut]) else start :]
        self._draw(data)

    def finish(self) -> str:
        if self._emulator.alternate:
            self._emulator.feed(_LEAVE_ALTERNATE)
        self._take_all()
        return self._pages.text()

    def _insert(self, lines: bytes) -> bool:
        """Add lines at the cursor, if they are ordinary and would show and overwrite nothing."""
        emulator = self._emulator
        row = emulator.scrollback_rows + emulator.cursor[0]
        if emulator.alternate or not emulator.between_sequences or emulator.text_from(row):
            return False
        if (text := _ordinary(lines)) is None:
            return False
        self._take_all()
        emulator.feed(_ERASE_ALL)
        self._pages.add(text)
        return True

    def _draw(self, data: bytes) -> None:
        emulator, at = self._emulator, 0
        for wipe in _WIPE.finditer(data):
            self._feed(data[at : wipe.start()])
            at = wipe.end()
            if emulator.alternate and wipe[0] == _RESET:
                emulator.feed(_LEAVE_ALTERNATE)
            if emulator.alternate:
                emulator.feed(wipe[0])
            elif wipe[0].endswith(b"3J"):
                self._take_scrollback()
            else:
                self._take_all()
                redraws = not emulator.cursor_visible or emulator.mode(SYNCHRONIZED_UPDATE)
                self._pages.turn(emulator.size[0], redraws)
                emulator.feed(wipe[0] + _ERASE_SCROLLBACK)
        self._feed(data[at:])

    def _feed(self, data: bytes) -> None:
        emulator = self._emulator
        for at in range(0, len(data), _FEED):
            emulator.feed(data[at : at + _FEED])
            if emulator.scrollback_rows > _KEPT_ROWS and emulator.between_sequences:
                self._take_scrollback()

    def _take_scrollback(self) -> None:
        self._add(self._text_above(self._emulator.scrollback_rows))
        self._emulator.feed(_ERASE_SCROLLBACK)

    def _take_all(self) -> None:
        """Take every row down to the cursor's, or to the last with text. They stay on display."""
        row = self._emulator.scrollback_rows + self._emulator.cursor[0]
        self._add(self._text_above(row) + self._emulator.text_from(row))
        self._blanks = 0

    def _add(self, text: str) -> None:
        if trimmed := _trimmed(text):
            self._pages.add(trimmed if trimmed[0] == "\n" else " " * self._blanks + trimmed)
            self._blanks = 0
        self._blanks += len(text) - len(text.rstrip(" "))

    def _text_above(self, row: int) -> str:
        """The rows before one. This ends in a line feed unless a line wraps into that row."""
        whole = self._emulator.text_from(0)
        if below := self._emulator.text_from(row):
            # ghostty may write the blanks of a half-erased wrapped line differently in the two.
            words = below.lstrip("\n ")
            return whole.removesuffix(words).removesuffix(below.removesuffix(words))
        first_blank = row
        if row and not self._emulator.text_from(row - 1):
            first_blank = bisect.bisect(
                range(row), False, key=lambda at: not self._emulator.text_from(at)
            )
        return whole + "\n" * (row - first_blank + bool(whole))
