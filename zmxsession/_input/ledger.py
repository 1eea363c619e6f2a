"""What senders in all processes must know of the input so far. Its file is also their lock.

A sender can die at any moment, so what might happen is written down before it is tried, and what
did happen afterwards. The fields are read anywhere, and changed only by the methods here.
"""

import binascii
import os
import struct
import time
from io import FileIO

from . import payload
from .keys import PASTE_END

# Version 0.1.0 reads and writes the first 24 bytes and the token, and leaves the rest alone.
_STATE = struct.Struct("<IIIII??????HI")
_TOKEN_AT = 32  # changed without the lock, by whoever interrupts
_TOKEN_SIZE = 8
_PROMPTS = struct.Struct("<16I")  # checksums, the newest first
_PROMPTS_AT = _TOKEN_AT + _TOKEN_SIZE  # changed without the lock: to forget a prompt does no harm
_SIZE = _PROMPTS_AT + _PROMPTS.size

_TICK = 10_000  # nanoseconds: no two inputs come closer, and the count wraps after 12 hours
_TICKS = 1 << 32
_LONGEST_LINE = 0xFFFF
_DIGITS = b"0123456789"


def _now() -> int:
    return time.monotonic_ns() // _TICK % _TICKS


def _checksum(prompt: str) -> int:
    """Digits are left out, since many prompts show the time or a count. Typed ones come last."""
    data = prompt.encode(errors="replace")
    stem = data.rstrip(_DIGITS)
    return binascii.crc32(stem.translate(None, _DIGITS) + data[len(stem) :]) or 1


