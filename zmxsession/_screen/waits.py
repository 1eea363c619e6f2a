"""Waiting for the screen to show something."""

from collections.abc import Callable, Mapping

from .._deadline import Deadline
from .._errors import SessionExited, WaitTimeout
from .._output.matching import Pattern, describe
from .._output.reader import Reader
from .._values import Match
from . import finding, styles
from .poller import Poller
from .screen import Screen, shown

_HINT_WAIT = 0.1  # for a screen that only improves an error's message


class ScreenWaits:
    def __init__(self, reader: Reader, poller: Poller) -> None:
        self._reader, self._poller = reader, poller

    def hint(self, patterns: tuple[Pattern, ...]) -> str:
        """What to tell somebody who expected these in the output, in vain."""
        try:
            visible = self._poller.screen(Deadline(_HINT_WAIT)).find(patterns)
        except WaitTimeout:
            return " The daemon is slow to give the screen; for text already there, use wait_for()."
        except SessionExited:
            return ""
        advice = " It is on the screen: expect() sees only new output, so use wait_for()."
        return advice if visible else ""

    def until(self, predicate: Callable[[Screen], object], deadline: Deadline) -> Screen:
        for screen in self._poller.watch(deadline):
            if predicate(screen):
                return screen
        what = f"the screen, with the title {screen.title!r}, did not meet the condition"
        raise self._failure(what, screen, deadline)

    def match(
        self,
        patterns: tuple[Pattern, ...],
        style: Mapping[str, object],
        deadline: Deadline,
        *,
        gone: bool = False,
    ) -> Match:
        style = styles.checked(style)
        for screen in self._poller.watch(deadline):
            match = finding.find(screen.lines, screen._cells, screen.cursor[0], patterns, style)
            if gone and not match:
                return Match(0, "", screen.text)
            if match and not gone:
                return match
        wanted = describe(patterns) + "".join(f", {name}={style[name]!r}" for name in style)
        what = f"{wanted} did not {'leave' if gone else 'appear on'} the screen"
        raise self._failure(what, screen, deadline, styled=bool(style))

    def _failure(
        self, what: str, screen: Screen, deadline: Deadline, *, styled: bool = False
    ) -> Exception:
        context = shown(screen, styled=styled)
        try:
            self._reader.check()
        except SessionExited as error:
            return SessionExited(f"{error}, and {what}.{context}")
        return WaitTimeout(f"{what} in {deadline}.{context}")
