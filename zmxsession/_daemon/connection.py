"""One socket to one daemon."""

import contextlib
import functools
import os
import select
import socket
import struct
import sys

from .._deadline import Deadline
from .._errors import NotOwner, SessionNotFound, SessionUnreachable
from .._host import processes
from .._protocol import frames
from .._protocol.frames import Dialect, Frame, Info, Tag

_READ = 120 << 10  # under the size from which malloc maps fresh pages
_SEND_BUFFER = 256 << 10  # macOS starts with 8 KiB, which is less than one piece of input
_UCRED_SIZE = 12  # Linux's credentials: a PID, a user and a group
_SOL_LOCAL, _LOCAL_PEERCRED, _LOCAL_PEERPID, _XUCRED_SIZE = 0, 1, 2, 76  # macOS's
_CALM = 4 << 10  # after a longer read, callers leave the socket to the reader's thread


class LinkLost(SessionUnreachable):
    """The connection ended or could not be made just now. The session may live on."""

    def __init__(self, message: str = "the connection to the daemon dropped: try again") -> None:
        super().__init__(message)


class Crowded(LinkLost):
    """Too many connections are waiting for the daemon to accept them."""


class DaemonDead(SessionNotFound):
    """A socket is there, but the daemon that made it was killed."""


def silent(path: str, reason: str) -> SessionUnreachable:
    """The error for a daemon that gives no clear answer."""
    return SessionUnreachable(
        f"the daemon of session {os.path.basename(path)!r} {reason}; it may be stopped or busy, "
        "and was left alone: try again, or run `zmxsession doctor`"
    )


class Connection:
    """A non-blocking socket. `info`, `labels` and `daemon` are set by the greeting."""

    info: Info
    labels: dict[str, str]
    daemon: int  # its PID as the kernel gives it here, or 0

    def __init__(
        self, path: str, dialect: Dialect = Dialect.OLD, connected: socket.socket | None = None
    ) -> None:
        self.path = path
        self.dialect = dialect
        self.decoder = frames.Decoder(dialect)
        self.unread: list[Frame] = []
        self.drained = True  # the last read took all that there was
        self.is_calm = True  # and that was little
        self.socket = connected or _connect(path)
        self.socket.setblocking(False)
        self._readable = select.poll()
        self._readable.register(self.socket, select.POLLIN)

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.socket.close()

    def hang_up(self) -> None:
        """End the connection, which wakes the thread that reads it and will close it."""
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def write(self, data: bytes) -> int:
        """Write what fits: all of `data`, unless the daemon has long stopped reading."""
        try:
            return self.socket.send(data)
        except OSError:
            return 0

    def send(self, *outgoing: Frame) -> None:
        data = frames.encode(self.dialect, *outgoing)
        if self.write(data) < len(data):
            raise LinkLost

    def read(self) -> bytes:
        try:
            if data := self.socket.recv(_READ):
                self.drained, self.is_calm = len(data) < _READ, len(data) < _CALM
                return data
        except BlockingIOError:
            return b""
        except OSError:
            pass
        raise LinkLost

    def name_senders(self, on: bool) -> None:
        """Have the kernel say who writes to this socket from now on, for `sender`."""
        if sys.platform == "linux":
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, on)

    def sender(self) -> int:
        """The PID of the process that wrote what is unread, or 0 if it has none here.

        The peer's credentials would not do: they name the process that forked the daemon.
        """
        with contextlib.suppress(OSError):
            if sys.platform == "linux":
                notes = self.socket.recvmsg(1, socket.CMSG_SPACE(_UCRED_SIZE), socket.MSG_PEEK)[1]
                return int(struct.unpack_from("i", notes[0][2])[0]) if notes else 0
            return self.socket.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
        return 0

    @functools.cached_property
    def proof(self) -> str:
        """See `processes.prove`."""
        return processes.prove(self.info.root, self.daemon)

    def is_readable(self, timeout: float | None) -> bool:
        return bool(self.unread or self._readable.poll(None if timeout is None else timeout * 1000))

    def receive(self, timeout: float | None, *, known_ready: bool = False) -> list[Frame] | None:
        """The frames that the next read completes, or None if nothing came in time."""
        if self.unread:
            received, self.unread = self.unread, []
            return received
        if not known_ready and not self.is_readable(timeout):
            return None
        return self.decoder.feed(self.read())

    def take(
        self,
        tag: Tag,
        deadline: Deadline,
        passed: list[Frame] | None = None,
        *,
        unknown_is_fine: bool = False,
    ) -> bytes:
        """The payload of the next frame with this tag. Frames before it go to `passed`, if any."""
        while True:
            received = self.receive(min(deadline.left, 0.1)) or []
            for index, (found, payload) in enumerate(received):
                if found == tag:
                    self.unread = received[index + 1 :]
                    return payload
                if found == Tag.UNKNOWN and not unknown_is_fine:
                    raise frames.unsupported("it does not know a request")
                if passed is not None:
                    passed.append((found, payload))
            if deadline.expired:
                raise silent(self.path, f"did not answer in {deadline}")

    def request(self, *outgoing: Frame, deadline: Deadline) -> bytes:
        """Send frames, and return the reply to the last."""
        self.send(*outgoing)
        return self.take(frames.REPLY_TO[outgoing[-1][0]], deadline)

    def send_last(self, *outgoing: Frame, deadline: Deadline) -> None:
        """Send frames that make the daemon close this connection, and wait until it has."""
        with contextlib.suppress(LinkLost):
            self.send(*outgoing)
            self.take(Tag.DETACH, deadline)  # no daemon sends this tag


def _connect(path: str) -> socket.socket:
    name = os.path.basename(path)
    with contextlib.ExitStack() as on_failure:
        try:
            sock = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            sock.setblocking(False)
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
            owners = {os.stat(path).st_uid}
            if owners == {os.geteuid()}:
                sock.connect(path)
                owners.add(_peer_uid(sock))
        except (FileNotFoundError, NotADirectoryError):
            raise SessionNotFound(
                f"no session {name!r} in {os.path.dirname(path)}: create it, or check ZMX_DIR"
            ) from None
        except ConnectionRefusedError:
            if processes.has_launcher(path):  # macOS also refuses when the backlog is full
                raise Crowded(str(silent(path, "accepts no connection"))) from None
            raise DaemonDead(f"the daemon of session {name!r} is dead: create it again") from None
        except BlockingIOError:
            raise Crowded(str(silent(path, "has too many connections waiting"))) from None
        except OSError as error:
            raise silent(path, f"cannot be reached ({error.strerror})") from None
        if owners != {os.geteuid()}:
            raise NotOwner(f"session {name!r} belongs to another user: choose your own ZMX_DIR")
        on_failure.pop_all()
    return sock


def _peer_uid(sock: socket.socket) -> int:
    if sys.platform == "linux":
        credentials = sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _UCRED_SIZE)
    else:
        credentials = sock.getsockopt(_SOL_LOCAL, _LOCAL_PEERCRED, _XUCRED_SIZE)
    return int(struct.unpack_from("4xI", credentials)[0])
