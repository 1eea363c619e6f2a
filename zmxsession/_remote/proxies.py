"""`Zmx`, `Session`, `Job` and `Events` on another host. Their public members are forwarded."""

import collections
import contextlib
import copy
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, Self

from .._deadline import TIMEOUT, Deadline
from .._dialogue.job import Job
from .._errors import InvalidArgument, SessionExited, SessionUnreachable, ZmxError
from .._events import Event, Resized
from .._follow import Events
from .._listing import SessionInfo, State
from .._output.matching import Patterns
from .._output.tape import check_position
from .._screen.screen import Screen
from .._session import Session
from .._values import ExitStatus, Match
from .._zmx import Zmx
from . import terminal
from .call import Call, Effect
from .forwarding import Proxy, forwarding, signature_of, time_left
from .link import Host
from .match import Before, far_match
from .places import Place
from .ssh import Destination


def _from_recipe(name: str) -> Any:
    return property(lambda self: self._recipe[name])


class _Expecting(Proxy):
    """What has `expect`. A far search consumes nothing: a match counts once it has arrived here."""

    _skipped: Place | None = None  # the end of what `run` or `ask` has returned
    _consumed: Place | None = None  # the end of the last match
    _placing = threading.Lock()  # guards changes to both; never held for more than that

    def expect(self, pattern: Patterns, timeout: float | None = TIMEOUT) -> Match:
        deadline, skipped = Deadline(timeout), self._skipped
        while True:
            consumed = self._consumed
            match, end = self._search(pattern, (skipped, consumed), timeout)
            with self._placing:
                if self._consumed is consumed:  # or else another thread's match came first
                    self._consumed = end
                    return match
            timeout = time_left(deadline)

    def _search(self, pattern: Patterns, places: Any, timeout: float | None) -> tuple[Match, Place]:
        deadline = Deadline(timeout)

        def request(delayed: bool) -> tuple[Any, ...]:
            return (pattern, places, time_left(deadline) if delayed else timeout), {}

        match, end, held = self._call(":expect", request, Effect.NONE, deadline)
        if held:
            again = functools.partial(self._twin()._search, pattern, places)
            match = far_match(match, Before(self._session._parent, again, *held))  # type: ignore[union-attr]
        return match, end

    def _skip_to(self, place: Place) -> None:
        """Replies can overtake each other, but only places of one far object can be compared."""
        with self._placing:
            if not self._skipped or place[0] != self._skipped[0] or place > self._skipped:
                self._skipped = place

    def _twin(self) -> Self:
        """Another far object of the same recipe, on a handle that outlasts this one's closing."""
        parent = self._parent._twin() if self._parent._session else self._parent
        return copy.copy(self)._bind(parent, self._recipe)


