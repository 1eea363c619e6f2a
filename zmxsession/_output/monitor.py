"""A lock, and ways to wait for the state that it guards."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from .._deadline import Deadline
from .._host.lock import Lock

if TYPE_CHECKING:
    from .bell import Bell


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
