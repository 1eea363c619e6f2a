"""Searching a growing text for the earliest of some patterns, without ever starting over."""

import math
import re
import time
from collections.abc import Callable
from typing import NamedTuple

from .._deadline import Deadline
from .matching import Pattern

Read = Callable[[int, int], tuple[int, str]]  # see `HeldText.read`

SHORT = 2 << 10  # so little text is quick to search whole, again and again
_LONGEST_STEP = 256 << 10
_STRIDE = 8 << 10  # `re` cannot be interrupted, so it gets this much text to choose a start from


class Found(NamedTuple):
    start: int
    number: int  # of the pattern
    text: str
    groups: tuple[str | None, ...] = ()


class Search:
    """One wait for some patterns. It belongs to one thread, and counts in text positions."""

    def __init__(self, patterns: tuple[Pattern, ...], floor: int = 0) -> None:
        self.patterns = patterns
        self.floor = floor  # no text before this is searched
        self.unfinished = False  # whether time ran out before the end of the text
        self.repeated = 0.0  # seconds last spent on a long stretch that must be searched again
        self.begin(floor)

    def begin(self, first: int) -> None:
        """Forget all progress, and take the text to start at `first`."""
        self.first = first
        self.wanted = first + SHORT  # where the text for the next `look` should end
        self._step = SHORT
        self._hunts: list[_Literal | _Expression] = []

    def look(
        self, read: Read, end: int, complete: bool, limit: int, deadline: Deadline
    ) -> Found | None:
        """The first match, if the text up to `end` decides it.

        With `complete`, that is all the text that has come. A match that may be longer than
        `limit` is decided as if it were.
        """
        if not self._hunts:
            self._hunts = [
                _Literal(number, pattern, self.first)
                if isinstance(pattern, str)
                else _Expression(number, pattern, self.first)
                for number, pattern in enumerate(self.patterns)
            ]
        best, undecided = None, math.inf
        for hunt in self._hunts:
            final = complete or end - hunt.resume >= limit
            if found := hunt.look(read, end, final, deadline):
                best = min(best or found, found)
            elif not final or deadline.expired:
                undecided = min(undecided, hunt.resume)
        self._step = min(self._step * 4, _LONGEST_STEP)
        open_stretch = end - min(hunt.resume for hunt in self._hunts)
        self.wanted = end + max(self._step, min(open_stretch, limit))  # doubling keeps it linear
        self.repeated = sum(hunt.repeated for hunt in self._hunts)
        return best if best and best.start < undecided else None


class _Literal:
    """The search for one string. No match can start before `resume`."""

    repeated = 0.0

    def __init__(self, number: int, pattern: str, resume: int) -> None:
        self._number, self._pattern, self.resume = number, pattern, resume

    def look(self, read: Read, end: int, final: bool, deadline: Deadline) -> Found | None:
        start, text = read(self.resume, end)
        if (at := text.find(self._pattern)) >= 0:
            self.resume = start + at
            return Found(self.resume, self._number, self._pattern)
        self.resume = max(start, end - len(self._pattern) + 1)
        return None


class _Expression:
    """The search for one regular expression. No match can start before `resume`."""

    def __init__(self, number: int, pattern: re.Pattern[str], resume: int) -> None:
        from .outlook import outlook_of

        self._number, self._pattern, self._outlook = number, pattern, outlook_of(pattern)
        self._first = self.resume = resume
        self._missing: tuple[re.Pattern[str], int, int] | None = None  # a need, its span, and end
        self.repeated = 0.0

    def look(self, read: Read, end: int, final: bool, deadline: Deadline) -> Found | None:
        """The first match. Unless the text is `final`, only one that more text cannot change."""
        self.repeated = 0.0
        if final and self._missing:
            need, span, checked = self._missing
            if not need.search(read(checked - span, end)[1]):
                self._missing = need, span, end
                return None
        self._missing, began = None, time.thread_time()
        start, text = read(max(self._first, self.resume - self._outlook.behind), end)
        partial, at, decided = self._outlook.partial, max(self.resume - start, 0), True
        while at <= len(text) and not deadline.expired:
            stop = at + _STRIDE
            if not (attempt := partial.search(text, at, stop)):
                at = stop
            else:
                at = attempt.start()
                if decided and (attempt := partial.match(text, at)) and attempt.end() == len(text):
                    self.resume, decided = start + at, False
                    if not final or self._lacks_a_need(text, at, end):
                        return None
                if match := self._pattern.match(text, at):
                    return Found(start + at, self._number, match[0], match.groups())
                at += 1
            if decided:
                self.resume = min(start + at, end)
        if end - self.resume > _STRIDE:
            self.repeated = time.thread_time() - began
        return None

    def _lacks_a_need(self, text: str, at: int, end: int) -> bool:
        """Whether part of any match has yet to come. Until it does, only new text is searched."""
        for need, span in reversed(self._outlook.needs):
            if not need.search(text, at):
                self._missing = (need, span, end) if len(text) - at > _STRIDE else None
                return True
        return False
