"""The far objects that the caller has proxies for, and how each is made again from its recipe."""

import collections
import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

import attrs

from .._deadline import Deadline
from .._dialogue.job import Job
from .._errors import OutputLost, SessionExited, SessionNotFound, ZmxError
from .._follow import Events
from .._output.replay import replay
from .._session import Session
from .._zmx import Zmx
from .places import start_from

#: From the progress and a timeout, gives some items, the progress after them, and whether they end.
Take = Callable[[int, float | None], tuple[list[Any], int, bool]]

_BATCH_BYTES, _BATCH_ITEMS = 1 << 20, 1000
_REMEMBERED = 4096  # closed keys: a request can be overtaken by its handle's closing


class Objects:
    """The objects by key."""

    def __init__(self) -> None:
        self._objects: dict[str, Any] = {}
        self._making: dict[str, threading.Lock] = {}  # each lets one thread make its object
        self._closed: collections.deque[str] = collections.deque(maxlen=_REMEMBERED)
        self._all_closed = False
        self._lock = threading.Lock()  # orders an `add` against a `close`

    def add(self, thing: Any, key: str = "") -> str:
        key = key or os.urandom(8).hex()
        with self._lock:
            if not self._all_closed and key not in self._closed:
                self._objects[key] = thing
                return key
        _close(thing)
        return key

    def find(self, key: str) -> Any:
        return self._objects.get(key)

    def get(self, key: str, make: Callable[[], Any]) -> Any:
        if (thing := self._objects.get(key)) is None:
            with self._making.setdefault(key, threading.Lock()):
                if (thing := self._objects.get(key)) is None:
                    self.add(thing := make(), key)
        return thing

    def close(self, key: str, forget: bool) -> None:
        """A closed handle can still kill its session, so it is kept until it is forgotten."""
        with self._lock:
            self._closed.append(key)
            self._making.pop(key, None)
            thing = self._objects.pop(key, None) if forget else self._objects.get(key)
        _close(thing)

    def close_all(self) -> None:
        with self._lock:
            self._all_closed = True
        for thing in list(self._objects.values()):
            _close(thing)


def _close(thing: object) -> None:
    if isinstance(thing, Session):
        thing.close()


def batches(following: Callable[[float | None], Any]) -> Take:
    """Events, or a replay's pairs, in batches. `following(timeout)` gives one, or else None."""

    def take(progress: int, timeout: float | None) -> tuple[list[Any], int, bool]:
        items, size = [], 0
        item = following(timeout)
        with contextlib.suppress(ZmxError):  # the next request meets a lasting one again
            while item:
                items.append(item)
                event = item[1] if isinstance(item, tuple) else item
                parts = attrs.astuple(event)
                progress = event.position
                size += sum(len(part) for part in parts if isinstance(part, str | bytes))
                if size > _BATCH_BYTES or len(items) == _BATCH_ITEMS:
                    break
                item = following(0)
        return items, progress, item is None

    return take


def _job_bytes(job: Job) -> Take:
    """A job's output, whose progress counts bytes. The first timeout is for all of it."""
    pieces: Iterator[bytes] | None = None

    def take(progress: int, timeout: float | None) -> tuple[list[Any], int, bool]:
        nonlocal pieces
        pieces = pieces or job._pieces(progress, Deadline(timeout))
        data = next(pieces, None)
        return ([], progress, True) if data is None else ([data], progress + len(data), False)

    return take


def describe(thing: Session | Job | Events) -> tuple[str, dict[str, Any], int]:
    """The kind of a new object, its recipe and its progress."""
    if isinstance(thing, Events):
        return (
            "events",
            {"kinds": tuple(thing._kinds), "timeout": thing._timeout},
            thing._position(),
        )
    if isinstance(thing, Job):
        return "job", {"id": thing.id, "command": thing.command, "escapes": thing._escapes}, 0
    facts = {name: getattr(thing, name) for name in ("name", "created", "owner", "pid")}
    start = thing._tape.position_of(thing._since or 0)
    return "session", facts | {"identity": thing._reader.identity, "start": start}, 0


def make(kind: str, parent: Any, recipe: Any, progress: int) -> Any:
    if kind == "zmx":
        return Zmx(**recipe)
    if kind == "events":
        return parent.events(*recipe["kinds"], since=progress)
    if kind == "replay":
        recorded = replay(parent._tape.transcript, progress, recipe)
        return batches(lambda _: next(recorded, None))
    if kind == "bytes":
        return _job_bytes(parent)
    if kind == "session":
        return _same_session(parent, recipe)
    if not (job := parent.job(recipe["id"], escapes=recipe["escapes"])):
        raise OutputLost(f"the session no longer remembers job {recipe['id']}")
    return job


def _same_session(zmx: Zmx, recipe: dict[str, Any]) -> Session:
    name = recipe["name"]
    try:
        session = Session.connect(name, zmx=zmx)
    except SessionNotFound:
        pass
    else:
        if session._reader.identity == recipe["identity"]:
            start_from(session, recipe["start"])
            return session
        session.close()
    raise SessionExited(f"session {name!r} ended while the link was down, and its record is gone")
