"""A lock, and a way to wait for the state that it guards."""

import threading
from collections.abc import Callable

from .._deadline import Deadline
from .._host.lock import Lock


class Monitor:
    """This is no threading.Condition, whose lock a Ctrl-C at the wrong moment leaves released."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.waiters: dict[threading.Lock, Callable[[], object]] = {}
        #: Called at each change, with the lock held, for those who wait on many monitors at once.
        self.listeners: set[Callable[[], object]] = set()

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

    def is_awaited(self) -> bool:
        return bool(self.waiters or self.listeners)

    def wake(self) -> None:
        """Call with the lock held, after a change. Only those who are ready wake."""
        for waiter, ready in tuple(self.waiters.items()):
            if ready() and self.waiters.pop(waiter, None):
                waiter.release()
        for listener in tuple(self.listeners):
            listener()
