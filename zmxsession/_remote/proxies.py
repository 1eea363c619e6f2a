"""`Zmx`, `Session`, `Job` and `Events` on another host. Their public members are forwarded."""

import collections
import contextlib
import copy
import functools
import inspect
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self, TypeVar

from .._deadline import TIMEOUT, Deadline
from .._dialogue.job import Job
from .._errors import InvalidArgument, SessionExited, SessionUnreachable, WaitTimeout, ZmxError
from .._events import Event, Resized
from .._follow import Events
from .._listing import SessionInfo, State
from .._output.matching import Patterns
from .._output.tape import check_position
from .._screen.screen import Screen
from .._session import Session
from .._values import ExitStatus, Match
from .._zmx import Zmx
from . import codec, terminal
from .call import Call, Effect
from .link import LOGIN, Host
from .match import Before, far_match
from .places import Place
from .ssh import Destination

_Class = TypeVar("_Class", bound=type)

# Each method that is forwarded. One that is not listed, which a test forbids, is never repeated.
_EFFECTS = {
    **dict.fromkeys(
        ("connect", "list", "info", "probe", "kill", "resize", "set_labels", "events", "job")
        + ("screen", "history", "transcript", "wait", "wait_for", "wait_idle", "wait_until"),
        Effect.NONE,
    ),
    **dict.fromkeys(
        ("send", "sendline", "press", "paste", "submit", "ask", "interrupt", "signal")
        + ("click", "scroll", "drag"),
        Effect.INPUT,
    ),
    "run": Effect.JOB,
    "start": Effect.JOB,
    "create": Effect.CREATES,
    "open": Effect.CREATES,
}


