"""What wakes a thread that waits on many handles."""

import contextlib
import queue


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
