"""Who reads a handle's socket: the reader's thread, or a caller who is waiting for it anyway.

Handing each reply from one thread to another would double the cost of a round trip. So a caller
who waits for the daemon reads for itself, and the thread stands aside. The thread comes back a
moment after the last such caller, at once if anybody else waits, and for all of a flood.
"""

import math
import threading
import time
from collections.abc import Callable

from .._host.lock import Lock

_ASIDE = 0.002  # how long the thread stands aside after a caller's read


class Intake:
    def __init__(self, is_awaited: Callable[[], object]) -> None:
        #: Held by whoever reads.
        self.turn = Lock()
        self._is_awaited = is_awaited
        self._wanted = -math.inf  # when a caller last read, or would have liked to
        self._bell = threading.Lock()  # released to call the thread back
        self._bell.acquire()

    def stand_aside(self) -> None:
        """For the thread, before each read: return once no caller is about to read."""
        while time.monotonic() < self._wanted + _ASIDE and not self._is_awaited():
            self._bell.acquire(timeout=_ASIDE)

    def call_back(self) -> None:
        try:  # noqa: SIM105 - `suppress` would take longer than all the rest
            self._bell.release()
        except RuntimeError:
            pass  # it has been called already

    def give_up(self) -> None:
        """The connection has dropped, which only the thread can mend."""
        self._wanted = -math.inf
        self.call_back()

    def read_if_free(self, read: Callable[[], object]) -> None:
        """For a caller: do `read()`, unless somebody else is reading."""
        try:
            if self.turn.acquire(False):
                read()
        finally:
            try:  # noqa: SIM105 - no Python call may come first, in which Ctrl-C could strike
                self.turn.release()
            except RuntimeError:
                pass  # we never had it
            self._wanted = time.monotonic()
        if self._is_awaited():
            self.call_back()