class Ledger:
    """A reading of one session's input file. Only the holder of its lock may change it."""

    queued: int  # an upper bound on our bytes in the daemon's queue
    in_socket: int  # bytes that may still be in a sender's socket
    canonical_line: int  # the length of our unfinished line in canonical mode
    before_cr: int  # more of that line, should it turn out that CR does not end lines
    draft_lines: int  # how many lines were typed for an Enter that is not known to have come
    enter_pressed: bool  # Enter was pressed on those lines, so they may be gone
    writing: bool  # an input has begun and not ended
    paste_open: bool
    paste_end_unread: bool  # the program may not have read the end of a paste
    after_escape: bool  # the last input was the Escape key
    line_open: bool  # the last input did not end with Enter, Ctrl-C or Ctrl-U
    last_line: int  # how many bytes of text were sent since the last of those
    stamp: int  # when the last input was sent; it changes with every input

    def __init__(self, file: FileIO) -> None:
        self._file = file
        data = os.pread(file.fileno(), _SIZE, 0).ljust(_SIZE, b"\0")
        self.interrupt = data[_TOKEN_AT:_PROMPTS_AT]
        self._prompts = _PROMPTS.unpack_from(data, _PROMPTS_AT)
        (
            self.queued, self.in_socket, self.canonical_line, self.before_cr, self.draft_lines,
            self.enter_pressed, self.writing, self.paste_open, self.paste_end_unread,
            self.after_escape, self.line_open, self.last_line, self.stamp,
        ) = _STATE.unpack_from(data)  # fmt: skip
        self._if_unsent = self._if_sent = (self.paste_open, self.canonical_line)

    @property
    def age(self) -> float:
        """How many seconds ago the last input was sent."""
        return (_now() - self.stamp) % _TICKS * _TICK / 1e9

    def interrupted(self) -> bool:
        """Whether `signal_interrupt` was called since this reading."""
        return os.pread(self._file.fileno(), _TOKEN_SIZE, _TOKEN_AT) not in (self.interrupt, b"")

    # The prompts that any handle has seen on an empty line

    @property
    def knows_prompts(self) -> bool:
        return any(self._prompts)

    def knows_prompt(self, row: str) -> bool:
        return _checksum(row) in self._prompts

    def prompt_seen(self, row: str) -> None:
        self._prompts = (_checksum(row), *self._prompts[:-1])
        os.pwrite(self._file.fileno(), _PROMPTS.pack(*self._prompts), _PROMPTS_AT)

    # One piece of an input

    def piece_leaving(self, piece: bytes, line_ends: bytes) -> None:
        """A frame arrives whole or not at all, so the worse of the two outcomes is recorded."""
        line = payload.unfinished_line(piece, self.canonical_line, line_ends) if line_ends else 0
        paste_open = payload.paste_open(piece, self.paste_open)
        self._if_unsent, self._if_sent = (self.paste_open, self.canonical_line), (paste_open, line)
        self.paste_open |= paste_open
        self.canonical_line = max(self.canonical_line, line)
        self.paste_end_unread |= PASTE_END in piece
        self.queued += len(piece)
        self.in_socket, self.writing, self.after_escape = len(piece), True, False
        self.line_open = piece[-1] not in payload.DRAFT_ENDS
        self.last_line = min(payload.last_line(piece, self.last_line), _LONGEST_LINE)
        self.stamp = _now()
        self._save()

    def piece_never_left(self) -> None:
        self.paste_open, self.canonical_line = self._if_unsent
        self._save()

    def piece_left(self) -> None:
        """The daemon has the piece, or will when it reads its socket."""
        self.paste_open, self.canonical_line = self._if_sent

    def socket_emptied(self) -> None:
        self.in_socket = 0

    # A whole input

    def input_ended(self) -> None:
        self.writing = False
        self._save()

    def input_failed(self) -> None:
        """It stays marked as being written, so that the next sender clears up after it."""
        self._save()

    def escape_pressed(self) -> None:
        self.after_escape = True
        self._save()

    def paste_end_sent(self, *, lost: bool) -> None:
        self.queued += len(PASTE_END)
        self.paste_end_unread, self.paste_open = True, lost
        self._save()

    # The line in canonical mode

    def short_line_ending(self, length: int, *, with_cr: bool) -> None:
        """A line that fits is sent without a look at the terminal, where CR may not end it."""
        self.before_cr = length if with_cr else 0

    def line_ends_seen(self, line_ends: bytes) -> None:
        self.canonical_line += 0 if b"\r" in line_ends else self.before_cr
        self.before_cr = 0

    # The daemon's queue

    def may_be_queued(self, count: int) -> None:
        self.queued += count

    def left_queue(self, count: int) -> None:
        self.queued = max(self.queued - count, 0)

    def all_read(self) -> None:
        self.paste_end_unread = False
        self._save()

    def some_discarded(self, still_queued: int) -> None:
        """There may be more behind it, a person's too, and it may have held a paste's end."""
        self.queued = still_queued
        self.paste_open |= self.paste_end_unread

    def all_discarded(self) -> None:
        self.canonical_line = self.before_cr = self.draft_lines = 0
        self.paste_end_unread = False

    # Text whose Enter is still to come

    def draft_begun(self, lines: int) -> None:
        """Saved with the draft's first piece."""
        self.draft_lines, self.enter_pressed, self.last_line = lines, False, 0

    def draft_entered(self) -> None:
        """Saved with the key that enters it."""
        self.enter_pressed = True

    def draft_left_to_person(self) -> None:
        """Whatever is on the line now is theirs, even if we typed it for them."""
        self.last_line = 0
        self.draft_gone()

    def draft_gone(self) -> None:
        self.draft_lines = 0
        self._save()

    def _save(self) -> None:
        state = _STATE.pack(
            self.queued, self.in_socket, self.canonical_line, self.before_cr, self.draft_lines,
            self.enter_pressed, self.writing, self.paste_open, self.paste_end_unread,
            self.after_escape, self.line_open, self.last_line, self.stamp,
        )  # fmt: skip
        os.pwrite(self._file.fileno(), state, 0)


def signal_interrupt(file: FileIO) -> None:
    os.pwrite(file.fileno(), os.urandom(_TOKEN_SIZE), _TOKEN_AT)
