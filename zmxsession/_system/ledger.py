"""The sender's lock, and what senders in all processes must know of the input so far."""

import os
import struct

from .._deadline import Deadline
from .store import Store, unlock

_STATE = struct.Struct("<IIII????")
_INTERRUPT_AT = 32  # a token that is changed without the lock
_TOKEN = 8


class Ledger:
    """One session's input file, opened. Only the holder of its lock may `save`."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        data = os.pread(descriptor, _INTERRUPT_AT + _TOKEN, 0).ljust(_INTERRUPT_AT + _TOKEN, b"\0")
        self.interrupt = data[_INTERRUPT_AT:]
        state = _STATE.unpack_from(data)
        self.unproved: int = state[0]  # an upper bound on our bytes in the daemon's queue
        self.unacknowledged: int = state[1]  # bytes that may still be in a sender's socket
        self.line: int = state[2]  # the length of our unfinished line in canonical mode
        self.draft: int = state[3]  # how many lines `submit` has typed and not seen submitted
        self.entered: bool = state[4]  # Enter was pressed on the draft, so it may be gone
        self.writing: bool = state[5]  # an input has begun and not ended
        self.paste_open: bool = state[6]
        self.pasted: bool = state[7]  # the last input closed a paste

    def save(self) -> None:
        counts = (self.unproved, self.unacknowledged, self.line, self.draft)
        flags = (self.entered, self.writing, self.paste_open, self.pasted)
        os.pwrite(self._descriptor, _STATE.pack(*counts, *flags), 0)

    def interrupted(self) -> bool:
        """Whether `signal_interrupt` was called since this was opened."""
        return os.pread(self._descriptor, _TOKEN, _INTERRUPT_AT) not in (self.interrupt, b"")

    def signal_interrupt(self) -> None:
        os.pwrite(self._descriptor, os.urandom(_TOKEN), _INTERRUPT_AT)

    def close(self) -> None:
        unlock(self._descriptor)


def hold(store: Store, root: int, deadline: Deadline) -> Ledger | None:
    descriptor = store.lock(f"input-{root}", deadline)
    return None if descriptor is None else Ledger(descriptor)


def peek(store: Store, root: int) -> Ledger:
    return Ledger(store.open(f"input-{root}"))
