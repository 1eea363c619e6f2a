"""The exit record: what is kept of a session after its program has ended.

The file is the line `zmxsession-exit 1`, then fields of the form `<key> <length>\\n<bytes>\\n`.
The launcher publishes it with the status, and holds its lock while it appends the history.
"""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from io import BufferedIOBase, BufferedWriter

from .._deadline import Deadline
from .._errors import UnsupportedDaemon
from .._protocol import labels
from .store import Store, lock, remove, try_lock

_MAGIC = b"zmxsession-exit 1\n"


def encode(**fields: bytes | int) -> bytes:
    values = {key: b"%d" % each if isinstance(each, int) else each for key, each in fields.items()}
    return b"".join(b"%s %d\n%s\n" % (key.encode(), len(v), v) for key, v in values.items())


@contextlib.contextmanager
def publish(store: Store, first: bytes) -> Iterator[BufferedIOBase]:
    """Put a record in place with its first fields. Yields the file to append the rest to."""
    draft = f"ending-{os.getpid()}"
    with BufferedWriter(store.open(draft)) as file:
        try_lock(file)
        file.write(_MAGIC + first)
        file.flush()
        os.rename(store.path(draft), store.path("exit"))
        yield file


class Record:
    """An open record. The status is read at once, the history only by `complete`."""

    def __init__(self, path: str) -> None:
        self.fields: dict[str, bytes] = {}
        self._file = open(path, "rb")  # noqa: SIM115 - held so that a newer record cannot replace it
        try:
            if self._file.readline(64) != _MAGIC:
                raise ValueError("unknown format")
            self._read(until="labels")
            self.identity = (int(self.fields["root"]), int(self.fields["created"]))
            self.pid = int(self.fields["pid"])
            self.returncode = int(self.fields["returncode"])
            self.ended = int(self.fields["ended"])
            self.size = (int(self.fields["rows"]), int(self.fields["columns"]))
            self.proof = self.fields.get("proof", b"").decode()
            self.labels = labels.decode(self.fields["labels"])
        except (ValueError, KeyError):
            self._file.close()
            raise UnsupportedDaemon(
                f"the exit record {path} is damaged or comes from a newer zmxsession: "
                "upgrade, or remove the file"
            ) from None

    def close(self) -> None:
        self._file.close()

    def written(self, deadline: Deadline) -> bool:
        """Wait for the launcher to finish the record."""
        return lock(self._file, deadline, fcntl.LOCK_SH)

    def complete(self, deadline: Deadline) -> None:
        self.written(deadline)
        with contextlib.suppress(ValueError):
            self._read()

    def _read(self, until: str | None = None) -> None:
        while until not in self.fields and (line := self._file.readline(64)):
            key, length = line.decode().split()
            value = self._file.read(int(length) + 1)
            if len(value) > int(length):  # a launcher that was killed leaves a short last field
                self.fields[key] = value[:-1]


def load(store: Store, identity: tuple[int, int] | None = None) -> Record | None:
    """The record under this name, to be closed; with `identity`, only that session's."""
    store.expire_record()
    try:
        record = Record(store.path("exit"))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except UnsupportedDaemon:
        if identity is None:
            raise
        return None
    if identity in (None, record.identity):
        return record
    record.close()
    return None


def peek(store: Store, identity: tuple[int, int] | None = None) -> Record | None:
    """As `load`, but already closed: the status without the history."""
    if record := load(store, identity):
        record.close()
    return record


def discard(store: Store, identity: tuple[int, int]) -> None:
    if peek(store, identity):
        remove(store.path("exit"))


def discard_older(store: Store, identity: tuple[int, int]) -> None:
    """Remove the record of a session that plain zmx has since replaced with this one."""
    with contextlib.suppress(UnsupportedDaemon):
        record = peek(store)
        if record and record.identity != identity and record.ended <= identity[1]:
            discard(store, record.identity)
