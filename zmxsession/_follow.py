"""The iterator behind `Session.events`. It does its work in the consumer's thread."""

import math
from collections import deque
from collections.abc import Iterable

from ._deadline import Deadline
from ._errors import InvalidArgument, SessionExited, SessionUnreachable, WaitTimeout
from ._events import Event, Exited, Gap, Osc, Output, ScreenAppended, ScreenReset
from ._output.reader import Reader
from ._output.splitter import Splitter
from ._output.tape import Tape, caller_deadline
from ._screen.growth import Growth
from ._screen.poller import Poller
from ._shortages import explains_shortages

_KINDS = frozenset({Output, Osc, ScreenAppended, ScreenReset, Gap, Exited})
_SOONEST = 0.001  # the least wait that `_due` asks for, since 0 means that an event is ready
_READ = 256 << 10


@explains_shortages
class Events:
    """A blocking iterator for one consumer, from `Session.events`. A timeout leaves it usable."""

    def __init__(
        self,
        reader: Reader,
        tape: Tape,
        poller: Poller,
        *,
        kinds: tuple[type, ...],
        offset: int | None,
        timeout: float | None,
        owner: object,
    ) -> None:
        if not all(isinstance(kind, type) and kind in _KINDS for kind in kinds):
            raise InvalidArgument("the kinds of event are classes, as in events(Output, Osc, Gap)")
        self._reader, self._tape = reader, tape
        self._owner = owner  # a handle closes when nothing refers to it
        self._kinds = frozenset(kinds) or _KINDS
        self._timeout = timeout
        self._ready: deque[Event] = deque()
        self._offset = reader.output.start if offset is None else offset
        self._finished = False
        self._splitter = Splitter(output=Output in self._kinds, osc=Osc in self._kinds)
        watches = not self._kinds.isdisjoint((ScreenAppended, ScreenReset))
        self._growth = Growth(poller, tape) if watches else None
        if offset is not None and Osc in self._kinds:
            earlier, cut_short = tape.lead_in(offset, b"\x1b")  # it may resume inside a command
            self._splitter.resume(earlier, cut_short=cut_short)

    def __iter__(self) -> "Events":
        return self

    def __next__(self) -> Event:
        if (event := self.get(self._timeout)) is None:
            raise StopIteration
        return event

    def get(self, timeout: float | None = None) -> Event | None:
        """The next event; None after the last, or once the handle is closed.

        Raises `WaitTimeout` if none comes within `timeout` seconds, and `SessionExited` after the
        last event of a session whose daemon crashed.
        """
        token = caller_deadline.set(deadline := Deadline(timeout))
        try:
            return self._get(deadline)
        finally:
            caller_deadline.reset(token)

    def _get(self, deadline: Deadline) -> Event | None:
        reader = self._reader
        present = self._tape.end  # even with no time to wait, what has come is looked at
        while not self._ready and not self._finished and not reader.closed:
            over, behind = reader.over, self._offset < self._tape.end
            growth = self._growth
            due = growth.due(self._offset, behind=behind, over=over) if growth else 0
            if growth and due <= 0:
                self._look(growth, deadline)
            elif not over and self._offset >= present and deadline.expired:
                raise WaitTimeout(f"no event came in {deadline}")
            elif behind:
                self._read()
            elif not over:
                reader.wait_for_output(self._offset, deadline.within(due) if growth else deadline)
            elif self._splitter.kept:
                self._add(self._splitter.interrupt(self._tape.position_of(self._offset)))
            elif reader.status:
                self._add([Exited(reader.status, position=self._position())])
                self._finished = True
            elif not reader.closed:
                reader.check()
        return self._ready.popleft() if self._ready else None

    def _due(self) -> float:
        """0 if `get` would not block. Else, after how long to ask again even with no output."""
        try:
            if event := self.get(0):
                self._ready.appendleft(event)
        except WaitTimeout:
            if self._offset < self._tape.end or self._reader.over:  # it waited for the recorder
                return _SOONEST
            if self._growth:
                return max(self._growth.due(self._offset, behind=False, over=False), _SOONEST)
            return math.inf
        return 0

    def _position(self) -> int:
        return self._tape.position_of(self._offset) - self._splitter.kept

    def _add(self, events: Iterable[Event | None]) -> None:
        self._ready += [event for event in events if event and type(event) in self._kinds]

    def _read(self) -> None:
        position = self._tape.position_of(self._offset)
        data, offset = self._tape.read(self._offset, _READ)
        splitter = self._splitter.copy()
        if data is not None:
            events = splitter.feed(data, position)
        else:
            events = [*splitter.interrupt(position), Gap(position=self._tape.position_of(offset))]
            if self._growth:
                self._growth.start_again()
        ready = deque[Event]([event for event in events if type(event) in self._kinds])
        # One statement without a call, so that neither a timeout nor Ctrl-C can lose an event.
        self._ready, self._offset, self._splitter = ready, offset, splitter

    def _look(self, growth: Growth, deadline: Deadline) -> None:
        try:
            self._add([growth.look(self._offset, self._position(), deadline)])
        except SessionExited:  # and left no history
            self._growth = None
        except SessionUnreachable:
            if not self._reader.closed:
                raise
