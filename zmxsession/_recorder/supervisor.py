"""The launcher's life after the gate: keep the program running, and record its end.

All is imported at the start, because a session can outlive the installation that made it.
"""

import contextlib
import os
import signal
import termios
import time
from types import FrameType

from .._daemon.connection import Connection, LinkLost
from .._daemon.control import stop_daemon
from .._daemon.dial import dial
from .._deadline import Deadline
from .._errors import SessionNotFound, ZmxError
from .._host import processes, record
from .._host.store import Store, remove
from .._protocol import frames, labels
from .._protocol.frames import Dialect, Tag
from .._protocol.markers import exit_marker

DRAIN = 3.0  # how long connected handles get to read the last output
_HANG_UP_GRACE = 0.3  # zmx kills the launcher 0.5 s after its own SIGHUP
_PATIENCE = 10.0  # for what a daemon that has just answered should do at once
_FOR_EVER = Deadline(None)  # a frozen daemon may thaw, and a dead one closes the connection


class Supervisor:
    def __init__(self, socket: str, program: int) -> None:
        self._store = Store(socket)
        self._program = program
        self._reaped = False  # after which the program's number may be another's
        self._hung_up = False

    def run(self, started: bool, linger: float) -> None:
        signal.signal(signal.SIGHUP, self._hang_up)
        signal.signal(signal.SIGTERM, self._hang_up)
        signal.signal(signal.SIGALRM, lambda *_: self._signal(signal.SIGKILL))
        signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGTTOU])
        if started:
            remove(self._store.path("exit"))
        returncode = self._wait()
        ended = Deadline(linger)
        with contextlib.suppress(OSError, termios.error, ZmxError):
            if started and not self._hung_up:
                self._record(returncode)
                for _ in Deadline(max(DRAIN, linger)).polls(0.02):
                    if self._hung_up or (ended.expired and not self._store.handles()):
                        break
        # A background job that holds the terminal would keep the daemon alive.
        with contextlib.suppress(ZmxError), self._dial() as connection:
            stop_daemon(self._store, connection.info.identity, Deadline(_PATIENCE))
        self._store.tidy(Deadline(_HANG_UP_GRACE))

    def _hang_up(self, _number: int, _frame: FrameType | None) -> None:
        if not self._hung_up:
            self._hung_up = True
            self._signal(signal.SIGHUP)
            self._signal(signal.SIGCONT)
            signal.setitimer(signal.ITIMER_REAL, _HANG_UP_GRACE)

    def _signal(self, number: int) -> None:
        with contextlib.suppress(OSError):
            if not self._reaped:
                os.killpg(self._program, number)

    def _wait(self) -> int:
        while os.WIFSTOPPED(status := os.waitpid(self._program, os.WUNTRACED)[1]):
            # No shell is here to say `fg` after Ctrl-Z. Whoever sent a SIGSTOP from outside can.
            if os.WSTOPSIG(status) != signal.SIGSTOP or _stopped_itself(self._program):
                self._signal(signal.SIGCONT)
        self._reaped = True
        return os.waitstatus_to_exitcode(status)

    def _dial(self, *, output: bool = False) -> Connection:
        connection = dial(self._store.socket, _FOR_EVER, output=output)
        if connection.info.root != os.getpid():
            connection.close()
            raise SessionNotFound("the name has passed to another session")
        return connection

    def _record(self, returncode: int) -> None:
        rows, columns = termios.tcgetwinsize(1)
        with self._dial(output=True) as connection:
            first = record.encode(
                root=os.getpid(),
                created=connection.info.created,
                pid=self._program,
                returncode=returncode,
                ended=int(time.time()),
                rows=rows,
                columns=columns,
                proof=processes.fingerprint(os.getpid()).encode(),
                labels=labels.encode(connection.labels),
            )
            with record.publish(self._store, first) as file:
                with contextlib.suppress(LinkLost):
                    _mark_end(connection)
                file.write(self._final_history())

    def _final_history(self) -> bytes:
        while True:
            with contextlib.suppress(LinkLost), self._dial() as connection:
                requests = {format: frames.history_request(format) for format in frames.FORMATS}
                if connection.dialect is Dialect.V1:
                    requests["screen"] = frames.screen_request(connection.dialect)
                ask, deadline = connection.request, Deadline(_PATIENCE)
                return record.encode(**{k: ask(r, deadline=deadline) for k, r in requests.items()})


def _mark_end(connection: Connection) -> None:
    """Print the exit marker, and wait until the daemon has passed it on, behind all output."""
    modes = termios.tcgetattr(1)
    modes[0] &= ~termios.IXON  # Ctrl-S would hold the marker up,
    modes[3] &= ~termios.ISIG  # and Ctrl-C would discard it
    termios.tcsetattr(1, termios.TCSANOW, modes)
    os.set_blocking(1, True)
    marker, seen = exit_marker(os.getpid()), b""
    deadline = Deadline(_PATIENCE)
    # A job that is left can still flush or stop the terminal.
    while marker not in seen and not deadline.expired:
        termios.tcflow(1, termios.TCOOFF)  # off and on again undoes any kind of stop
        termios.tcflow(1, termios.TCOON)
        os.write(1, marker)
        patience = Deadline(1)
        while marker not in seen and not patience.expired:
            output = (data for tag, data in connection.receive(1) or () if tag == Tag.OUTPUT)
            seen = seen[-len(marker) :] + b"".join(output)


def _stopped_itself(group: int) -> bool:
    """Whether the group stopped inside its own kill(…, SIGSTOP), as nano does on Ctrl-Z.

    Only Linux shows this.
    """
    for entry in os.listdir("/proc") if os.path.isdir("/proc") else ():
        with contextlib.suppress(OSError, ValueError):
            if os.getpgid(pid := int(entry)) == group:
                with open(f"/proc/{pid}/syscall", "rb") as file:
                    first, second, third = (int(w, 16) % 2**32 for w in file.read().split()[1:4])
                to_self = first in (0, pid, group, -group % 2**32) and second == signal.SIGSTOP
                if to_self or (first, second, third) == (pid, pid, signal.SIGSTOP):
                    return True
    return False
