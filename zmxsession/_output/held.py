"""The plain text that a handle holds for `expect`, and which output each part of it came from.

An offset counts bytes of output. Here and in search.py, a *position* counts characters of this
text, and has nothing to do with `Session.position`.
"""

import bisect
import operator
from collections.abc import Callable
from typing import NamedTuple

from .._log import logger
from .._values import Match
from .plain import Carry, decode
from .search import Found

_log = logger(__name__)

ReadOutput = Callable[[int, int], tuple[bytes | None, int]]

SHOWN = 1000  # how much output an error shows, consumed or not
_READ = 256 << 10
_SMALL = 4 << 10  # a shorter piece takes in the next one


class _Piece(NamedTuple):
    position: int
    offset: int
    carry: Carry  # from the output before `offset`
    text: str


_POSITION, _OFFSET = operator.itemgetter(0), operator.itemgetter(1)


class HeldText:
    """The text from position `start` to `end`, where the output before `offset` has brought it.

    It has no lock. `read_output(offset, most)` gives bytes, or None at a gap, and the next offset.
    """

    def __init__(self, read_output: ReadOutput, offset: int, limit: int) -> None:
        self._read_output, self.limit = read_output, limit
        self.end = 0
        self.restart(offset)

    def restart(self, offset: int) -> None:
        """Count all that is held as consumed, and go on with the output at `offset`."""
        self._pieces = [_Piece(self.end, offset, Carry(), "")]
        self._gap = -1  # the position at which output was last lost
        self.start = self.consumed = self.end
        self.offset, self._carry = offset, Carry()

    def extend(self) -> None:
        """Take in the next piece of output."""
        data, offset = self._read_output(self.offset, _READ)
        text, carry = ("", Carry()) if data is None else decode(data, self._carry)
        pieces, last = self._pieces, self._pieces[-1]
        at, end, gap = len(pieces), self.end + len(text), self._gap
        if data is None:
            _log.debug("the output from offset %d to %d is lost", self.offset, offset)
            piece, gap = _Piece(end, offset, carry, ""), end
        elif len(last.text) < _SMALL:
            piece, at = _Piece(*last[:3], last.text + text), at - 1
        else:
            piece = _Piece(self.end, self.offset, self._carry, text)
        # One statement without a call, so that Ctrl-C cannot leave a piece half taken.
        pieces[at:], self.end, self.offset, self._carry, self._gap = (
            [piece],
            end,
            offset,
            carry,
            gap,
        )

    def read(self, start: int, end: int) -> tuple[int, str]:
        """The text between two positions, and where it starts: later, if the rest is dropped."""
        start, pieces = max(start, self.start), self._pieces
        position, _, _, text = pieces[-1]
        if position <= start <= end:
            return start, text[start - position : end - position]
        first, last = self._index(start, _POSITION), self._index(end, _POSITION)
        return start, "".join(
            [
                text[max(start - position, 0) : end - position]
                for position, _, _, text in pieces[first : last + 1]
            ]
        )

    def match(self, first: int, found: Found) -> Match:
        """What a search that began at `first` has found."""
        end = found.start + len(found.text)
        before = self.read(min(max(first, end - self.limit), found.start), found.start)[1]
        dropped = len(before) < found.start - first or first <= self._gap < end
        return Match(found.number, found.text, before, found.groups, dropped)

    def consume(self, end: int) -> None:
        self.consumed = end
        if len(self._pieces) > 1:
            self.drop_before(end - SHOWN)

    def drop_before(self, position: int) -> None:
        if position > self.start:
            self.start = position
            del self._pieces[: self._index(position, _POSITION)]

    def lost_since(self, position: int) -> bool:
        """Whether any text from a position on is missing."""
        return position < self.start or position <= self._gap

    def position_of(self, offset: int) -> int:
        """Where the text of the output before `offset` ends."""
        while self.offset < offset:
            self.extend()
        position, at, carry, _ = self._pieces[self._index(offset, _OFFSET)]
        while at < offset:
            data, at = self._read_output(at, min(offset - at, _READ))
            if data is None:
                break
            text, carry = decode(data, carry)
            position += len(text)
        return position

    def offset_of(self, position: int) -> int:
        """The offset from which the output gives the text after `position`."""
        if position == self.end and not any(self._carry[:3]):
            return self.offset
        offsets = range(self._pieces[self._index(position, _POSITION)].offset, self.offset)
        return offsets.start + bisect.bisect_left(offsets, position, key=self.position_of)

    def _index(self, value: int, key: Callable[[_Piece], int]) -> int:
        """The piece that a position or an offset falls in, or else the first."""
        return max(bisect.bisect_right(self._pieces, value, key=key) - 1, 0)