@forwarding
class RemoteZmx(Proxy, Zmx):
    _kind = "zmx"

    def __init__(self, *arguments: Any, **options: Any) -> None:
        bound = signature_of(Zmx.__init__).bind(self, *arguments, **options)
        bound.apply_defaults()
        _, *settings = bound.arguments.items()
        recipe = dict(settings)
        destination = Destination.checked(*map(recipe.pop, ("host", "ssh", "python")))
        self.host, self._host = destination.host, Host.at(destination)
        self._bind(None, recipe)

    def __repr__(self) -> str:
        return f"Zmx(host={self.host!r})"

    def info(self, name: str, **options: Any) -> SessionInfo:
        try:
            return self._forward(Zmx.info, name, **options)  # type: ignore[no-any-return]
        except SessionUnreachable as error:
            return SessionInfo(name, State.UNKNOWN, problem=str(error))

    def state(self, name: str, **options: Any) -> State:
        return self.info(name, **options).state

    def attach(self, name: str, **options: Any) -> None:
        signature_of(Zmx.attach).bind(self, name, **options)
        terminal.attach(self._host.destination, self._recipe, name, options)

    def query(self, function: Callable[..., Any], /, *arguments: object) -> Any:
        module, name = (getattr(function, each, None) for each in ("__module__", "__qualname__"))
        if (
            module == "__main__"
            or getattr(sys.modules.get(module or ""), str(name), None) is not function
        ):
            raise InvalidArgument("another host can call only a function that it can import")
        return self._ask(f"{module}:{name}", *arguments)

    def _join(self, cls: type, how: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        """`Session.create`, `connect` or `open`, for that class or a subclass of it."""
        session = self._forward(how, *arguments, **options)
        session.__class__ = remote_class(cls, RemoteSession)
        return session


@forwarding
class RemoteSession(_Expecting, Session):
    _kind = "session"
    name, created, owner, pid = map(_from_recipe, ("name", "created", "owner", "pid"))
    last_screen: Screen | None = None
    _status: ExitStatus | None = None

    def _bind(self, parent: Any, recipe: Any, progress: int = 0, key: str = "") -> Self:
        self._calls: set[Call] = set()  # changed only in single steps, so it needs no lock
        self._closed = False
        return super()._bind(parent, recipe, progress, key)

    def __repr__(self) -> str:
        return f"<Session {self.name!r} on {self._parent.host!r} pid={self.pid}>"

    @property
    def _session(self) -> Self:
        return self

    @contextlib.contextmanager
    def _calling(self, call: Call) -> Iterator[None]:
        """Has `close` cancel the call."""
        self._calls.add(call)
        try:
            if self._closed:
                call.cancel()
            yield
        finally:
            self._calls.discard(call)

    def replay(self, since: int = 0, *, timeout: float | None = TIMEOUT) -> Iterator[Any]:
        check_position(since)
        stop = self._ask(":recorded", timeout, timeout=timeout)
        return _Replay()._bind(self, stop, since).pairs(timeout)

    def _known_ready(self) -> bool:
        return self._status is not None

    def close(self) -> None:
        self._closed = True
        for call in self._calls.copy():
            call.cancel()
        self._host.tell("close", self._key)

    def kill(self, **options: Any) -> None:
        with contextlib.suppress(SessionExited):  # gone already, perhaps by a first attempt
            self._forward(Session.kill, **options)
        if self._closed:  # on a new link, that call has opened a far handle again
            self.close()

    def wait(self, timeout: float | None = None) -> ExitStatus:
        return self._status or self._forward(Session.wait, timeout)

    @property
    def status(self) -> ExitStatus | None:
        # This never waits for a login, but starts one for the next look.
        if not self._status and not self._closed and self._host.link().up:
            with contextlib.suppress(ZmxError):
                self._ask("__getattribute__", "status", timeout=0)
        return self._status


@functools.cache
def remote_class(cls: type, remote: type) -> Any:
    """`remote`, or for a user's subclass, a class with the user's methods ahead of `remote`'s."""
    return remote if issubclass(remote, cls) else type(cls.__name__, (cls, remote), {})


class _Batched(Proxy):
    """Items that come in batches, since each request costs a round trip."""

    def _bind(self, parent: Any, recipe: Any, progress: int = 0, key: str = "") -> Self:
        self._items: collections.deque[Any] = collections.deque()
        self._ended = False
        return super()._bind(parent, recipe, progress, key)

    def _known_ready(self) -> bool:
        return bool(self._items) or self._ended

    def _take(self, timeout: float | None) -> Any:
        """The next item, or None after the last."""
        deadline = Deadline(timeout)

        def request(delayed: bool) -> tuple[Any, ...]:
            return (self._progress, time_left(deadline) if delayed else timeout), {}

        if not self._items and not self._ended:
            try:
                items, progress, ended = self._call(":take", request, Effect.NONE, deadline)
                self._items, self._progress, self._ended = collections.deque(items), progress, ended
            except BaseException as error:
                if not isinstance(error, ZmxError):
                    self._take_key()  # after Ctrl-C, the old object gives items that nobody gets
                raise
        return self._items.popleft() if self._items else None


@forwarding
class RemoteEvents(_Batched, Events):
    _kind = "events"

    def __next__(self) -> Event:
        if (event := self.get(self._recipe["timeout"])) is None:
            raise StopIteration
        return event

    def get(self, timeout: float | None = None) -> Event | None:
        try:
            return self._take(timeout)  # type: ignore[no-any-return]
        except SessionUnreachable:
            if self._parent._closed:
                return None
            raise


class _Replay(_Batched):
    _kind = "replay"

    def pairs(self, timeout: float | None) -> Iterator[Any]:
        size = None
        while pair := self._take(timeout):
            if isinstance(event := pair[1], Resized):
                if event.size == size:  # a new far process begins with the size again
                    continue
                size = event.size
            yield pair


class _JobBytes(_Batched):
    _kind = "bytes"


@forwarding
class RemoteJob(_Expecting, Job):
    _kind = "job"
    id, command, _escapes = map(_from_recipe, ("id", "command", "escapes"))
    output = Job.output  # it decodes here, so half a character outlasts the link

    def __repr__(self) -> str:
        return f"<Job {self.id} on {self._parent._parent.host!r}>"

    def _pieces(self, offset: int, deadline: Deadline) -> Iterator[bytes]:
        pieces = _JobBytes()._bind(self, None, offset)
        return iter(lambda: pieces._take(time_left(deadline)), None)


#: The class for each kind of object that a reply can hold.
ADOPTED: dict[str, type[Proxy]] = {
    each._kind: each for each in (RemoteSession, RemoteJob, RemoteEvents)
}
