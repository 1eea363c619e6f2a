"""`wait_any` for things on other hosts: one far wait, and one thread here, for each host."""

import contextlib
import functools
import math
import threading
from typing import Any

import execnet

from .._deadline import Deadline
from .._errors import WaitTimeout, ZmxError
from .._wait_any import Waiter, subject_of
from . import codec
from .call import Call, Effect
from .link import Host
from .proxies import reference


def watch(waiter: Waiter, things: dict[int, Any]) -> None:
    """Add `things`, by their indexes. Returns when each host that is linked has had its say."""
    by_host: dict[Host, dict[int, Any]] = {}
    for index, thing in things.items():
        by_host.setdefault(subject_of(thing)._host, {})[index] = thing
    for each in [_Watch(waiter, host, own) for host, own in by_host.items()]:
        each.looked.wait()


def _places(thing: Any) -> Any:
    """Where to look for the pattern, if the thing has one."""
    subject = subject_of(thing)
    return None if subject is thing else (subject._skipped, subject._consumed)


class _Watch:
    def __init__(self, waiter: Waiter, host: Host, things: dict[int, Any]) -> None:
        self._waiter, self._things = waiter, things
        self._ready: set[int] = set()
        self._error: Exception | None = None
        self.looked = threading.Event()
        # The first call returns at once, so that the answer has all that is ready already.
        calls = {timeout: Call(host, Effect.NONE, Deadline(timeout)) for timeout in (0, None)}
        if not host.current:
            del calls[0]
            self.looked.set()
        sessions = {subject_of(thing)._session for thing in things.values()}
        for session in sessions:
            for call in calls.values():
                waiter.enter_context(session._calling(call))
        for index in things:
            waiter.add_check(index, lambda index=index: 0 if self._is_ready(index) else math.inf)  # type: ignore[misc]
        name = f"zmxsession-wait-{host.destination.host}"
        thread = threading.Thread(target=self._run, args=(calls,), name=name, daemon=True)
        thread.start()
        waiter.callback(thread.join)
        for call in calls.values():
            waiter.callback(call.cancel)

    def _is_ready(self, index: int) -> bool:
        if self._error:
            raise self._error
        thing = self._things[index]
        subject = subject_of(thing)
        return index in self._ready or subject._session._closed or subject._known_ready()

    def _request(self, timeout: float | None) -> tuple[Any, ...]:
        # Each is packed apart, so that one that is gone does not fail the others.
        packed = [
            execnet.dumps(codec.pack((thing, _places(thing)), reference))
            for thing in self._things.values()
        ]
        return ":wait_any", None, False, codec.pack((None, (packed, timeout), {}))

    def _run(self, calls: dict[int | None, Call]) -> None:
        indexes = list(self._things)
        try:
            for timeout, call in calls.items():
                with contextlib.suppress(WaitTimeout):  # the link is down: the next call waits
                    outcome, value, *_ = call.make(functools.partial(self._request, timeout), {})
                    if outcome == "raised":
                        self._error = value
                        return
                    self._ready = {indexes[each] for each in value}
                if self._ready:
                    return
                self.looked.set()
        except ZmxError:
            # A handle was closed, or else no login can succeed, which each next call will say.
            if not any(map(self._is_ready, indexes)):
                self._ready = set(indexes)
        except Exception as error:
            self._error = error
        finally:
            self.looked.set()
            for index in indexes:
                self._waiter.ring(index)
