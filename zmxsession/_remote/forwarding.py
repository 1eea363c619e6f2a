"""How a proxy names its far object, and turns a call of a public member into a request."""

import contextlib
import functools
import inspect
import os
import time
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from .._deadline import TIMEOUT, Deadline
from .._dialogue.job import Job
from .._errors import InvalidArgument, WaitTimeout
from .._screen.screen import Screen
from . import codec
from .call import Call, Effect
from .link import LOGIN, Host

if TYPE_CHECKING:
    from .proxies import RemoteSession

_Class = TypeVar("_Class", bound=type)

# Each method that is forwarded. One that is not listed, which a test forbids, is never repeated.
EFFECTS = {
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
    """Names a far object by a key, and by what a new far process needs to make it again.

    That is its parent, such as a job's session; its `recipe`, which never changes; and for an
    iterator its `progress`, the position or the count of bytes that the caller has received.
    """

    _kind: ClassVar[str]

    def _bind(self, parent: Any, recipe: Any, progress: int = 0, key: str = "") -> Self:
        self._parent, self._recipe, self._progress = parent, recipe, progress
        self._host: Host = parent._host if parent else self._host
        self._take_key(key)
        return self

    def _take_key(self, key: str = "") -> None:
        """Stand for the far object with this key, or else for a new one."""
        self._key = key or os.urandom(8).hex()
        weakref.finalize(self, self._host.tell, "forget", self._key).atexit = False

    @property
    def _session(self) -> "RemoteSession | None":
        return self._parent and self._parent._session  # type: ignore[no-any-return]

    def _reference(self) -> tuple[Any, ...]:
        parent = self._parent and self._parent._reference()
        return "reference", self._kind, self._key, parent, codec.pack(self._recipe), self._progress

    def _known_ready(self) -> bool:
        """Whether `wait_any` need not ask the far host."""
        return False

    def _forward(self, method: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        """Call the far object's method of the same name. A class method's class is `Session`."""
        name, bound = method.__name__, signature_of(method).bind(None, *arguments, **options)
        # A method of `Zmx` may have to log in, for which its default timeout has no room.
        login = 0 if self._session or "timeout" in bound.arguments else LOGIN
        bound.apply_defaults()
        given = bound.arguments
        is_timed = "timeout" in given and name != "events"  # whose timeout is for each event
        timeout = given["timeout"] if is_timed else TIMEOUT
        deadline = Deadline(None if timeout is None else timeout + login)
        # `wait_idle` and `submit` refuse a timeout that is no longer than their own pause.
        pause = given.get("quiet", given.get("pause", 0))

        def request(delayed: bool) -> tuple[Any, ...]:
            if delayed and is_timed and self._session and timeout is not None:
                given["timeout"] = min(time_left(deadline) + 2 * pause, timeout)
            return bound.args[1:], bound.kwargs

        target = name if hasattr(type(self), name) else f"zmxsession:Session.{name}"
        return self._call(target, request, EFFECTS.get(name, Effect.INPUT), deadline)

    def _ask(self, target: str, *arguments: Any, timeout: float | None = TIMEOUT) -> Any:
        return self._call(target, lambda _: (arguments, {}), Effect.NONE, Deadline(timeout))

    def _call(
        self,
        target: str,
        request: Callable[[bool], tuple[Any, ...]],
        effect: Effect,
        deadline: Deadline,
    ) -> Any:
        """`target` is as in `Request._reply`. `request(delayed)` gives its arguments and options.

        `delayed` says that part of the timeout has gone on waiting for a link.
        """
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

        with contextlib.ExitStack() as stack:
            if session and not (session._closed and target == "kill"):  # a closed handle can kill
                stack.enter_context(session._calling(call))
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
        """The proxy for an object that a reply holds."""
        from .proxies import ADOPTED

        recipe, progress = codec.unpack(description, {})
        return object.__new__(ADOPTED[kind])._bind(self._session or self, recipe, progress, key)


signature_of = functools.cache(inspect.signature)


def time_left(deadline: Deadline) -> float:
    """The timeout for a request that is made again. Unlike `left`, it may be over a day."""
    return max(0.0, deadline.at - time.monotonic())


def reference(value: object) -> tuple[Any, ...] | None:
    """Packs a proxy, as the `special` of `codec.pack`."""
    return value._reference() if isinstance(value, Proxy) else None


def forwarding(cls: _Class) -> _Class:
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
