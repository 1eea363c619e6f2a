"""The session's terminal device, which shows what the daemon does not tell."""

from __future__ import annotations

import errno
import fcntl
import functools
import os
import select
import struct
import sys
import termios
from collections.abc import Callable

from .._deadline import Deadline
from .._protocol.frames import UNLED_PIXELS
from . import input_waits, processes

TYPE_CHECKING = False  # `typing` would cost every launcher most of a megabyte
if TYPE_CHECKING:
    from typing import Any, TypeVar

    _T = TypeVar("_T")

LINE_LIMIT = 4095 if sys.platform == "linux" else 1023  # where canonical mode cuts a line
_DISABLED = b"\0\xff"  # how Linux and macOS mark a control character that is turned off


class Modes:
    def __init__(self, attributes: list[Any]) -> None:
        inputs, outputs, _, local, _, _, characters = attributes
        self._attributes = attributes
        self.canonical = bool(local & termios.ICANON)
        self.echo = bool(local & termios.ECHO)
        #: Whether output passes unchanged, as it must for a program that relays another terminal.
        self.transparent = not outputs & termios.OPOST
        #: Whether a line editor has taken Ctrl-V for itself, as readline, libedit and zsh do.
        self.quotes = not self.canonical and characters[termios.VLNEXT] in _DISABLED
        self.interrupt: bytes = characters[termios.VINTR] if local & termios.ISIG else b"\x03"
        ends = [termios.VEOF, termios.VEOL, termios.VKILL]
        ends += [termios.VINTR, termios.VQUIT, termios.VSUSP] if local & termios.ISIG else []
        #: The bytes that end or discard a line in canonical mode.
        self.line_ends = (
            b"\n"
            + (b"\r" if inputs & termios.ICRNL else b"")
            + b"".join(characters[index] for index in ends).translate(None, _DISABLED)
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Modes) and self._attributes == other._attributes

    def __hash__(self) -> int:
        return hash(self.line_ends)


class Device:
    """Each call opens the device briefly, since holding it would keep the session from ending.

    Each returns None where the device cannot be inspected.
    """

    def __init__(self, root: int, proof: str) -> None:
        self.root = root
        self._proof = proof

    @functools.cached_property
    def path(self) -> str | None:
        return processes.terminal(self.root) if processes.still_is(self.root, self._proof) else None

    def size(self) -> tuple[int, int] | None:
        return self._use(termios.tcgetwinsize)

    def pixels(self) -> tuple[int, ...] | None:
        """The width and height, as whoever last set the size gave them."""
        window = self._use(lambda descriptor: fcntl.ioctl(descriptor, termios.TIOCGWINSZ, bytes(8)))
        return struct.unpack("4xHH", window) if window else None

    def may_have_had_person(self) -> bool:
        """False if no terminal has ever set the size, as one does when it attaches or types."""
        return self.pixels() != UNLED_PIXELS

    def modes(self) -> Modes | None:
        return self._use(lambda descriptor: Modes(termios.tcgetattr(descriptor)))

    def unread(self) -> int | None:
        """How much input the program could read now. This stops at one buffer's worth."""
        return self._use(_unread)

    def discard(self) -> int | None:
        """Throw away the unread input that has reached the terminal; return `unread` before."""

        def flush(descriptor: int) -> int:
            count = _unread(descriptor)
            termios.tcflush(descriptor, termios.TCIFLUSH)
            return count

        return self._use(flush)

    def has_reader(self) -> bool:
        """Whether a process is blocked reading the terminal. Only Linux ever says yes."""

        def probe(descriptor: int) -> bool:
            try:
                os.read(descriptor, 0)  # takes nothing, but needs the lock that a reader holds
            except BlockingIOError:
                return True
            return False

        return input_waits.AVAILABLE and bool(self._use(probe))

    def is_watched(self, group: int) -> bool | None:
        """Whether the job sleeps until there is input, other than in `read`. None if it may."""
        if processes.is_running(group):
            return False
        return (
            input_waits.watches(group, self.path) if input_waits.AVAILABLE and self.path else None
        )

    def set_echo(self, on: bool) -> bool | None:
        def change(descriptor: int) -> bool:
            attributes = termios.tcgetattr(descriptor)
            local = attributes[3]  # the local modes
            attributes[3] = local | termios.ECHO if on else local & ~termios.ECHO
            termios.tcsetattr(descriptor, termios.TCSANOW, attributes)
            return True

        return self._use(change)

    def foreground(self) -> int | None:
        return processes.foreground(self.root) if self.path else None

    def await_sleep(self, deadline: Deadline) -> None:
        """Wait until the foreground job sleeps, as it does when it has finished drawing."""
        for _ in deadline.polls():
            if not (group := self.foreground()) or not processes.is_running(group):
                return

    def _use(self, action: Callable[[int], _T]) -> _T | None:
        if self.path is None:
            return None
        try:
            descriptor = os.open(self.path, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
            try:
                return action(descriptor)
            finally:
                os.close(descriptor)
        except termios.error:
            return None
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
                raise  # it will pass, and must not be taken for a terminal that needs no pacing
            return None


def _unread(descriptor: int) -> int:
    # Linux moves written input into view in the background. A poll waits for that move.
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    poll.poll(0)
    return int(struct.unpack("i", fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)))[0])
