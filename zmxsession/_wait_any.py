"""`wait_any`: one thread waits for many sessions, jobs, streams of events and patterns."""

import contextlib
import threading
from collections.abc import Callable, Iterable
from math import inf
from typing import Any, TypeVar

import attrs

from ._deadline import Deadline
from ._dialogue.job import Job
from ._dialogue.shell import QUIET
from ._errors import InvalidArgument, WaitTimeout, ZmxError
from ._follow import Events
from ._output.bell import Bell
from ._output.matching import Pattern, Patterns, as_tuple
from ._output.reader import Reader
from ._output.search import Search
from ._output.stream import Stream
from ._session import Session

_NEXT_TURN = 1e-6  # a search with more to get through lets the other things go first

_Thing = TypeVar("_Thing", bound=Session | Job | Events | tuple[Session, Patterns])


def wait_any(things: Iterable[_Thing], timeout: float | None = None) -> list[_Thing]:
    """Wait until at least one of `things` is ready, and return all that are, in their order.

    A thing is ready when its own blocking call would return or fail at once:

    - a `Session` whose program has ended, for `wait()`;
    - a `Job` that is done, for `wait()`;
    - an `Events` that has an event or has ended, for `get()`;
    - `(session, pattern)` when the pattern is in the output, for `expect(pattern)`.

    So everything on a closed handle is ready. Nothing is consumed. The things may be on any
    number of hosts, and with none the result is empty. `timeout` is in seconds, or None for no
    limit. Raises `WaitTimeout` if nothing is ready in time.
    """
    if isinstance(things, Session | Job | Events):  # `list` would block, and use up its events
        raise InvalidArgument("wait_any takes a list, also of one thing")
    deadline, things = Deadline(timeout), list(things)
    if not things:
        return []
    with Waiter() as waiter:
        far = {}
        for index, thing in enumerate(things):
            if hasattr(subject_of(thing), "_host"):
                far[index] = thing
            else:
                waiter.add(index, thing)
        if far:
            from ._remote.wait_any import wait_with

            ready = wait_with(waiter, far, deadline, only_far=len(far) == len(things))
        else:
            ready = waiter.wait(deadline)
    if not ready:
        raise WaitTimeout(f"none of {len(things)} things was ready in {deadline}")
    return [things[index] for index in ready]


def subject_of(thing: Any) -> Any:
    """The Session, Job or Events that a thing is about."""
    match thing:
        case Session() | Job() | Events():
            return thing
        case (Session() as session, patterns):
            as_tuple(patterns)
            return session
    raise InvalidArgument("wait_any takes a list of Session, Job, Events or (session, pattern)")


class Waiter(contextlib.ExitStack):
    """Checks each thing at first, and then only when its handle rings or its check asked to.

    A check gives 0 if its thing is ready, and else the seconds until it must be made again.
    """

    def __init__(self) -> None:
        super().__init__()
        self._checks: dict[int, Callable[[], float]] = {}
        self._timers: dict[int, Deadline] = {}
        self._checking = threading.Lock()  # held during a check, and to stop the bell
        self.bell = Bell()
        self.callback(self.bell.stop)

    def add(self, index: int, thing: Any, stream: Stream | None = None) -> None:
        """Watch a thing on this machine. A pattern is looked for in `stream`, or its session's."""
        subject = subject_of(thing)
        reader = subject._shell.reader if isinstance(thing, Job) else subject._reader
        reader.listen(self.bell, index)
        if isinstance(thing, Events):
            self.add_check(index, thing._due)
        elif isinstance(thing, Job):
            self.add_check(index, _job_check(thing))
        elif isinstance(thing, Session):
            self.add_check(index, lambda: 0 if reader.over else inf)
        else:
            check = _PatternCheck(reader, stream or subject._stream, as_tuple(thing[1]))
            self.add_check(index, check)

    def add_check(self, index: int, check: Callable[[], float]) -> None:
        self._checks[index] = check
        self.bell.ring(index)

    def cancel(self) -> None:
        """End the wait. No check runs after this, so the things are free for their next call."""
        with self._checking:
            self.bell.stop()

    def wait(self, deadline: Deadline) -> list[int]:
        """The indexes of the things that are ready; none after the deadline or `cancel`."""
        timers = self._timers
        while not self.bell.stopped:
            expired, ready = deadline.expired, []
            rung = self.bell.take(min(each.left for each in (deadline, *timers.values())))
            for index in sorted(rung.union(each for each in timers if timers[each].expired)):
                timers.pop(index, None)
                if not (seconds := self._check(index)):
                    ready.append(index)
                elif seconds < inf:
                    timers[index] = Deadline(seconds)
            if ready or expired:
                return ready
        return []

    def _check(self, index: int) -> float:
        try:
            with self._checking:
                return inf if self.bell.stopped else self._checks[index]()
        except ZmxError:  # the thing's own call will raise it at once
            return 0


def _job_check(job: Job) -> Callable[[], float]:
    """A job whose shell has left, as by `exec`, prints no end. That is looked for in a silence."""
    shell, seen, silence = job._shell, -1, Deadline(0)

    def check() -> float:
        nonlocal seen, silence
        if shell.reader.over or job.done:
            return 0
        if seen != (end := shell.reader.output.end):
            seen, silence = end, Deadline(QUIET)
        return silence.left or (QUIET if shell.look_for_end(job._record) else inf)

    return check


@attrs.define
class _PatternCheck:
    """One small object, because hundreds of them are freed between an event and the return."""

    reader: Reader
    stream: Stream
    patterns: tuple[Pattern, ...]
    search: Search | None = None

    def __call__(self) -> float:
        with self.stream.searching(self.patterns, self.search) as self.search:
            if self.reader.over or self.stream.look(self.search, Deadline(0), consume=False):
                return 0
        return _NEXT_TURN if self.search.unfinished else inf
