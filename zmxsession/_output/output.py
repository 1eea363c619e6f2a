"""The output that a handle holds: bounded, with its gaps, and without the exit marker."""

from collections.abc import Callable

from .ring import Ring


class OutputLog(Ring):
    def __init__(self, marker: bytes) -> None:
        super().__init__()
        self._marker = marker
        self._gaps: list[int] = []  # each takes up one offset, so that it is passed only once
        self._tail = b""  # the end of the stream, if the marker may begin there
        self.held = 0  # how much of that is kept out of sight

    def feed(self, data: bytes, is_true: Callable[[], object]) -> bool:
        """Take in output. Returns True at an exit marker that `is_true()`, where the log ends."""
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

    def add_gap(self) -> None:
        self.release()
        self._gaps = [*(gap for gap in self._gaps if gap >= self.start), self.end]
        self._tail = b""
        self.append(b"\0")

    def after(self, offset: int, most: int) -> tuple[bytes | None, int]:
        """Output from `offset` on, or None for a stretch that is lost; and the next offset."""
        if offset < self.start:
            return None, self.start
        end = min(offset + most, self.end)
        if self._gaps and self._gaps[-1] >= offset:
            gap = next(gap for gap in self._gaps if gap >= offset)
            if gap == offset:
                return None, offset + 1
            end = min(end, gap)
        return self.read(offset, end), end

    def before(self, end: int, most: int) -> bytes:
        """Up to `most` bytes of unbroken output that end at `end`."""
        start = max(end - most, self.start, *(gap + 1 for gap in self._gaps[-1:]))
        return self.read(start, max(start, end))
