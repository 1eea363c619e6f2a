"""The private folder beside the sockets: what handles in different processes share.

A session's files are named `<session>.<kind>`, and its transcript is in `output/<session>/`. Every
lock is a flock, which ends with its holder.
"""

import contextlib
import errno
import fcntl
import os
import socket
import stat
import time
from collections.abc import Callable, Iterator
from io import FileIO, IOBase

from .._deadline import Deadline
from .._errors import ZmxError, ZmxUnavailable
from .._log import logger
from . import processes

_log = logger(__name__)
FOLDER = ".zmxsession"
RECORD_LIFETIME = 24 * 3600


def try_lock(file: IOBase, mode: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def lock(
    file: IOBase,
    deadline: Deadline,
    mode: int = fcntl.LOCK_EX,
    *,
    check: Callable[[], None] = lambda: None,
) -> bool:
    """Returns False if another holder outlasts the deadline. `check` raises to end the wait."""
    if try_lock(file, mode):
        return True
    for _ in deadline.polls():
        check()
        if try_lock(file, mode):
            return True
    return False


def unlock(file: IOBase) -> None:
    """Closing alone would leave the lock with any child that was forked meanwhile."""
    fcntl.flock(file, fcntl.LOCK_UN)


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT | os.O_NOFOLLOW, 0o600)


def is_removed(descriptor: int) -> bool:
    """Whether an open file no longer has a name."""
    return not os.fstat(descriptor).st_nlink


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


def scan(socket_dir: str) -> dict[str, list[str]]:
    """The kinds of file that each session has."""
    kinds: dict[str, list[str]] = {}
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        for entry in os.listdir(os.path.join(socket_dir, FOLDER)):
            name, _, kind = entry.rpartition(".")
            kinds.setdefault(name, []).append(kind)
    kinds.pop("", None)
    return kinds


def sweep(socket_dir: str) -> None:
    """Remove old exit records, and what crashed processes left of sessions that are gone."""
    for name, kinds in scan(socket_dir).items():
        store = Store(os.path.join(socket_dir, name))
        if "exit" in kinds:
            store.expire_record()
        if kinds != ["exit"] and not os.path.exists(store.socket):
            store.tidy(Deadline(0))


