"""Output as a person read it: overwrites applied, wrapped lines whole, and nothing cleared away.

The emulator does the drawing. We take its rows as they scroll off, and take the whole screen just
before the program wipes it. The text between two wipes is a page. Long runs of ordinary lines go
around the emulator, which would take five to fifty times as long over them.
"""

import bisect
import codecs
import itertools
import os
import re
from collections.abc import Iterable, Iterator

from .._output import escapes
from .._values import Size
from .emulator import CANCEL, SYNCHRONIZED_UPDATE, Emulator
from .pages import Pages

_BATCH = 256 << 10
_FEED = 8 << 10  # each byte may scroll one row, and a row takes a kilobyte until it is taken
_KEPT_ROWS = 500  # above the screen, before they are taken
_UNLIMITED = 1 << 30  # rows of scrollback

_HOME = rb"\[[01]?(?:;[01]?)?[Hf]"
_DRAWS_NOTHING = rb"\x1b\[(?:[0-;]{0,20}m|\?(?:25|2026)[hl])"
_WIPE = re.compile(rb"\x1b(?:%s(?:%s){0,3}\x1b\[[02]?J|\[\??[123]J|c)" % (_HOME, _DRAWS_NOTHING))
# A change of screen or of the rows that scroll, or the erasing that grep adds to each colour.
_NEEDS_A_LOOK = re.compile(rb"(\x1b\[(?:\?(?:47|104[79])[hl]|[0-9;]{0,9}r|K(?<=m\x1b\[K)))")
_UNSPLIT = re.compile(_WIPE.pattern + b"|" + _NEEDS_A_LOOK.pattern)
_LONGEST_UNSPLIT = 80
_RESET, _ERASE_SCROLLBACK, _ERASE_ALL = b"\x1bc", b"\x1b[3J", b"\x1b[H\x1b[2J\x1b[3J"
_ERASE_RIGHT = b"\x1b[K"
_ENTER_ALTERNATE, _LEAVE_ALTERNATE = b"\x1b[?1049h", b"\x1b[?1049l"

# Colours, links, and erasing the rest of a line, which is blank anyway.
_INVISIBLE = re.compile(
    rb"\x1b(?:\[[0-;]*+m|\[0?K|\(B|\]8;[ -~]*+(?:\a|\x1b\\))" + escapes.MORE_COLOURS
)
_PRINTABLE = bytes(byte for byte in range(0x20, 0x100) if byte != 0x7F)
_TRAILING_BLANK = re.compile(rb"\r(?<= \r)")  # far quicker than a search for the blank


def as_read(
    size: Size,
    pieces: Iterable[bytes | Size],
    *,
    alternate: bool = False,
    earlier: Iterable[bytes | Size] = (),
) -> str:
    """The text of some output, without what was drawn on the alternate screen.

    `size` is the terminal's rows and columns at the start, and `alternate` says whether it was
    showing the alternate screen. `pieces` are the output, split anywhere, and changes of size.
    `earlier` pieces give no text, but place the cursor, which a program counts on as it redraws.
    No line ends in a blank, and the text ends in a line feed if the cursor left its last line.
    """
    batches = _batches(pieces)
    first = list(itertools.islice(batches, 2))
    only = first[0] if len(first) == 1 and not alternate else None
    if isinstance(only, bytes) and (text := _ordinary(only)) is not None:
        return text
    reading = _Reading(size, alternate, earlier)
    for batch in itertools.chain(first, batches):
        if isinstance(batch, bytes):
            reading.take(batch)
        else:
            reading.resize(batch)
    return reading.finish()


