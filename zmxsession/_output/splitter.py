"""Turns output into Output and Osc events, each with a place that a consumer can resume from.

An Osc event follows the Output that holds its bytes, and the two need different places. So that
Output gets the place just *before* the command's last byte, and resuming from there gives the Osc
without that byte again. No other Output ends at such a place, because inside a command the latest
byte is kept back.
"""

import copy

from .._events import Gap, Osc, Output
from .._protocol import lifecycle
from .osc import OscScanner


class Splitter:
    def __init__(self, *, output: bool, osc: bool) -> None:
        self._wants_output, self._wants_osc = output, osc
        self._scanner = OscScanner()
        self._kept = b""
        self._resumed = False

    @property
    def kept(self) -> int:
        """How many bytes have been fed, and are in no event yet."""
        return len(self._kept)

    def copy(self) -> "Splitter":
        """One to feed in place of this, which stays as it is and can be gone back to."""
        if not self._wants_osc:
            return self  # it has no state
        other = copy.copy(self)
        other._scanner = copy.copy(self._scanner)
        return other

    def resume(self, earlier: bytes, *, cut_short: bool) -> None:
        self._scanner.resume(earlier, cut_short=cut_short)
        self._resumed = True

    def feed(self, data: bytes, position: int) -> list[Output | Osc | Gap]:
        """`position` is that of the first byte of `data`."""
        if not self._wants_osc:
            return [Output(data, position=position + len(data))] if self._wants_output else []
        events: list[Output | Osc | Gap] = []
        at = 0
        for end, code, payload in self._scanner.feed(data):
            if code == lifecycle.CODE:
                continue
            if self._wants_output and not (self._resumed and end == 1):
                events.append(Output(self._kept + data[at:end], position=position + end - 1))
            at, self._kept = end, b""
            place = position + end
            events.append(
                Gap(position=place) if payload is None else Osc(code, payload, position=place)
            )
        self._resumed = False
        if self._wants_output:
            rest = self._kept + data[at:]
            cut = len(rest) - self._scanner.is_inside
            rest, self._kept = rest[:cut], rest[cut:]
            if rest:
                events.append(Output(rest, position=position + len(data) - len(self._kept)))
        return events

    def interrupt(self, position: int) -> list[Output]:
        """The output breaks off at `position`: give what was kept back, and start afresh."""
        kept, self._kept, self._scanner, self._resumed = self._kept, b"", OscScanner(), False
        return [Output(kept, position=position)] if kept else []
