"""One request, as the far process answers it."""

import contextlib
import functools
import pkgutil
import re
from typing import Any

import attrs
import execnet

from .._deadline import TIMEOUT, Deadline
from .._dialogue.job import Job
from .._dialogue.shell import job_token, token_is_used
from .._errors import InvalidArgument, WaitTimeout, ZmxError
from .._follow import Events
from .._output.matching import Patterns, as_tuple
from .._session import Session
from .._values import Match
from .._wait_any import Waiter
from . import codec, replies
from .objects import Objects, Take, batches, describe, make
from .places import Place, consuming, find_start, place_of, stream_at

_LONG_BEFORE = 16 << 10  # a `Match.before` over this stays here until it is asked for
_SKIPPING = ("ask", "run")  # later calls of `expect` start after the output of these


class _CallbackFailed(Exception):
    """The caller's function raised, or the caller has gone."""


class _CallbackTimedOut(_CallbackFailed, WaitTimeout):
    """It raised a WaitTimeout, which `submit` catches."""


class Request:
    def __init__(self, objects: Objects, channel: execnet.Channel) -> None:
        self._objects = objects
        self._channel = channel
        self._session: Session | None = None  # the handle that the request is about

    def answer(self, *request: Any) -> None:
        try:
            reply = replies.seal(self._reply(*request))
        except BaseException as error:  # with no reply, the caller would ask again and again
            reply = replies.seal(codec.pack(("raised", error, None, None)))
        with contextlib.suppress(OSError):  # the caller has gone
            self._channel.send(reply)
            self._channel.close()  # or execnet keeps its callback, and all that this refers to

    def _reply(self, target: str, token: str | None, again: bool, packed: Any) -> Any:
        """Call a method, one of the calls below (`:name`), or a function (`module:name`).

        `token` is the id for a job that it starts. With `again`, an earlier link carried it too.
        """
        job_token.set(token)
        token_is_used.set(again)
        skipped = None
        try:
            subject, arguments, options = self._unpack(packed)
            if target == "events":
                find_start(subject, Deadline(TIMEOUT))
            if target.startswith(":"):
                function = functools.partial(getattr(self, target[1:]), subject)
            else:
                function = (
                    pkgutil.resolve_name(target) if ":" in target else getattr(subject, target)
                )
            outcome, value = "returned", self._pack(function(*arguments, **options))
            if target in _SKIPPING:
                skipped = place_of(subject, subject._stream)
        except _CallbackFailed:
            outcome, value = "callback failed", None
        except Exception as error:
            outcome, value = "raised", self._pack(error)
        status = codec.pack(self._session and self._session.status)
        return "list", codec.pack(outcome), value, status, codec.pack(skipped)

    def take(self, stream: Events | Take, progress: int, timeout: float | None) -> Any:
        return (batches(stream.get) if isinstance(stream, Events) else stream)(progress, timeout)

    def expect(
        self, thing: Session | Job, pattern: Patterns, places: Any, timeout: float | None
    ) -> tuple[Match, Place, tuple[str, int, int] | None]:
        """The match, where it ends, and how to ask for a `before` that is held back."""
        deadline = Deadline(timeout)
        with consuming(thing, places, deadline) as stream:
            match = thing._expect(as_tuple(pattern), stream, deadline)
            end = place_of(thing, stream)
        if len(before := match.before) <= _LONG_BEFORE:
            return match, end, None
        held = self._objects.add(before), len(before), codec.checksum(before)
        return attrs.evolve(match, before=""), end, held

    def recorded(self, session: Session, timeout: float | None) -> int:
        """The present position, once the transcript has reached it."""
        position = session._tape.present(deadline := Deadline(timeout))
        session._tape.await_recorder(deadline)
        return position

    def held(self, _zmx: object, key: str) -> str | None:
        """A `Match.before` that was held back, unless that was on an earlier link."""
        return self._objects.find(key)  # type: ignore[no-any-return]

    def wait_any(self, _zmx: object, things: list[Any], timeout: float | None) -> list[int]:
        """The indexes of the things that are ready. It ends early if the caller leaves."""
        with Waiter() as waiter:
            self._channel.setcallback(lambda _: waiter.cancel(), endmarker=None)
            deadline = Deadline(timeout)
            for index, packed in enumerate(things):
                try:
                    thing, places = self._unpack(execnet.loads(packed))
                    stream = stream_at(thing[0], places, deadline) if places else None
                except ZmxError:  # it cannot be made again, as its next call will say at once
                    waiter.add_check(index, lambda: 0)
                else:
                    waiter.add(index, thing, stream)
            return waiter.wait(deadline)

    def _unpack(self, packed: Any) -> Any:
        special = {"reference": self._resolve, "callback": self._callback, "pattern": self._pattern}
        return codec.unpack(packed, special)  # type: ignore[arg-type]

    def _pattern(self, source: Any, flags: int) -> re.Pattern[Any]:
        return re.compile(self._unpack(source), flags)

    def _resolve(self, kind: str, key: str, parent: Any, recipe: Any, progress: int) -> Any:
        parent = self._unpack(parent)
        thing = self._objects.get(key, lambda: make(kind, parent, self._unpack(recipe), progress))
        if isinstance(thing, Session):
            self._session = self._session or thing
        return thing

    def _callback(self, index: int) -> Any:
        def call_back(*arguments: Any) -> bool:
            try:
                self._channel.send(replies.seal(codec.pack(("callback", index, arguments))))
                answer = self._channel.receive()
            except (OSError, EOFError):
                raise _CallbackFailed from None
            if answer == "timeout":
                raise _CallbackTimedOut("the callback timed out")
            if answer == "failed":
                raise _CallbackFailed
            return bool(answer)

        return call_back

    def _pack(self, value: Any) -> Any:
        def special(part: Any) -> Any:
            if isinstance(part, Session | Job | Events):
                kind, recipe, progress = describe(part)
                return ("object", kind, self._objects.add(part), codec.pack((recipe, progress)))
            if isinstance(part, re.Pattern):  # the caller compiles nothing that comes from here
                raise InvalidArgument("a compiled pattern cannot be a result from another host")
            return None

        return codec.pack(value, special)