def _batches(pieces: Iterable[bytes | Size]) -> Iterator[bytes | Size]:
    """The pieces, with the output in large batches that split no sequence that we look for."""
    held = bytearray()
    for piece in pieces:
        if isinstance(piece, tuple):
            yield bytes(held)
            yield piece
            held.clear()
            continue
        for at in range(0, len(piece), _BATCH):
            held += piece[at : at + _BATCH]
            while len(held) > _BATCH + _LONGEST_UNSPLIT:
                near = _UNSPLIT.finditer(held, _BATCH - _LONGEST_UNSPLIT, _BATCH + _LONGEST_UNSPLIT)
                cut = min([_BATCH, *(found.start() for found in near if found.end() > _BATCH)])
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

    def __init__(self, size: Size, alternate: bool, earlier: Iterable[bytes | Size]) -> None:
        self._emulator = Emulator(size, scrollback=_UNLIMITED)
        self._pages = Pages()
        self._blanks = 0  # at the end of what was taken, which count if their line goes on
        self._unwritten = ""  # how the screen reads up to where the output starts
        if alternate:
            self._emulator.feed(_ENTER_ALTERNATE)
        else:
            self._run_up(earlier)

    def _run_up(self, earlier: Iterable[bytes | Size]) -> None:
        """Leave the emulator as these pieces do, but blank."""
        emulator = self._emulator
        for piece in earlier:
            if isinstance(piece, bytes):
                emulator.feed(piece)
            else:
                emulator.resize(piece)
        row, column = emulator.cursor
        emulator.feed(CANCEL + _ERASE_ALL + b"\x1b[%d;%dH" % (row + 1, column + 1))
        self._unwritten = "\n" * row + " " * column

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
        if self._has_header() or (text := _ordinary(lines)) is None:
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
        has_header = self._has_header()
        for part in filter(None, _NEEDS_A_LOOK.split(data)):
            if part == _ERASE_RIGHT and emulator.wrap_pending:
                continue  # it would take the row's last character too
            if has_header:
                self._feed_below_header(part)
            else:
                self._feed_quickly(part)
            if part.endswith((b"h", b"l", b"r")):
                has_header = self._has_header()

    def _has_header(self) -> bool:
        return not self._emulator.alternate and self._emulator.scrolling_rows.start > 0

    def _feed_below_header(self, data: bytes) -> None:
        """Rows that scroll away under pinned ones reach no scrollback, so each is read first."""
        emulator = self._emulator
        region, columns = emulator.scrolling_rows, emulator.size[1]
        if emulator.between_sequences:
            self._take_scrollback()
        # So little text wraps at most once, and then ends to the left of where it began.
        steps = rb"%s|[\0-\x1f]|[^\0-\x1f]{1,%d}" % (escapes.SEQUENCE.pattern, columns // 2 or 1)
        for step in re.findall(steps, data):
            (row, column), top = emulator.cursor, emulator.scrollback_rows + region.start
            may_wrap = step[0] >= 0x20 and column + len(step) >= columns
            may_scroll = (may_wrap or step == b"\n") and row == region[-1]
            leaving = self._text_above(top + 1, top) if may_scroll else ""
            emulator.feed(step)
            if step == b"\n" or emulator.cursor[1] < column:
                self._add(leaving)

    def _feed_quickly(self, data: bytes) -> None:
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
        self._blanks, self._unwritten = 0, ""

    def _add(self, text: str) -> None:
        if self._unwritten:
            skipped = len(os.path.commonprefix([text, self._unwritten]))
            text = text[skipped:]
            self._unwritten = "" if text else self._unwritten[skipped:]
        if trimmed := _trimmed(text):
            self._pages.add(trimmed if trimmed[0] == "\n" else " " * self._blanks + trimmed)
            self._blanks = 0
        self._blanks += len(text) - len(text.rstrip(" "))

    def _text_above(self, row: int, first: int = 0) -> str:
        """The rows from `first` up to one, and a line feed unless a line wraps into that row."""
        whole = self._emulator.text_from(first)
        if below := self._emulator.text_from(row):
            # ghostty may write the blanks of a half-erased wrapped line differently in the two.
            words = below.lstrip("\n ")
            return whole.removesuffix(words).removesuffix(below.removesuffix(words))
        first_blank = row
        if row and not self._emulator.text_from(row - 1):
            first_blank = bisect.bisect(
                range(row), False, first, key=lambda at: not self._emulator.text_from(at)
            )
        return whole + "\n" * (row - first_blank + bool(whole))