class Proxy:
    """Names a far object by a key, and by what a new far process needs to make it again."""

    _kind: ClassVar[str]

    def _bind(self, parent: Any, recipe: Any, mark: int = 0, key: str = "") -> Self:
        self._parent, self._recipe, self._mark = parent, recipe, mark
        self._key = key or os.urandom(8).hex()
        self._host: Host = parent._host if parent else self._host
        weakref.finalize(self, self._host.tell, "forget", self._key).atexit = False
        return self

    @property
    def _session(self) -> "RemoteSession | None":
        return self._parent and self._parent._session  # type: ignore[no-any-return]

    def _reference(self) -> tuple[Any, ...]:
        parent = self._parent and self._parent._reference()
        return ("reference", self._kind, self._key, parent, codec.pack(self._recipe), self._mark)

    def _known_ready(self) -> bool:
        """Whether `wait_any` need not ask the far host."""
        return False

    def _forward(self, method: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        """Call the far object's method of the same name. A class method's class is `Session`."""
        signature, name = _signature(method), method.__name__
        bound = signature.bind(None, *arguments, **options)
        limit = signature.parameters.get("timeout") if name != "events" else None
        default = limit.default if limit else TIMEOUT
        deadline = Deadline(bound.arguments.get("timeout", default) if limit else default)
        if not self._session and "timeout" not in bound.arguments:
            deadline = Deadline(deadline.timeout + LOGIN)
        # These refuse a timeout that is no longer than their own pause.
        bound.apply_defaults()
        pause = bound.arguments.get("quiet", bound.arguments.get("pause", 0))

        def request(delayed: bool) -> tuple[Any, ...]:
            if delayed and limit and self._session and bound.arguments["timeout"] is not None:
                bound.arguments["timeout"] = min(_rest(deadline) + 2 * pause, deadline.timeout)
            return bound.args[1:], bound.kwargs

        target = name if hasattr(type(self), name) else f"zmxsession:Session.{name}"
        return self._call(target, request, _EFFECTS.get(name, Effect.INPUT), deadline)

    def _ask(self, target: str, *arguments: Any, timeout: float | None = TIMEOUT) -> Any:
        return self._call(target, lambda _: (arguments, {}), Effect.NONE, Deadline(timeout))

    def _call(
        self,
        target: str,
        request: Callable[[bool], tuple[Any, ...]],
        effect: Effect,
        deadline: Deadline,
    ) -> Any:
        """`target` is as in `Request._reply`. `request(delayed)` gives its arguments."""
        session = self._session
        call = Call(self._host, effect, deadline, one_login=not session)

        def packed() -> tuple[Any, ...]:
            arguments, options = request(call.delayed)
            functions = [each for each in (*arguments, *options.values()) if callable(each)]

            def special(value: Any) -> Any:
                if callable(value) and not isinstance(value, type):
                    if any(value is each for each in functions):
                        return call.callback(value)
                    raise InvalidArgument(
                        "a function such as preexec_fn cannot run on another host"
                    )
                return reference(value)

            return target, call.token, call.sent, codec.pack((self, arguments, options), special)

        closable = session and not (session._closed and target == "kill")  # as on this machine
        with session._calling(call) if session and closable else contextlib.nullcontext():
            try:
                reply = call.make(packed, {"object": self._adopt})
            except WaitTimeout as error:  # the link is down
                error.job = next((j for j in (self, self._parent) if isinstance(j, Job)), None)
                raise
        outcome, value, status, skipped = reply
        if session:
            session._status = session._status or status
            if isinstance(value, Screen):
                session.last_screen = value
            if skipped:
                session._skip_to(skipped)
        if outcome == "raised":
            try:
                raise value
            finally:
                del value, reply  # or the traceback keeps the handle open in a cycle
        return value

    def _adopt(self, kind: str, key: str, description: Any) -> "Proxy":
        recipe, mark = codec.unpack(description, {})
        cls = {"session": RemoteSession, "job": RemoteJob, "events": RemoteEvents}[kind]
        return object.__new__(cls)._bind(self._session or self, recipe, mark, key)


_signature = functools.cache(inspect.signature)


def _rest(deadline: Deadline) -> float:
    """The timeout for a request that is made again. Unlike `left`, it may be over a day."""
    return max(0.0, deadline.at - time.monotonic())


def reference(value: object) -> tuple[Any, ...] | None:
    return value._reference() if isinstance(value, Proxy) else None


def _forwarding(cls: _Class) -> _Class:
    """Forward each public method and property that the class does not define itself."""

    def method(local: Callable[..., Any]) -> Any:
        return functools.wraps(local)(lambda self, /, *a, **k: self._forward(local, *a, **k))

    def attribute(name: str, local: property) -> property:
        return property(
            lambda self: self._ask("__getattribute__", name),
            local.fset and (lambda self, value: self._ask("__setattr__", name, value)),
            doc=local.__doc__,
        )

    own = {name for each in cls.__mro__ if issubclass(each, Proxy) for name in vars(each)}
    for name, member in inspect.getmembers_static(cls):
        if not name.startswith("_") and name not in own:
            if isinstance(member, property):
                setattr(cls, name, attribute(name, member))
            elif inspect.isfunction(member):
                setattr(cls, name, method(member))
    return cls


def _from_recipe(name: str) -> Any:
    return property(lambda self: self._recipe[name])


class _Searched(Proxy):
    """What has `expect`. A far search consumes nothing: a match counts once it has arrived here."""

    _skipped: Place | None = None  # no new search looks before this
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
            timeout = _rest(deadline)

    def _search(self, pattern: Patterns, places: Any, timeout: float | None) -> tuple[Match, Place]:
        deadline = Deadline(timeout)

        def request(delayed: bool) -> tuple[Any, ...]:
            return (pattern, places, _rest(deadline) if delayed else timeout), {}

        match, end, held = self._call(":expect", request, Effect.NONE, deadline)
        if held:
            again = functools.partial(self._twin()._search, pattern, places)
            match = far_match(match, Before(self._session._parent, again, *held))  # type: ignore[union-attr]
        return match, end

    def _skip_to(self, place: Place) -> None:
        with self._placing:
            if not self._skipped or place[0] != self._skipped[0] or place > self._skipped:
                self._skipped = place

    def _twin(self) -> Self:
        """Another far object of the same recipe, on a handle of its own."""
        parent = self._parent._twin() if self._parent._session else self._parent
        return copy.copy(self)._bind(parent, self._recipe)


@_forwarding
class RemoteZmx(Proxy, Zmx):
    _kind = "zmx"

    def __init__(self, *arguments: Any, **options: Any) -> None:
        bound = _signature(Zmx.__init__).bind(self, *arguments, **options)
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
        _signature(Zmx.attach).bind(self, name, **options)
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


@_forwarding
class RemoteSession(_Searched, Session):
    _kind = "session"
    name, created, owner, pid = map(_from_recipe, ("name", "created", "owner", "pid"))
    last_screen: Screen | None = None
    _status: ExitStatus | None = None

    def _bind(self, parent: Any, recipe: Any, mark: int = 0, key: str = "") -> Self:
        self._calls: set[Call] = set()  # changed only in single steps, so it needs no lock
        self._closed = False
        return super()._bind(parent, recipe, mark, key)

    def __repr__(self) -> str:
        return f"<Session {self.name!r} on {self._parent.host!r} pid={self.pid}>"

    @property
    def _session(self) -> Self:
        return self

    @contextlib.contextmanager
    def _calling(self, call: Call) -> Iterator[None]:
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
        if self._closed:  # a new link has made it again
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


class _Stream(Proxy):
    """Items that come in batches, since each request costs a round trip."""

    def _bind(self, parent: Any, recipe: Any, mark: int = 0, key: str = "") -> Self:
        self._items: collections.deque[Any] = collections.deque()
        self._ended = False
        return super()._bind(parent, recipe, mark, key)

    def _known_ready(self) -> bool:
        return bool(self._items) or self._ended

    def _take(self, timeout: float | None) -> Any:
        """The next item, or None after the last."""
        deadline = Deadline(timeout)

        def request(delayed: bool) -> tuple[Any, ...]:
            return (self._mark, _rest(deadline) if delayed else timeout), {}

        if not self._items and not self._ended:
            items, self._mark, self._ended = self._call(":take", request, Effect.CONSUMES, deadline)
            self._items += items
        return self._items.popleft() if self._items else None


@_forwarding
class RemoteEvents(_Stream, Events):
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


class _Replay(_Stream):
    _kind = "replay"

    def pairs(self, timeout: float | None) -> Iterator[Any]:
        size = None
        while pair := self._take(timeout):
            if isinstance(event := pair[1], Resized):
                if event.size == size:  # a new far process begins with the size again
                    continue
                size = event.size
            yield pair


class _JobBytes(_Stream):
    _kind = "bytes"


@_forwarding
class RemoteJob(_Searched, Job):
    _kind = "job"
    id, command, _escapes = map(_from_recipe, ("id", "command", "escapes"))
    output = Job.output  # it decodes here, so half a character outlasts the link

    def __repr__(self) -> str:
        return f"<Job {self.id} on {self._parent._parent.host!r}>"

    def _pieces(self, offset: int, deadline: Deadline) -> Iterator[bytes]:
        pieces = _JobBytes()._bind(self, None, offset)
        return iter(lambda: pieces._take(_rest(deadline)), None)
