"""One login to a host, and the `Host` that makes a new one whenever the last has ended."""

import contextlib
import os
import queue
import signal
import socket
import subprocess
import tempfile
import threading
import time
import weakref
from typing import IO, Literal

from .._deadline import Deadline
from .._errors import SessionUnreachable, ZmxError
from .._log import logger
from . import replies, ssh
from .pipe import BEAT, Pipe

LOGIN = 20.0  # seconds for ssh to connect and for the far process to start
SILENCE = 10.0  # a link that has said nothing for so long is dead
SUSPECT = 3 * BEAT  # and after so long, a call whose time is up stops waiting for it
LOOK_WAIT = 0.1  # at first, for a host to tell `wait_any` what is ready, while other things are

_MOST_PRINTED = 1 << 20  # by a login script
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 5.0  # between logins that fail or do not last

_log = logger(__name__)


class Link:
    """One ssh process, owned by one thread that logs in, writes, and clears up."""

    def __init__(self, destination: ssh.Destination, last: "Link | None") -> None:
        self._destination = destination
        self._token = os.urandom(8).hex()
        self._ours, self._theirs = socket.socketpair()
        self._dropped = threading.Event()
        self.pipe = Pipe(self._ours.fileno(), self._ours.fileno(), SILENCE)
        self.process = os.getpid()
        #: Whether the login has succeeded or failed. Each queue of `waiting` then gets a None.
        self.settled = False
        self.waiting: set[queue.SimpleQueue[None]] = set()
        #: Why the login failed, and whether another would fail in the same way.
        self.failure: ZmxError | None = None
        self.hopeless = False
        #: Why the login before this one failed, if it did.
        self.earlier_failure: ZmxError | None = last.failure if last else None
        #: How long `wait_any` waits for this host's first answer, and when that last came late.
        self.look_wait, self.missed_look = LOOK_WAIT, 0.0
        # The PID and token of the latest far process, which the next one must end.
        self._far: tuple[str, ...] = last._far if last else ()
        self._went_silent = False
        self._since = time.monotonic()  # when it last came up, or went down
        # Logins that fail or do not last are spaced out, from the end of one to the next.
        self._pause: float = last._next_pause if last else 0.0
        self._next_pause: float = 0.0
        self._start = Deadline(last._since + self._pause - self._since if last else 0)
        # A shared connection that has gone silent would swallow the new login too.
        shared = not (last and last._went_silent)
        name = f"zmxsession-link-{destination.host}"
        threading.Thread(target=self._run, args=(shared,), name=name, daemon=True).start()

    @property
    def over(self) -> bool:
        return self._dropped.is_set()

    @property
    def up(self) -> bool:
        return self.settled and not self.over

    @property
    def suspect(self) -> bool:
        return time.monotonic() - self.pipe.last_read > SUSPECT

    def drop(self) -> None:
        """End the link. Safe in any thread, and harmless in a forked child."""
        if os.getpid() == self.process and not self.over:
            self._went_silent = self.suspect
            if not self.settled or time.monotonic() < self._since + BEAT:
                longest = _LONGEST_PAUSE if self.failure else BEAT / 4
                self._next_pause = min(max(2 * self._pause, _FIRST_PAUSE), longest)
            self._since = time.monotonic()
            self._dropped.set()
            with contextlib.suppress(OSError):
                self._ours.shutdown(socket.SHUT_RDWR)

    def _run(self, shared: bool) -> None:
        host = self._destination.host
        try:
            with self._ours, self._theirs, tempfile.TemporaryFile(buffering=0) as errors:
                if not self._dropped.wait(self._start.left):
                    self._serve(errors, shared)
        except (OSError, ValueError) as error:
            self.failure, self.hopeless = self._destination.no_ssh(error), True
        finally:
            _log.debug("the link to %s has ended; silent: %s", host, self._went_silent)
            self.drop()
            if not self.settled:
                self.failure = self.failure or SessionUnreachable(f"the login to {host!r} ended")
                self._settle()

    def _settle(self) -> None:
        self.settled = True
        for inbox in self.waiting.copy():
            inbox.put(None)

    def _serve(self, errors: IO[bytes], shared: bool) -> None:
        _log.debug("logging in to %s", self._destination.host)
        process = subprocess.Popen(
            self._destination.link_command("serve", self._token, *self._far, shared=shared),
            stdin=self._theirs.fileno(),
            stdout=self._theirs.fileno(),
            stderr=errors,
            # BatchMode does not reach a jump host's ssh, so that gets nowhere to prompt.
            start_new_session=True,
            env=os.environ | {"SSH_ASKPASS_REQUIRE": "never"},
        )
        self._theirs.close()
        try:
            if self._greet(process, errors):
                self.pipe.on_end, self.pipe.check = self.drop, replies.Checker()
                self.pipe.on_read = lambda: errors.truncate(errors.seek(0))  # nobody reads it now
                self.pipe.open(lambda _: None)
                self._since = time.monotonic()
                self._settle()
                self.pipe.pump(BEAT)
                self.drop()
                self.pipe.gateway.join()
        finally:
            if process.returncode is None:  # not reaped, so its group is still ours
                with contextlib.suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _greet(self, process: subprocess.Popen[bytes], errors: IO[bytes]) -> bool:
        """Read up to the far process's greeting, or else note why there was none."""
        printed, deadline, status = self.pipe.unread, Deadline(LOGIN), None
        try:
            while not (found := ssh.GREETING.search(printed)) and len(printed) < _MOST_PRINTED:
                self.pipe.fill(deadline.left)
        except TimeoutError:
            pass
        except (EOFError, OSError):
            for _ in deadline.polls():  # ssh learns the exit status after the output has ended
                if (status := process.poll()) is not None or self.over:
                    break
        if not found:
            errors.seek(0)
            self.failure, self.hopeless = self._destination.explain(
                status,
                errors.read(_MOST_PRINTED).decode(errors="replace"),
                printed.decode(errors="replace"),
            )
        elif (protocol := found[1].decode(errors="replace")) != ssh.PROTOCOL:
            self.failure, self.hopeless = self._destination.incompatible(protocol), True
        else:
            self._far = (found[2].decode(), self._token)
            del printed[: found.end()]
        return self.failure is None


