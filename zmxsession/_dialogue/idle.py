"""`wait_idle`: a screen that holds still, in a program that has started and has taken its input."""

import math
import time

from .._deadline import Deadline
from .._errors import SessionExited, WaitTimeout
from .._host.device import Device
from .._input.turn import LastInput
from .._output.matching import Pattern
from .._output.reader import Reader
from .._screen.poller import Poller
from .._screen.screen import Screen, appearance, shown
from .front import Front

_CHECK = 0.02  # between looks at what announces no change, and at a screen that keeps changing
_SCREEN_WAIT = 1.0  # for one screen, however little of the timeout is left
_REACTION = 2.0  # how long a program that has printed nothing since an input may still do so


class Idler:
    def __init__(
        self, reader: Reader, device: Device, poller: Poller, last_input: LastInput, front: Front
    ) -> None:
        self._reader, self._device, self._poller = reader, device, poller
        self._last_input, self._front = last_input, front

    def wait(self, quiet: float, ignore: tuple[Pattern, ...], deadline: Deadline) -> Screen:
        reader = self._reader
        before, still_since = None, math.inf
        while True:
            over, offset = reader.over, reader.output.end
            due = max(still_since, self._last_input.time) + quiet
            ripe = time.monotonic() >= due
            screen = self._poller.screen(deadline.at_least(_SCREEN_WAIT), fresh=ripe)
            if over:
                if not reader.status:
                    reader.check()
                return screen
            busy, now = self._why_busy(screen, offset, deadline), appearance(screen, ignore)
            if busy or now != before:
                before, still_since = now, time.monotonic()
                due = still_since + (_CHECK if busy else quiet)
            elif ripe:
                return screen
            if deadline.expired:
                why = busy or "the screen kept changing"
                raise WaitTimeout(f"not idle for {quiet:g} s in {deadline}: {why}.{shown(screen)}")
            period = deadline.within(due - time.monotonic())
            if reader.wait_for_output(offset, period):
                reader.wait(lambda: reader.over, period.within(_CHECK))

    def _why_busy(self, screen: Screen, offset: int, deadline: Deadline) -> str:
        """Why a still screen would not mean that the program is idle, or ""."""
        last = self._last_input
        if last.stamp >= 0:
            silent = offset == last.offset and time.monotonic() < last.time + _REACTION
            if silent or self._device.unread():
                return "its input went unanswered"
        try:
            # If it has drawn something by the time of the look, it was still starting before.
            if not screen.text and not ((view := self._front.look(deadline)).ready and view.blank):
                return "the program has drawn nothing, and is not waiting for input"
        except SessionExited:
            return "the program has ended"
        return ""
