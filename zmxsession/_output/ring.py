"""A bounded buffer whose bytes keep their offsets from the start of the stream."""

LIMIT = 8 << 20


class Ring:
    """The last `limit` bytes of a stream. It takes only as much memory as it holds."""

    def __init__(self, limit: int = LIMIT) -> None:
        self._limit = limit
        self._data = bytearray()
        self.end = 0

    @property
    def start(self) -> int:
        return max(0, self.end - self._limit)

    def append(self, data: bytes) -> None:
        end = self.end
        while data:
            at = end % self._limit
            piece, data = data[: self._limit - at], data[self._limit - at :]
            self._data[at : at + len(piece)] = piece
            end += len(piece)
        self.end = end

    def read(self, start: int, end: int) -> bytes:
        """The bytes between two offsets, both of which must still be held."""
        at = start % self._limit
        stop = at + end - start
        if stop <= self._limit:
            return bytes(self._data[at:stop])
        return bytes(self._data[at:] + self._data[: stop - self._limit])
