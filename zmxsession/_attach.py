"""A person's terminal on a session. This is the one place that sends Init and Input."""

import contextlib
import os
import re
import select
import signal
import termios
import tty
from collections.abc import Iterator

from ._daemon.connection import Connection, LinkLost
from ._errors import InvalidArgument
from ._host import processes
from ._output.escapes import ModeScanner
from ._protocol import frames
from ._protocol.frames import DEFAULT_SIZE, PING, Frame, Tag

# Ctrl-\, plainly and as the kitty and xterm keyboard protocols report it.
_LEAVE = re.compile(rb"\x1c|\x1b\[92(?::\d*)*;(?:5|69|133|197)(?::[12])?u|\x1b\[27;5;92~")
_ON_BY_DEFAULT = (7, 25)  # wrapping, and a visible cursor
_RESET = (
    b"\x18"  # cancels a sequence that has begun
    b"\x1b>\x1b[=0;1u\x1b[>4m"  # the keypad and the keyboard protocols
    b"\x1b(B\x0f\x1b[4l"  # the character set, and insert mode
    b"\x1b7\x1b[r\x1b8\x1b[0m\x1b[0 q"  # the scrolling region, the style and the cursor's shape
    b"\r\n\x1b[J"  # a clean place for the person's shell
)
_SIGNALS = (signal.SIGWINCH, signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)


def require_terminal() -> None:
    if not (os.isatty(0) and os.isatty(1)):
        raise InvalidArgument("attaching needs a terminal: scripts can use `screen` and `send`")


def attach(connection: Connection) -> None:
    """Relay until the person leaves or the daemon lets go, and put the terminal back."""
    require_terminal()
    root = connection.info.root
    if processes.in_session(os.getpid(), root):
        raise InvalidArgument("this terminal is that session: attach from another one")
    scanner = ModeScanner()
    with _signals() as signals, _raw(scanner), contextlib.suppress(LinkLost):
        ending = _relay(connection, signals, scanner)
        if ending:
            raise SystemExit(128 + ending)


def _relay(connection: Connection, signals: int, scanner: ModeScanner) -> int | None:
    """Returns the signal that ended it, if one did."""
    # Before 1.0, a session's very first Init gets no snapshot. So we send two, and show what
    # follows the reply between them.
    unsent = frames.encode(connection.dialect, _size(Tag.INIT), PING, _size(Tag.INIT))
    showing = False
    connection.unread.clear()
    _show(b"\x1b[2J\x1b[H")
    while True:
        daemon = connection.socket.fileno()
        readable, writable, _ = select.select([0, signals, daemon], [daemon] * bool(unsent), [])
        outgoing: list[Frame] = []
        if writable:
            unsent = unsent[connection.write(unsent) :]
        for number in os.read(signals, 64) if signals in readable else ():
            if number != signal.SIGWINCH:
                return number
            outgoing.append(_size(Tag.RESIZE))
        for tag, payload in connection.receive(0) or ():
            showing |= tag == Tag.INFO
            if tag == Tag.OUTPUT and showing:
                scanner.feed(payload)
                _show(payload)
            elif tag == Tag.RESIZE:  # we have become the leader
                outgoing.append(_size(Tag.RESIZE))
        if 0 in readable:
            typed = os.read(0, 4096)
            before, *left = _LEAVE.split(typed, 1)
            outgoing += [(Tag.INPUT, before)] if before else []
            if left or not typed:
                connection.write(unsent + frames.encode(connection.dialect, *outgoing))
                return None
        unsent += frames.encode(connection.dialect, *outgoing)


def _size(tag: Tag) -> Frame:
    size = termios.tcgetwinsize(1)
    return tag, frames.SIZE.pack(*(size if all(size) else DEFAULT_SIZE))


def _show(data: bytes) -> None:
    while data:
        select.select([], [1], [])
        with contextlib.suppress(BlockingIOError):
            data = data[os.write(1, data) :]


@contextlib.contextmanager
def _raw(scanner: ModeScanner) -> Iterator[None]:
    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        changed = [(n, on) for n, on in scanner.modes.items() if on != (n in _ON_BY_DEFAULT)]
        with contextlib.suppress(OSError, termios.error):  # the terminal itself may be gone
            _show(b"".join(b"\x1b[?%d%s" % (n, b"l" if on else b"h") for n, on in changed) + _RESET)
            termios.tcsetattr(0, termios.TCSAFLUSH, before)


@contextlib.contextmanager
def _signals() -> Iterator[int]:
    """A descriptor from which the numbers of the signals that arrive can be read."""
    with contextlib.ExitStack() as stack:
        reader, writer = os.pipe()
        stack.callback(os.close, reader)
        stack.callback(os.close, writer)
        os.set_blocking(writer, False)
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer))
        for number in _SIGNALS:
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield reader
