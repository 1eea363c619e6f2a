"""The transcript: what a session printed, when, and at what size. The recorder writes it.

It is a row of files, the segments, each named `ROOT-CREATED-POSITION` for the session and for the
position of its first byte, with `.z` added once the whole file has been compressed with zlib.
Where one segment does not begin at the end of the one before, output is missing.

A segment is the line `zmxsession-output 1`, and then entries: a kind, a length, a Unix time and a
payload. Its first entry is a SIZE. The recorder imports this module, so its imports are light.
"""

import bisect
import contextlib
import struct
import zlib

from .._errors import UnsupportedDaemon
from .._host.store import Store

MAGIC = b"zmxsession-output 1\n"
ENTRY = struct.Struct("<BId")
OUTPUT, SIZE = 1, 2
SIZE_PAYLOAD = struct.Struct("<HH?")  # rows, columns, and whether the alternate screen is on
PACKED = ".z"
#: How far positions leap where the recorder was disconnected. Positions that a handle gave to
#: output which only it saw then fall into the hole, and never name other output.
LEAP = 1 << 36
#: Positions from here on were given without a recorder, and mean nothing to any other handle. All
#: positions stay below 2**53, which JSON carries exactly.
UNRECORDED = 1 << 52
_SPREAD = 18  # bits; first positions lie below 2**50, which leaves room for 49,000 leaps


def first_position(identity: tuple[int, int]) -> int:
    """Each session counts from a number of its own, so another's position names nothing in it."""
    return (zlib.crc32(b"%d-%d" % identity) + 1) << _SPREAD


def segment_path(store: Store, identity: tuple[int, int], position: int) -> str:
    return "{}/{}-{}-{}".format(store.output_folder, *identity, position)


class Segment:
    """The whole entries of one file, as it was when it was read."""

    def __init__(self, start: int, content: bytes) -> None:
        if not content.startswith(MAGIC) and not MAGIC.startswith(content):
            raise UnsupportedDaemon("the transcript comes from a newer zmxsession: upgrade")
        self.start = start
        #: The position and time of each entry, with (rows, columns, alternate) if it is a SIZE.
        self.entries: list[tuple[int, float, tuple[int, int, bool] | None]] = []
        view, pieces, at, position = memoryview(content), [], len(MAGIC), start
        while at + ENTRY.size <= len(content):
            kind, length, time = ENTRY.unpack_from(content, at)
            payload = view[at + ENTRY.size : at + ENTRY.size + length]
            if len(payload) < length:
                break
            at += ENTRY.size + length
            if kind == OUTPUT:
                self.entries.append((position, time, None))
                pieces.append(payload)
                position += length
            elif kind == SIZE and length >= SIZE_PAYLOAD.size:
                self.entries.append((position, time, SIZE_PAYLOAD.unpack_from(payload)))
        self.end = position
        self._output = b"".join(pieces)

    def read(self, start: int, end: int) -> bytes:
        return self._output[start - self.start : end - self.start]


class Transcript:
    """Reads one session's segments, and holds one of them at a time."""

    def __init__(self, store: Store, identity: tuple[int, int]) -> None:
        self._store = store
        self._identity = identity
        self._last: Segment | None = None
        self.first = first_position(identity)

    def resolve(self, position: int, present: int) -> int:
        """Where to read from for a caller's position, when the output has reached `present`.

        0 stands for the first byte. A position of another session stands for the place before that,
        which is never held, so its reader gets a gap and then all of this session.
        """
        if position == 0:
            return self.first
        # After a crash, a handle may have seen a little more than was recorded.
        is_foreign = position < self.first or present + LEAP < position < UNRECORDED
        return self.first - 1 if is_foreign else position

    def find(self, position: int) -> Segment | None:
        """The segment that holds this position, or else the next that holds any output."""
        if (last := self._last) and last.start <= position < last.end:
            return last
        names = self._store.output_files(self._identity)
        starts = sorted({int(name.removesuffix(PACKED).rpartition("-")[2]) for name in names})
        for start in starts[max(bisect.bisect_right(starts, position) - 1, 0) :]:
            segment = self._load(start)
            if segment and segment.end > max(position, start):
                self._last = segment
                return segment
        return None

    def release(self) -> None:
        """Free the segment that is held."""
        self._last = None

    def _load(self, start: int) -> Segment | None:
        # The packed file is complete before the plain one is removed, so this order finds one.
        path = segment_path(self._store, self._identity, start)
        with contextlib.suppress(FileNotFoundError), open(path, "rb", 0) as file:
            return Segment(start, file.read())
        with contextlib.suppress(FileNotFoundError, zlib.error), open(path + PACKED, "rb") as file:
            return Segment(start, zlib.decompress(file.read()))
        return None