class Host:
    """The link that every `Zmx` for one destination shares. It ends when nothing refers to this."""

    _all: "weakref.WeakValueDictionary[ssh.Destination, Host]" = weakref.WeakValueDictionary()
    _lock = threading.RLock()  # guards `_all`, and each host's `_latest`

    def __init__(self, destination: ssh.Destination) -> None:
        self.destination = destination
        self._latest: list[Link] = []  # at most one; a list, so that the finalizer can share it
        # Made before any session's own finalizer, so at exit it runs after them.
        weakref.finalize(self, _drop, self._latest)

    @classmethod
    def at(cls, destination: ssh.Destination) -> "Host":
        with cls._lock:
            return cls._all.setdefault(destination, cls(destination))

    def __reduce__(self) -> tuple[object, ...]:
        return Host.at, (self.destination,)

    @property
    def current(self) -> Link | None:
        """The link, if it is up."""
        return next((each for each in self._own() if each.up), None)

    def link(self) -> Link:
        """The link that is up or is logging in; a new one if there is none."""
        with self._lock:
            link = next(iter(self._own()), None)
            if not link or (link.over and link.settled):
                self._latest[:] = [link := Link(self.destination, link)]
            return link

    def tell(self, verb: Literal["close", "forget"], key: str) -> None:
        """Have the far process close a handle, or forget any object. No link means no object."""
        if link := self.current:
            link.pipe.send((verb, key))

    def _own(self) -> list[Link]:
        """A forked child leaves its parent's link alone."""
        return [each for each in self._latest if each.process == os.getpid()]


def _drop(links: list[Link]) -> None:
    for link in links:
        link.drop()
