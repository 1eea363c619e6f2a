"""`wait_any` for things on other hosts: one far wait, and one thread here, for each host."""

import contextlib
import functools
import threading
import time
from math import inf
from typing import Any

import execnet

from .._deadline import Deadline
from .._errors import WaitTimeout, ZmxError
from .._wait_any import Waiter, subject_of
from . import codec
from .call import Call, Effect
from .forwarding import reference
from .link import Host

_TIME_IS_UP = -1  # the index of the check that ends a wait in which nothing became ready


def wait_with(
    waiter: Waiter, things: dict[int, Any], deadline: Deadline, *, only_far: bool
) -> list[int]:
    """`waiter.wait`, with `things` added by their indexes. `only_far` says that it has no others.

    However short the timeout, the result is empty only once each host has said that it has nothing.
    """
    by_host: dict[Host, dict[int, Any]] = {}
    for index, thing in things.items():
        by_host.setdefault(subject_of(thing)._host, {})[index] = thing
    watches = [_Watch(waiter, host, own) for host, own in by_host.items()]
    looks = [each.looked for each in watches]
    waiter.add_check(
        _TIME_IS_UP, lambda: deadline.left or (0 if all(each.is_set() for each in looks) else inf)
    )
    if only_far and len(watches) == 1:
        watches[0].looked.wait()
    else:  # a host that has gone silent must not hold up the rest
        for each in watches:
            each.await_prompt_look()
    ready = waiter.wait(Deadline(None))
    if ready == [_TIME_IS_UP]:  # the last host's answer may have come during those checks
        ready = waiter.wait(deadline)
    return [index for index in ready if index != _TIME_IS_UP]


def _places(thing: Any) -> Any:
    """Where to look for the pattern, if the thing has one."""
    subject = subject_of(thing)
    return None if subject is thing else (subject._skipped, subject._consumed)


class _Watch:
    """One host's things. It first asks what is ready already, and then waits for anything to be."""

    def __init__(self, waiter: Waiter, host: Host, things: dict[int, Any]) -> None:
        self._bell, self._things = waiter.bell, things
        self._link, self._began = host.current, time.monotonic()
        self._ready: set[int] = set()
        self._error: Exception | None = None
        #: Set once the host has said what is ready already, or cannot say.
        self.looked = threading.Event()
        calls = {timeout: Call(host, Effect.NONE, Deadline(timeout)) for timeout in (0, None)}
        if not self._link:
            del calls[0]
            self.looked.set()
        for session in {subject_of(thing)._session for thing in things.values()}:
            for call in calls.values():
                waiter.enter_context(session._calling(call))
        for index in things:
            waiter.add_check(index, functools.partial(self._check, index))
        name = f"zmxsession-wait-{host.destination.host}"
        thread = threading.Thread(target=self._run, args=(calls,), name=name, daemon=True)
        thread.start()
        waiter.callback(thread.join)
        for call in calls.values():
            waiter.callback(call.cancel)

    def await_prompt_look(self) -> None:
        """Wait a moment for `looked`, unless the host has been silent since it last was late.

        Each miss doubles the moment, so that a host that is only slow is not left out for good.
        """
        link = self._link
        if not link or link.pipe.last_read < link.missed_look:
            return
        if not self.looked.wait(self._began + link.look_wait - time.monotonic()):
            link.missed_look, link.look_wait = time.monotonic(), 2 * link.look_wait

    def _check(self, index: int) -> float:
        return 0 if self._is_ready(index) else inf

    def _is_ready(self, index: int) -> bool:
        if self._error:
            raise self._error
        subject = subject_of(self._things[index])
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
                self._note_look()
        except ZmxError:
            # A handle was closed, or else no login can succeed, which each next call will say.
            if not any(map(self._is_ready, indexes)):
                self._ready = set(indexes)
        except Exception as error:
            self._error = error
        finally:
            for index in indexes:
                self._bell.ring(index)
            self._note_look()

    def _note_look(self) -> None:
        self.looked.set()
        self._bell.ring(_TIME_IS_UP)
