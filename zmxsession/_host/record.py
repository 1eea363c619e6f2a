"""The exit record: what is kept of a session after its program has ended.

The file is the line `zmxsession-exit 2`, and then fields. The recorder publishes it with the
status, and holds its lock while it appends the last screen and the history. In format 1, every
field is stored plainly and the status is always known.
"""

import contextlib
import fcntl
import os
import zlib
from io import FileIO

from .._deadline import Deadline
from .._errors import UnsupportedDaemon
from .._protocol import fields, labels
from .store import Store, lock

_MAGIC = b"zmxsession-exit 2\n"
_READABLE = (b"zmxsession-exit 1\n", _MAGIC)
_PACKED = ".z"  # ends the key of a field that is compressed


def pack(**plain: bytes) -> bytes:
    """Fields that `Record.get` unpacks."""
    return fields.encode(**{key + _PACKED: zlib.compress(each, 1) for key, each in plain.items()})


def publish(store: Store, file: FileIO, kind: str, first: bytes) -> None:
    """Turn the session's file of this kind, which is open and locked, into its record.

    The first fields take the place of what it held, so they need no space that it lacks.
    """
    file.seek(0)
    if file.write(_MAGIC + first) < len(_MAGIC + first):
        raise OSError("the disk is full")
    file.truncate()
    os.rename(store.path(kind), store.path("exit"))


class Record:
    """An open record. The status is read at once, the rest only by `complete`."""

    def __init__(self, path: str) -> None:
        self.fields: fields.Fields = {}
        self._file = open(path, "rb")  # noqa: SIM115 - held so that a newer record cannot replace it
        try:
            if self._file.readline(64) not in _READABLE:
                raise ValueError("unknown format")
            found = fields.read(self._file, self.fields, until="labels")
            self.identity = (int(found["root"]), int(found["created"]))
            self.pid = int(found["pid"])
            #: Negative for a signal. None if the daemon died under the program.
            self.returncode = int(found["returncode"]) if "returncode" in found else None
            self.ended = int(found["ended"])
            self.size = (int(found["rows"]), int(found["columns"]))
            self.proof = found.get("proof", b"").decode()
            self.labels = labels.decode(found["labels"])
        except (ValueError, KeyError):
            self._file.close()
            raise UnsupportedDaemon(
                f"the exit record {path} is damaged or comes from a newer zmxsession: "
                "upgrade, or remove the file"
            ) from None

    def close(self) -> None:
        self._file.close()

    def written(self, deadline: Deadline) -> bool:
        """Wait for the recorder to finish the record."""
        return lock(self._file, deadline, fcntl.LOCK_SH)

    def complete(self, deadline: Deadline) -> None:
        self.written(deadline)
        with contextlib.suppress(ValueError):
            fields.read(self._file, self.fields)

    def has(self, key: str) -> bool:
        return key in self.fields or key + _PACKED in self.fields

    def get(self, key: str) -> bytes | None:
        if packed := self.fields.get(key + _PACKED):
            with contextlib.suppress(zlib.error):
                return zlib.decompress(packed)
        return self.fields.get(key)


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
        store.forget(identity)


def discard_older(store: Store, identity: tuple[int, int]) -> None:
    """Remove the record of a session that plain zmx has since replaced with this one."""
    with contextlib.suppress(UnsupportedDaemon):
        record = peek(store)
        if record and record.identity != identity and record.ended <= identity[1]:
            discard(store, record.identity)
