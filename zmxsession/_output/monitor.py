"""A lock, and ways to wait for the state that it guards."""

import contextlib
import queue
import threading
from collections.abc import Callable

from .._deadline import Deadline
from .._host.lock import Lock


class Bell:
    """Tells one thread which of many numbered things may have changed."""

    def __init__(self) -> None:
        self._rung: set[int] = set()  # changed only in single steps, so it needs no lock
        self._wakes: queue.SimpleQueue[None] = queue.SimpleQueue()
        #: Once this is set, monitors ignore the bell. To leave hundreds of them would take a while.
        self.stopped = False

    def ring(self, number: int) -> None:
        """Any thread may call this, and it never blocks."""
        if number not in self._rung:
            self._rung.add(number)
            self._wakes.put(None)

    def stop(self) -> None:
        self.stopped = True
        self._wakes.put(None)

    def take(self, timeout: float) -> set[int]:
        """The numbers that were rung since the last call. It may return none before `timeout`."""
        with contextlib.suppress(queue.Empty):
            self._wakes.get(timeout=timeout)
            while True:
                self._wakes.get_nowait()
        rung = self._rung.copy()
        self._rung -= rung
        return rung


class Monitor:
    """This is no threading.Condition, whose lock a Ctrl-C at the wrong moment leaves released."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.waiters: dict[threading.Lock, Callable[[], object]] = {}
        self._bells: list[tuple[Bell, int]] = []  # replaced whole, under the lock

    def wait(
        self, ready: Callable[[], object], deadline: Deadline, on_block: Callable[[], object]
    ) -> bool:
        """Wait for `ready()`, without holding the lock. Returns False on a timeout."""
        while not ready():
            if deadline.expired:
                return False
            waiter = threading.Lock()
            waiter.acquire()
            with self.lock:
                if ready():
                    break
                self.waiters[waiter] = ready
            on_block()
            if not waiter.acquire(timeout=deadline.left):
                with self.lock:
                    self.waiters.pop(waiter, None)
        return True

    def listen(self, bell: Bell, number: int) -> None:
        """Ring the bell with this number at each change, for one who waits on many monitors."""
        with self.lock:
            self._bells = [*self._live_bells(), (bell, number)]

    def is_awaited(self) -> bool:
        return bool(self.waiters or (self._bells and self._live_bells()))

    def wake(self) -> None:
        """Call with the lock held, after a change. Only those who are ready wake."""
        for waiter, ready in tuple(self.waiters.items()):
            if ready() and self.waiters.pop(waiter, None):
                waiter.release()
        if self._bells:
            self._bells = self._live_bells()
            for bell, number in self._bells:
                bell.ring(number)

    def _live_bells(self) -> list[tuple[Bell, int]]:
        return [each for each in self._bells if not each[0].stopped]
