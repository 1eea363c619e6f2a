"""What senders in all processes must know of the input so far. Its file is also their lock."""

import os
import struct
from io import FileIO

_STATE = struct.Struct("<IIIII????")
_INTERRUPT_AT = 32  # a token that is changed without the lock
_TOKEN = 8
_SIZE = _INTERRUPT_AT + _TOKEN


class Ledger:
    """A reading of one session's input file. Only the holder of its lock may `save`."""

    unproved: int

    def __init__(self, file: FileIO) -> None:
        self._file = file
        data = os.pread(file.fileno(), _SIZE, 0).ljust(_SIZE, b"\0")
        self.interrupt = data[_INTERRUPT_AT:]
        (
            self.unproved,  # an upper bound on our bytes in the daemon's queue
            self.unacknowledged,  # bytes that may still be in a sender's socket
            self.line,  # the length of our unfinished line in canonical mode
            self.before_cr,  # more of that line, should it turn out that CR does not end lines
            self.draft,  # how many lines were typed for an Enter that is not known to have come
            self.entered,  # Enter was pressed on the draft, so it may be gone
            self.writing,  # an input has begun and not ended
            self.paste_open,
            self.pasted,  # the end of a paste may still be unread
        ) = _STATE.unpack_from(data)

    def save(self) -> None:
        counts = (self.unproved, self.unacknowledged, self.line, self.before_cr, self.draft)
        flags = (self.entered, self.writing, self.paste_open, self.pasted)
        os.pwrite(self._file.fileno(), _STATE.pack(*counts, *flags), 0)

    def interrupted(self) -> bool:
        """Whether `signal_interrupt` was called since this reading."""
        return os.pread(self._file.fileno(), _TOKEN, _INTERRUPT_AT) not in (self.interrupt, b"")


def signal_interrupt(file: FileIO) -> None:
    os.pwrite(file.fileno(), os.urandom(_TOKEN), _INTERRUPT_AT)
