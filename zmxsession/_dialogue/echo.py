"""Telling a line editor's echo from the program's reply."""

import re

from .._output import escapes
from .._output.escapes import PASTE_OFF, PASTE_ON

_FISH_RUNS = re.compile(rb"\x1b\]133;C;cmdline_url=[^\a\x1b]*(\a|\x1b\\)")
_ROW_MOVES = re.compile(rb"\n|\x1b\[(\d{0,5})([ABEF])")
_UP = re.compile(rb"\x1b\[\d*[AF]")
_AWAY = re.compile(rb"\x1b\[\d*[ACF]")  # from the start of a new row
_RETURNS = re.compile(rb"(\x1b\[\d*C)+(\x1b\[[\d;]*m|\x1b\(B|\r)*")  # to the end of a wrapped line
_LEAVES_LINE = re.compile(rb"\r*\n")
_ERASE_BELOW = re.compile(rb"\x1b\[0?J")


class Echo:
    """Watches output for typed text, which an editor may wrap, colour or interleave."""

    def __init__(self, typed: bytes) -> None:
        self._typed = b"".join(typed.split())
        self._seen = 0
        self._escape = b""

    @property
    def complete(self) -> bool:
        return self._seen == len(self._typed)

    def feed(self, data: bytes) -> bool:
        """Take in output; return whether all of the text has now appeared, in order."""
        data = self._escape + data
        self._escape = escapes.opening(escapes.unfinished(data))
        plain, at = escapes.strip(data), 0
        while not self.complete and (at := plain.find(self._typed[self._seen], at) + 1):
            self._seen += 1
        return self.complete


def last_line_feed(drawn: bytes) -> int | None:
    """Where the line feed is that a drawing ends with, if it leaves the cursor on a new row."""
    before, line_feed, row = drawn.rpartition(b"\n")
    return len(before) if line_feed and not _text(row) and not _AWAY.search(row) else None


def reply_start(output: bytes, typed: bytes, *, bracketed: bool = False) -> int | None:
    """Where the reply begins in the output that followed Enter; None while the echo goes on.

    An editor that uses `bracketed` paste turns it off when it hands the line to the program, and
    on again for the next line. Most have finished drawing by then, but zsh and fish 4 have not.
    """
    drawn, paste_off, rest = output.partition(PASTE_OFF)
    if not (bracketed and paste_off):
        return _below_line(output, typed)
    handed, rest = len(drawn + paste_off), rest.partition(PASTE_ON)[0]
    if mark := _FISH_RUNS.search(rest):
        return handed + mark.end()
    goes_up = _UP.search(rest)
    is_redrawn = goes_up and not _text(rest[: goes_up.start()])
    if is_redrawn or last_line_feed(drawn) is None:
        last = None if is_redrawn else _LEAVES_LINE.match(rest)
        return handed + last.end() if last else _below_line(output[: handed + len(rest)], typed)
    # A program that keeps the mode on until it ends has replied by now, after a bare line feed.
    bare = _LEAVES_LINE.match(drawn)
    return bare.end() if bare and _text(drawn) and not _UP.search(drawn) else len(drawn)


def characters(output: bytes) -> int:
    """How many characters it shows, apart from blanks."""
    return len(_text(output).decode(errors="replace"))


def _text(output: bytes) -> bytes:
    return b"".join(escapes.strip(output).split())


def _below_line(output: bytes, typed: bytes) -> int | None:
    """Where the cursor has left the line, if it has.

    An editor may go up to redraw the line, or down and back to show a hint. It has finished when
    a line feed takes the cursor below the line for good.
    """
    squeezed = b"".join(typed.split())
    depth = at = 0
    start = None
    top: int | None = None  # where the cursor last went up
    redraw = Echo(typed)
    for move in _ROW_MOVES.finditer(output):
        rows, went_up, finished = int(move[1] or 1), move[2] in (b"A", b"F"), False
        if start is None and top is not None:
            # Rows that wrapped by themselves are not counted, so it also matters what is redrawn:
            # all of the text, or only its end (readline), or nothing (node, clearing a hint).
            row = output[at : move.start()]
            text = _text(row)
            only_end = at == top and squeezed.endswith(text) and not _ERASE_BELOW.search(row)
            finished = redraw.feed(text) or only_end
        elif start and not move[2] and _RETURNS.fullmatch(output, at, move.start()):
            start = start if _text(output[start:at]) else move.end()
        at = move.end()
        depth += -rows if went_up else rows
        if went_up and depth <= 0:
            start, top, redraw = None, at, Echo(typed)
        elif start is None and not move[2] and (depth > 0 or finished):
            start, depth = at, max(depth, 1)
    return start