class Store:
    """The files of the session whose socket is `socket`."""

    def __init__(self, socket: str) -> None:
        self.socket = socket
        self.socket_dir, self.name = os.path.split(socket)
        self._folder = os.path.join(self.socket_dir, FOLDER)
        self.output_folder = f"{self._folder}/output/{self.name}"
        self._daemon_log = os.path.join(self.socket_dir, "logs", self.name + ".log")

    def path(self, kind: str) -> str:
        return f"{self._folder}/{self.name}.{kind}"

    def kinds(self) -> list[str]:
        """The kinds of file that this session has."""
        return scan(self.socket_dir).get(self.name, [])

    def output_files(self, identity: tuple[int, int] | None = None) -> list[str]:
        """The names in `output_folder`; with `identity`, only that session's."""
        prefix = "{}-{}-".format(*identity) if identity else ""
        try:
            return [name for name in os.listdir(self.output_folder) if name.startswith(prefix)]
        except FileNotFoundError:
            return []

    def forget(self, identity: tuple[int, int] | None = None) -> None:
        """Remove the exit record and the transcript."""
        for name in self.output_files(identity):
            remove(f"{self.output_folder}/{name}")
        with contextlib.suppress(OSError):
            os.rmdir(self.output_folder)
        remove(self.path("exit"))

    def reserve(self, kind: str, size: int) -> None:
        """Take the space for a file now, so that a disk that fills up later cannot refuse it."""
        with self.open(kind) as file:
            while size:
                size -= file.write(bytes(size))

    def is_held(self, kind: str) -> bool:
        """Whether some process holds the lock of this file."""
        with contextlib.suppress(FileNotFoundError), open(self.path(kind), "rb", 0) as file:
            return not try_lock(file, fcntl.LOCK_SH)
        return False

    def prepare(self) -> None:
        try:
            with contextlib.suppress(FileExistsError):
                os.mkdir(self._folder, 0o700)
            found = os.lstat(self._folder)
        except OSError as error:
            raise ZmxUnavailable(
                f"cannot create {self._folder} ({error.strerror}): set ZMX_DIR to a writable folder"
            ) from None
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid():
            raise ZmxUnavailable(f"{self._folder} is not a folder of this user's: remove it")
        if found.st_mode & 0o077:
            os.chmod(self._folder, 0o700)

    def open(self, kind: str) -> FileIO:
        try:
            return FileIO(self.path(kind), "r+", opener=open_private)
        except FileNotFoundError:  # a cleaner of temporary files has been here
            self.prepare()
            return FileIO(self.path(kind), "r+", opener=open_private)

    @contextlib.contextmanager
    def naming(self, deadline: Deadline) -> Iterator[bool]:
        """Hold the name against others who create, join or clean up. Yields False on a timeout."""
        while True:
            with self.open("lock") as file:
                if not lock(file, deadline):
                    yield False
                    return
                if not is_removed(file.fileno()):  # by the last holder
                    try:
                        yield True
                    finally:
                        remove(self.path("lock"))
                        unlock(file)
                    return

    def handles(self) -> set[str]:
        """The handles that are connected. Their names sort from oldest to newest."""
        alive = set()
        for kind in self.kinds():
            if kind.startswith("handle-"):
                with contextlib.suppress(FileNotFoundError), open(self.path(kind), "rb", 0) as file:
                    if try_lock(file, fcntl.LOCK_SH):
                        remove(self.path(kind))
                    else:
                        alive.add(kind)
        return alive

    def expire_record(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            if time.time() - os.stat(self.path("exit")).st_mtime > RECORD_LIFETIME:
                _log.debug("the exit record of %r has expired, and is removed", self.name)
                self.forget()

    def mute_log(self) -> None:
        """Keep zmx 0.7.0 from logging input, passwords included, for the next daemon of this name.

        The link swallows the log. The folder makes rotation fail, which would start a real file.
        """
        os.makedirs(os.path.dirname(self._daemon_log), 0o700, exist_ok=True)
        remove(self._daemon_log)
        os.symlink(os.devnull, self._daemon_log)
        if not os.path.isdir(self._daemon_log + ".old"):
            remove(self._daemon_log + ".old")
            os.mkdir(self._daemon_log + ".old", 0o700)

    def tidy(self, deadline: Deadline, *, socket_too: bool = False) -> None:
        """If no daemon has the name, remove all but the exit record and its transcript."""
        with contextlib.suppress(ZmxError, FileNotFoundError), self.naming(deadline) as held:
            if held and self._vacant():
                _log.debug("no daemon has the name %r, so its files are removed", self.name)
                self.clear()
                if socket_too and stat.S_ISSOCK(os.lstat(self.socket).st_mode):
                    os.unlink(self.socket)

    def clear(self) -> None:
        """As `tidy`, for one who holds the name and knows that it is vacant."""
        for kind in self.kinds():
            if kind not in ("exit", "lock"):
                remove(self.path(kind))
        if not os.path.exists(self.path("exit")):
            self.forget()
        if os.path.islink(self._daemon_log):
            remove(self._daemon_log)
        with contextlib.suppress(OSError):
            os.rmdir(self._daemon_log + ".old")

    def _vacant(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            refusal = probe.connect_ex(self.socket)
        if refusal == errno.ECONNREFUSED:  # macOS also refuses when the backlog is full
            return not processes.has_launcher(self.socket)
        return refusal in (errno.ENOENT, errno.ENOTDIR)


class Presence:
    """Says that one handle is connected, for as long as its process holds the file."""

    def __init__(self, store: Store) -> None:
        self.kind = f"handle-{time.monotonic_ns():020}-{os.urandom(4).hex()}"
        self._path = store.path(self.kind)
        self._file = store.open(self.kind)
        # Whoever counts handles removes a file that is not locked, as a new one briefly is not.
        while not lock(self._file, Deadline(None)) or is_removed(self._file.fileno()):
            self._file.close()
            self._file = store.open(self.kind)

    def withdraw(self) -> None:
        remove(self._path)
        self._file.close()
