"""Telling a line editor's echo from the program's reply."""

import re

from . import escapes

_ROW_MOVES = re.compile(rb"\n|\x1b\[(\d{0,5})([ABEF])")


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
    depth = 0
    start = None
    redraw: Echo | None = None
    went_up = False
    squeezed = b"".join(typed.split())
    at = 0
    for move in _ROW_MOVES.finditer(output):
        rows = int(move[1] or 1)
        # Rows that wrapped by themselves are not counted, so a whole redraw ends the echo too,
        # as does one of just the text's end, which readline makes when that fills a row.
        redrawn = False
        if start is None and redraw is not None:
            row = b"".join(escapes.strip(output[at : move.start()]).split())
            redrawn = redraw.feed(row) or (went_up and bool(row) and squeezed.endswith(row))
        went_up = move[2] in (b"A", b"F")
        at = move.end()
        if went_up:
            depth -= rows
            if depth <= 0:
                start, redraw = None, Echo(typed)
        else:
            depth += rows
            if start is None and not move[2] and (depth > 0 or redrawn):
                start, depth = at, max(depth, 1)
    return start
