"""The iterator behind `Session.events`. It does its work in the consumer's thread."""

import time
from collections import deque

from ._deadline import Deadline
from ._dialogue.parts import Parts
from ._errors import InvalidArgument, SessionExited, SessionUnreachable, WaitTimeout
from ._events import Event, Exited, Gap, Osc, Output, ScreenAppended, ScreenReset
from ._output.escapes import OscScanner
from ._protocol import markers
from ._screen import screens
from ._shortages import explains_shortages

_KINDS = frozenset({Output, Osc, ScreenAppended, ScreenReset, Gap, Exited})
_READ = 64 << 10
_STALEST = 0.25  # how long a flood of output may keep screen events waiting


@explains_shortages
class Events:
    """A blocking iterator for one consumer. A timeout leaves it usable."""

    def __init__(
        self, parts: Parts, kinds: tuple[type, ...], timeout: float | None, owner: object
    ) -> None:
        if not _KINDS.issuperset(kinds):
            raise InvalidArgument("the kinds of event are the classes Output, Osc, Gap and so on")
        self._parts = parts
        self._owner = owner  # a handle closes when nothing refers to it
        self._kinds = frozenset(kinds) or _KINDS
        self._timeout = timeout
        self._ready: deque[Event] = deque()
        self._offset = parts.reader.output.start
        self._osc = OscScanner()
        self._finished = False
        self._watches = not self._kinds.isdisjoint((ScreenAppended, ScreenReset))
        self._history: str | None = None
        self._captured = -1  # the offset that `_history` is from
        self._looked = self._changed = 0.0

    def __iter__(self) -> "Events":
        return self

    def __next__(self) -> Event:
        if (event := self.get(self._timeout)) is None:
            raise StopIteration
        return event

    def get(self, timeout: float | None = None) -> Event | None:
        """The next event; None after the last, or once the handle is closed."""
        deadline, reader = Deadline(timeout), self._parts.reader
        present = reader.output.end  # even with no time to wait, what has come is looked at
        while not self._ready and not self._finished and not reader.closed:
            over, behind = reader.over, self._offset < reader.output.end
            due = self._look_due(behind, over)
            if due <= 0:
                self._look(deadline.at_least(_STALEST))
            elif not over and self._offset >= present and deadline.expired:
                raise WaitTimeout(f"no event came in {deadline}")
            elif behind:
                self._read()
            elif not over:
                reader.wait_for_output(self._offset, deadline.within(due))
            elif reader.status:
                self._add(Exited(reader.status))
                self._finished = True
            elif not reader.closed:
                reader.check()
        return self._ready.popleft() if self._ready else None

    def _add(self, event: Event) -> None:
        if type(event) in self._kinds:
            self._ready.append(event)

    def _read(self) -> None:
        data, self._offset = self._parts.reader.read(self._offset, _READ)
        self._changed = time.monotonic()
        if data is None:
            self._osc, self._history, self._captured = OscScanner(), None, -1
            self._add(Gap())
            return
        self._add(Output(data))
        for found in self._osc.feed(data) if Osc in self._kinds else ():
            if found is None:
                self._add(Gap())
            elif found[0] != markers.CODE:
                self._add(Osc(*found))

    def _look_due(self, behind: bool, over: bool) -> float:
        """In how many seconds the screen should be looked at."""
        poller, since = self._parts.poller, time.monotonic() - self._looked
        if not self._watches:
            return float("inf")
        if self._captured < 0:
            return 0
        if self._captured >= self._offset:
            return float("inf") if over else poller.check_interval(self._changed) - since
        if over:
            return float("inf") if behind else 0
        return max(poller.rest_left(), _STALEST - since if behind else 0)

    def _look(self, deadline: Deadline) -> None:
        offset = self._offset
        try:
            capture = self._parts.poller.capture(deadline, history=True)
        except SessionExited:  # and left no history
            self._watches = False
            return
        except SessionUnreachable:
            if not self._parts.reader.closed:
                raise
            return
        assert capture.screen
        history = (capture.history or b"").decode(errors="replace")
        gained = None if self._history is None else screens.appended(self._history, history)
        if gained is None:
            self._add(ScreenReset(capture.screen.text))
        elif gained:
            self._add(ScreenAppended(gained))
        self._history, self._captured, self._looked = history, offset, time.monotonic()
