"""Telling a line editor's echo from the program's reply."""

import re

from .._output import escapes

_ROW_MOVES = re.compile(rb"\n|\x1b\[(\d{0,5})([ABEF])")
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


def reply_start(output: bytes, typed: bytes) -> int | None:
    """Where the reply begins in the output that followed Enter; None while the echo goes on.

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
            text = b"".join(escapes.strip(row).split())
            only_end = at == top and squeezed.endswith(text) and not _ERASE_BELOW.search(row)
            finished = redraw.feed(text) or only_end
        at = move.end()
        depth += -rows if went_up else rows
        if went_up and depth <= 0:
            start, top, redraw = None, at, Echo(typed)
        elif start is None and not move[2] and (depth > 0 or finished):
            start, depth = at, max(depth, 1)
    return start
