"""Writes the transcript, which gives way when it is over its limit or the disk is filling up."""

import contextlib
import os
import sys
import time
import zlib
from collections import deque
from collections.abc import Callable
from io import FileIO

from .._host.store import Store, is_removed, open_private, remove
from .._output import transcript
from .._output.transcript import ENTRY, OUTPUT, SIZE, SIZE_PAYLOAD

_SEGMENTS = 16  # the oldest goes whole, so up to one such share more than the limit is kept
_SMALLEST_SEGMENT, _LARGEST_SEGMENT = 4 << 10, 1 << 20
_SEGMENTS_PER_DISK = 32  # on a small file system, segments are small enough that so many fit
_MOST_SPARED = 64 << 20  # a quarter of the file system is left free for others, up to this much


class Writer:
    """Counts every byte, whether or not it can store it.

    `describe` gives the rows, the columns and whether the alternate screen is on.
    """

    def __init__(
        self,
        store: Store,
        identity: tuple[int, int],
        keep: int,
        describe: Callable[[], tuple[int, int, bool]],
    ) -> None:
        self.position = transcript.first_position(identity)
        self._store = store
        self._identity = identity
        self._keep = keep
        self._describe = describe
        self._segments: deque[tuple[str, int]] = deque()  # each one's path and bytes of output
        self._held = 0  # the output in all of them
        self._file: FileIO | None = None
        self._room = 0  # how much more the open segment may take

    def write(self, data: bytes) -> None:
        """Add output. Call it before the emulator sees `data`, since it may `describe`."""
        if self._keep and self._append(OUTPUT, data):
            path, length = self._segments[-1]
            self._segments[-1] = (path, length + len(data))
            self._held += len(data)
            while self._held - self._segments[0][1] >= self._keep:
                self._drop_oldest()
        self.position += len(data)

    def note_size(self) -> None:
        if self._keep:
            self._append(SIZE, SIZE_PAYLOAD.pack(*self._describe()))

    def note_gap(self) -> None:
        self._close()
        self.position += transcript.LEAP

    def has_room(self, size: int) -> bool:
        """Whether so many bytes can be stored, and still leave others their share of the disk."""
        free, capacity = self._space()
        return free >= size + min(capacity // 4, _MOST_SPARED)

    def discard(self) -> None:
        """Give all of the space back."""
        self._close()
        while self._segments:
            self._drop_oldest()

    def pack_one(self) -> bool:
        """After the end, compress one segment. Returns False when none is left."""
        self._close()
        if not self._segments:
            return False
        path, _ = self._segments.popleft()
        try:
            with open(path, "rb") as plain:
                content = zlib.compress(plain.read(), 1)
            with open(path + transcript.PACKED, "wb", opener=open_private) as packed:
                packed.write(content)
        except OSError:
            remove(path + transcript.PACKED)
        else:
            remove(path)
        return True

    def _append(self, kind: int, payload: bytes) -> bool:
        entry = _entry(kind, payload)
        with contextlib.suppress(OSError):
            # A cleaner of temporary files removes the segment of a session that was long idle.
            if self._room < len(entry) or not self._file or is_removed(self._file.fileno()):
                self._begin_segment(len(entry))
            if self._file and self._file.write(entry) == len(entry):
                self._room -= len(entry)
                return True
        self._close()  # so the next output begins a new segment, and the hole shows
        return False

    def _begin_segment(self, least: int) -> None:
        self._close()
        size = min(
            self._keep // _SEGMENTS, self._space()[1] // _SEGMENTS_PER_DISK, _LARGEST_SEGMENT
        )
        size = max(size, _SMALLEST_SEGMENT, least)
        while not self.has_room(size):
            if not self._segments:
                return
            self._drop_oldest()
        for folder in (os.path.dirname(self._store.output_folder), self._store.output_folder):
            with contextlib.suppress(FileExistsError):
                os.mkdir(folder, 0o700)
        path = transcript.segment_path(self._store, self._identity, self.position)
        self._file = FileIO(path, "w", opener=open_private)
        if not self._segments or self._segments[-1][0] != path:  # else that one held no output
            self._segments.append((path, 0))
        head = transcript.MAGIC + _entry(SIZE, SIZE_PAYLOAD.pack(*self._describe()))
        if self._file.write(head) < len(head):
            raise OSError("the disk is full")
        self._room = size

    def _space(self) -> tuple[int, int]:
        """The bytes that are free, and those that there are."""
        disk = os.statvfs(self._store.socket_dir)
        if not disk.f_blocks:  # a file system without a limit
            return sys.maxsize, sys.maxsize
        return disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize

    def _drop_oldest(self) -> None:
        path, length = self._segments.popleft()
        self._held -= length
        remove(path)

    def _close(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._room = None, 0


def _entry(kind: int, payload: bytes) -> bytes:
    return ENTRY.pack(kind, len(payload), time.time()) + payload
