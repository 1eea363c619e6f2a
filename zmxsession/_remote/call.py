"""One call to the far process, through however many links it takes."""

import contextlib
import enum
import os
import queue
from collections.abc import Callable, Mapping
from typing import Any

from .._deadline import Deadline
from .._errors import (
    DeliveryUnknown,
    InputRefused,
    SessionUnreachable,
    WaitTimeout,
    ZmxError,
)
from .._log import logger
from . import codec, replies
from .link import Host, Link
from .pipe import BEAT

_LEAST_PATIENCE = 1.0  # how long even a call with no time to wait lets a login take
_MOST_UNREAD = 8  # the far side waits for an answer to each message, so more is a flood
_ENDED, _CANCELLED = object(), object()

_log = logger(__name__)


class Effect(enum.Enum):
    """What a call does, which decides what happens when its link drops."""

    #: Nothing that a second call would double. It is made again.
    NONE = enum.auto()
    #: It starts a job under a token. It is made again, and takes that job up if it exists.
    JOB = enum.auto()
    #: It types. It is never made again.
    INPUT = enum.auto()
    #: It creates a session. It is never made again.
    CREATES = enum.auto()


class _Unanswered(SessionUnreachable, WaitTimeout):
    """A wait whose time ran out while the link was down."""


class _Unsent(SessionUnreachable, InputRefused):
    """Input that never left this machine."""


class _Dropped(Exception):
    pass


class Call:
    """Used by one thread, apart from `cancel`.

    With `one_login`, a login that fails is the call's failure. Otherwise the call waits for the
    host to come back, until its deadline.
    """

    def __init__(
        self, host: Host, effect: Effect, deadline: Deadline, *, one_login: bool = False
    ) -> None:
        self._host = host
        self._effect = effect
        self._deadline = deadline
        self._one_login = one_login
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._cancelled = False
        self._callbacks: list[Callable[..., object]] = []
        #: Whether the far side may have acted.
        self.sent = False
        #: The id of the job that the call starts, chosen here so that it outlasts the link.
        self.token = os.urandom(6).hex() if effect is Effect.JOB else None
        #: Whether the call has had to wait for a link, so that less than its timeout is left.
        self.delayed = False

    def cancel(self) -> None:
        self._cancelled = True
        self._inbox.put(_CANCELLED)

    def callback(self, function: Callable[..., object]) -> tuple[str, int]:
        """A packed stand-in for a function, which stays and runs here, in the caller's thread."""
        self._callbacks.append(function)
        return ("callback", len(self._callbacks) - 1)

    def make(self, request: Callable[[], Any], special: Mapping[str, Callable[..., Any]]) -> Any:
        """Send `request()`, which is packed anew for each link, and return the unpacked reply."""
        while True:
            last_try = self.sent and self._deadline.expired
            link = self._await_link()
            with contextlib.suppress(_Dropped):
                return self._exchange(link, request(), special)
            _log.debug("a call's link dropped; its effect is %s", self._effect.name)
            self.delayed = True
            if last_try or (self.sent and self._effect in (Effect.INPUT, Effect.CREATES)):
                cause = f"the link to host {self._host.destination.host!r} dropped"
                raise self._failure(cause, _Unanswered)

    def _await_link(self) -> Link:
        patience = self._deadline.at_least(_LEAST_PATIENCE)
        while not self._cancelled:
            if (link := self._host.link()).up:
                return link
            self.delayed = True
            link.waiting.add(self._inbox)
            while not (link.settled or self._cancelled or patience.expired):
                with contextlib.suppress(queue.Empty):
                    self._inbox.get(timeout=patience.left)
            if link.failure and (link.hopeless or self._one_login):
                raise self._failure(str(link.failure), type(link.failure))
            if patience.expired and not link.up:
                silence = f"host {self._host.destination.host!r} did not answer in {patience}"
                cause = link.failure or link.earlier_failure or silence
                raise self._failure(str(cause), _Unanswered)
        raise self._closed()

    def _exchange(self, link: Link, request: Any, special: Mapping[str, Callable[..., Any]]) -> Any:
        inbox = self._inbox = queue.SimpleQueue()  # what an earlier link left must not be read
        try:
            channel = link.pipe.gateway.newchannel()
        except OSError:
            link.drop()
            raise _Dropped from None

        def deliver(message: object) -> None:
            inbox.put(message)
            if inbox.qsize() > _MOST_UNREAD:
                link.drop()

        raised: Exception | None = None
        try:
            channel.setcallback(deliver, endmarker=_ENDED)
            self.sent = True
            link.pipe.send((channel, request))
            while (message := self._receive(link, special))[0] == "callback":
                answer: bool | str
                try:
                    answer = bool(self._callbacks[message[1]](*message[2]))
                except Exception as error:
                    # The far call may catch it, as `submit` does a WaitTimeout. Else it comes back.
                    raised = error
                    answer = "timeout" if isinstance(error, WaitTimeout) else "failed"
                with contextlib.suppress(OSError):
                    channel.send(answer)
        except BaseException as error:
            # After Ctrl-C, a far call that went on would type or create unseen.
            if self._effect is not Effect.NONE and not isinstance(error, ZmxError):
                link.drop()
            raise
        finally:
            with contextlib.suppress(OSError):
                channel.close()
        if message[0] == "callback failed" and raised:
            raise raised
        return message

    def _receive(self, link: Link, special: Mapping[str, Callable[..., Any]]) -> Any:
        """The next message. The far call keeps the time, as long as the link shows life."""
        while not self._cancelled:
            try:
                message = self._inbox.get(timeout=max(self._deadline.left, BEAT / 4))
            except queue.Empty:
                if not (self._deadline.expired and link.suspect):
                    continue
                message = _ENDED
            if message is _ENDED:
                link.drop()
                raise self._no_reply() if link.pipe.garbled else _Dropped
            if message is not _CANCELLED:
                try:
                    return codec.unpack(replies.unseal(message), special)
                except Exception as error:
                    link.drop()
                    raise self._no_reply() from error
        raise self._closed()

    def _no_reply(self) -> ZmxError:
        return self._failure(
            f"host {self._host.destination.host!r} sent something that is no reply: "
            "see whether a login script leaves a program that prints later"
        )

    def _closed(self) -> ZmxError:
        cause = "this handle is closed: connect again"
        return (
            self._failure(cause)
            if self.sent and self._effect is Effect.INPUT
            else SessionUnreachable(cause)
        )

    def _failure(self, cause: str, kind: type[ZmxError] = SessionUnreachable) -> ZmxError:
        """An error that also says what became of the call."""
        if self._effect in (Effect.INPUT, Effect.JOB):
            if self.sent:
                look = f"ask for job({self.token!r})" if self.token else "look at the screen"
                return DeliveryUnknown(
                    f"the input may or may not have arrived: {cause}; {look} before you repeat it"
                )
            if issubclass(kind, SessionUnreachable):
                return _Unsent(f"nothing was sent: {cause}")
        if self._effect is Effect.CREATES and self.sent:
            return SessionUnreachable(f"the session may or may not exist: {cause}; use open()")
        return kind(cause)
