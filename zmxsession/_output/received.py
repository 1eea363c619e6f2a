"""The output that a handle holds: bounded, with its gaps, and without the exit marker."""

import bisect
from collections import deque
from collections.abc import Callable

from .ring import Ring

_BARRIERS = 64  # how many of the latest are remembered


class ReceivedOutput(Ring):
    def __init__(self, marker: bytes) -> None:
        super().__init__()
        self._marker = marker
        #: Where output was missed. Each takes up one offset, so that it is passed only once.
        self.gaps: list[int] = []
        #: The offsets of the latest empty frames, with which the recorder marks its position.
        self.barriers: deque[tuple[int, int]] = deque(maxlen=_BARRIERS)
        self.barrier_count = 0  # numbers them
        self.drops = 0  # how often the connection has dropped
        self._tail = b""  # the end of the stream, if the marker may begin there
        self.held = 0  # how much of that is kept out of sight

    def feed(self, data: bytes, is_true: Callable[[], object]) -> bool:
        """Take in output. Returns True at an exit marker that `is_true()`, where output ends."""
        shown = len(self._tail) - self.held
        data, self._tail = self._tail + data, b""
        if (at := data.rfind(b"\x1b")) >= 0:
            if (end := data.find(self._marker)) >= 0 and is_true():
                self.append(data[shown:end])
                self.held = 0
                return True
            if len(data) - at < len(self._marker) and self._marker.startswith(data[at:]):
                self._tail = data[at:]
        keep = max(shown, len(data) - len(self._tail))
        self.append(data[shown:keep])
        self.held = len(data) - keep
        return False

    def release(self) -> None:
        """Show what is held, since the rest of a marker has not come."""
        self.append(self._tail[len(self._tail) - self.held :])
        self.held = 0

    def note_drop(self) -> None:
        """The connection has dropped. What follows is a gap, or the output that was missed."""
        self.release()
        self._tail = b""
        self.drops += 1

    def add_gap(self) -> None:
        self.gaps.append(self.end)
        self.append(b"\0")

    def add_barrier(self) -> None:
        self.barrier_count += 1
        self.barriers.append((self.barrier_count, self.end + self.held))

    def stretch(self, offset: int) -> range:
        """The offsets around this one, from the gap before it to the next gap or the end."""
        index = bisect.bisect_left(self.gaps, offset)
        end = self.gaps[index] if index < len(self.gaps) else self.end
        return range(self.gaps[index - 1] + 1 if index else 0, end)

    def after(self, offset: int, most: int) -> tuple[bytes | None, int]:
        """Output from an offset that is still held, or None for a gap; and the next offset."""
        end = min(offset + most, self.end)
        if self.gaps and self.gaps[-1] >= offset:
            gap = self.stretch(offset).stop
            if gap == offset:
                return None, offset + 1
            end = min(end, gap)
        return self.read(offset, end), end
