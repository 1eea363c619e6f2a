"""How a handle reaches the recorder: through FIFOs, whose paths have no limit and hold no data.

A request is one line on `NAME.requests-ROOT`: a token, and then words. The reply comes as fields
on the asker's own `NAME.reply-TOKEN`, behind its length. A recorder outlives upgrades, so it skips
words that it does not know, and every reply has the field `version`.

The recorder also holds the lock of `NAME.recorder-ROOT` while it is connected to the daemon. That
file begins with its *generation*, a number that changes whenever its screen or its positions
change by anything other than output.
"""

import contextlib
import errno
import io
import os
import select
from collections.abc import Callable

from .._deadline import Deadline
from .._protocol import fields
from .store import Store, remove

VERSION = 1
STATE = "state"  # asks for the emulator's state too
BARRIER = "barrier"  # asks for an empty Output frame to every client, at the reply's position

_NUMBER = 8  # bytes in a length or a generation
_CHECK = 0.02  # how often an asker wonders whether to go on waiting
_REPLY_WAIT = 1.0  # for an asker to take a reply that is larger than its FIFO


def recorder_kind(root: int) -> str:
    return f"recorder-{root}"


def generation(store: Store, root: int) -> int | None:
    """None if the session has no recorder, or has ended."""
    try:
        file = os.open(store.path(recorder_kind(root)), os.O_RDONLY)
    except FileNotFoundError:
        return None
    try:
        return int.from_bytes(os.read(file, _NUMBER))
    finally:
        os.close(file)


def set_generation(file: io.FileIO, number: int) -> None:
    with contextlib.suppress(OSError):
        os.pwrite(file.fileno(), number.to_bytes(_NUMBER), 0)


def listen_again(store: Store, root: int, descriptor: int) -> None:
    """Make the FIFO for requests anew, and open it as the recorder's `descriptor`."""
    path = store.path(f"requests-{root}")
    os.mkfifo(path, 0o600)
    with _open(path, "r+b") as fifo:
        os.dup2(fifo.fileno(), descriptor)


def ask(
    store: Store, root: int, words: list[str], is_patient: Callable[[], object]
) -> fields.Fields | None:
    """The recorder's reply, or None if there is no recorder.

    Raises TimeoutError once `is_patient()` is false.
    """
    token = os.urandom(8).hex()
    path = store.path(f"reply-{token}")
    with contextlib.ExitStack() as stack:
        try:
            requests = stack.enter_context(_open(store.path(f"requests-{root}"), "wb"))
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENXIO):
                return None
            raise
        os.mkfifo(path, 0o600)
        stack.callback(remove, path)
        replies = stack.enter_context(_open(path, "r+b"))
        poll, received = select.poll(), bytearray()
        poll.register(replies, select.POLLIN)
        poll.register(requests, 0)  # which still tells when the recorder has gone
        try:
            if not requests.write(" ".join([token, *words]).encode() + b"\n"):
                raise TimeoutError
        except BrokenPipeError:
            return None
        while len(received) < _NUMBER + int.from_bytes(received[:_NUMBER]):
            ready = poll.poll(_CHECK * 1000)
            if data := replies.read(1 << 20):
                received += data
            elif ready:
                return None
            elif not is_patient():
                raise TimeoutError
    return fields.read(io.BytesIO(received[_NUMBER:]), {})


def reply(store: Store, token: str, encoded: bytes) -> None:
    """Answer a request, unless its asker has gone or has stopped reading."""
    encoded = fields.encode(version=VERSION) + encoded
    unsent, deadline = memoryview(len(encoded).to_bytes(_NUMBER) + encoded), Deadline(_REPLY_WAIT)
    path = store.path(f"reply-{token}")
    with contextlib.suppress(OSError):
        try:
            with _open(path, "wb") as fifo:
                while unsent and select.select([], [fifo], [], deadline.left)[1]:
                    unsent = unsent[fifo.write(unsent) or 0 :]
        finally:
            remove(path)  # an asker that was killed cannot


def _open(path: str, mode: str) -> io.FileIO:
    def without_waiting(path: str, flags: int) -> int:
        return os.open(path, flags & ~(os.O_CREAT | os.O_TRUNC) | os.O_NONBLOCK)

    return io.FileIO(path, mode, opener=without_waiting)
