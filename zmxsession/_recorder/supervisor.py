"""The launcher's life after the gate: record the program while it runs, and then its end.

Everything is imported at the start, because a session can outlive the installation that made it.
"""

import contextlib
import os
import signal
import socket
import termios
import time
from io import FileIO

from .._daemon.connection import Connection
from .._daemon.dial import dial
from .._daemon.stopping import stop_daemon
from .._deadline import Deadline
from .._errors import ZmxError
from .._host import mailbox, processes, record
from .._host.store import Store, unlock
from .._protocol import fields, frames, labels
from .._protocol.frames import Dialect, Tag
from .._protocol.lifecycle import exit_marker
from .._screen import ghostty
from .._screen.emulator import VT
from .answers import Answers
from .child import Child
from .link import Link
from .recorder import Recorder

_DRAIN = 3.0  # how long connected handles get to read the last output
_HANDLE_CHECK = 0.005  # between looks at whether they have all gone
_PATIENCE = 10.0  # for what a daemon that has just answered should do at once
_MARKER_WAIT = 1.0  # for the exit marker to come back, before it is printed again
_TIDY_WAIT = 0.3  # for the lock on the name


def supervise(path: str, pid: int, descriptors: tuple[int, int, int], settings: object) -> None:
    """Run until the session is over. `settings` is None if the program was never executed."""
    store, child = Store(path), Child(pid)
    try:
        if isinstance(settings, dict):
            store.forget()
            Supervisor(store, child, descriptors, **settings).run()
    finally:
        # If recording has failed, the program still runs to its end, and handles find no recorder.
        signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGTTOU])
        os.closerange(3, 256)
        child.has_ended(wait=True)
        # A background job that holds the terminal would keep the daemon alive.
        with contextlib.suppress(ZmxError), dial(path, Deadline(None)) as connection:
            if connection.info.root == os.getpid():
                stop_daemon(store, connection.info.identity, Deadline(_PATIENCE))
        store.tidy(Deadline(_TIDY_WAIT))


class Supervisor:
    def __init__(
        self,
        store: Store,
        child: Child,
        descriptors: tuple[int, int, int],
        *,
        dialect: str,
        size: tuple[int, int],
        keep: int,
        linger: float,
        library: str | None,
        always_answers: bool,
    ) -> None:
        client, state_file, requests = descriptors
        ghostty.load(library)
        signals, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        self._store, self._child, self._keep, self._linger = store, child, keep, linger
        self._state_file = FileIO(state_file, "r+", closefd=False)
        connection = Connection(store.socket, Dialect(dialect), socket.socket(fileno=client))
        self._link = Link(store, connection, self._state_file)
        self._recorder = Recorder(
            store, self._link, Answers(always_answers), size=size, keep=keep,
            state_file=self._state_file, requests=requests, signals=signals,
        )  # fmt: skip
        # This tells the recorder that it has been stopped.
        signal.signal(signal.SIGCONT, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGTTOU])

    def run(self) -> None:
        child, link, recorder = self._child, self._link, self._recorder
        while link.connection and not child.has_ended():
            recorder.step()
        linger = Deadline(self._linger)
        # A frozen daemon may thaw, and a dead one closes the connection.
        found = recorder.request((Tag.LABEL_GET, b""), Deadline(None))
        with contextlib.suppress(OSError):
            if link.crashed:
                self._record_crash()
            elif found is not None and not child.hung_up:
                self._record_end(found)
                self._wait_for_handles(linger)
        child.hang_up()

    def _record_crash(self) -> None:
        self._publish(labels.encode(self._link.labels))
        self._child.hang_up()
        self._complete(self._recorder.replica.emulator.history(VT))
        while self._recorder.writer.pack_one():
            pass

    def _record_end(self, encoded_labels: bytes) -> None:
        assert self._child.returncode is not None
        self._publish(encoded_labels, returncode=self._child.returncode)
        with contextlib.suppress(OSError, termios.error):
            self._mark_end()
        history = self._recorder.request(frames.history_request("vt"), Deadline(_PATIENCE))
        self._complete(self._recorder.replica.emulator.history(VT) if history is None else history)

    def _publish(self, encoded_labels: bytes, **status: int) -> None:
        """Put the exit record in place, with what is known at once."""
        (root, created), recorder = self._link.identity, self._recorder
        recorder.await_exit_marker()
        first = fields.encode(
            root=root,
            created=created,
            pid=self._child.pid,
            **status,
            ended=int(time.time()),
            rows=recorder.size[0],
            columns=recorder.size[1],
            proof=processes.fingerprint(root).encode(),
            title=recorder.replica.emulator.title.encode() if self._keep else b"",
            labels=encoded_labels,
        )
        try:
            record.publish(self._store, self._state_file, mailbox.recorder_kind(root), first)
        except OSError:  # the labels have outgrown the space that was reserved
            recorder.writer.discard()
            record.publish(self._store, self._state_file, mailbox.recorder_kind(root), first)

    def _complete(self, history: bytes) -> None:
        """Append the rest to the record. Connected handles can ask for what is not stored."""
        recorder, writer = self._recorder, self._recorder.writer
        screen = record.pack(**recorder.finish())
        position, history = fields.encode(position=writer.position), record.pack(vt=history)
        jobs = record.pack(**recorder.jobs.tell_all(writer.position))  # these hold no output
        with contextlib.suppress(OSError):
            self._state_file.write(position + jobs)
            for part in (screen, history):
                if self._keep and writer.has_room(len(part)):
                    self._state_file.write(part)
        unlock(self._state_file)
        recorder.set_final_reply(position + jobs + screen + history)

    def _mark_end(self) -> None:
        """Print the exit marker, and record until the daemon has passed it on."""
        modes = termios.tcgetattr(1)
        modes[0] &= ~termios.IXON  # Ctrl-S would hold the marker up,
        modes[3] &= ~termios.ISIG  # and Ctrl-C would discard it
        termios.tcsetattr(1, termios.TCSANOW, modes)
        os.set_blocking(1, True)
        recorder, deadline = self._recorder, Deadline(_PATIENCE)
        # A job that is left can still flush or stop the terminal, so one marker may not do.
        while not recorder.over and self._link.connection and not deadline.expired:
            termios.tcflow(1, termios.TCOOFF)  # off and on again undoes any kind of stop
            termios.tcflow(1, termios.TCOON)
            os.write(1, exit_marker(os.getpid()))
            attempt = Deadline(_MARKER_WAIT)
            while not recorder.over and self._link.connection and not attempt.expired:
                recorder.step(attempt.left)

    def _wait_for_handles(self, linger: Deadline) -> None:
        drain = Deadline(max(_DRAIN, linger.left))
        while not self._child.hung_up:
            if self._recorder.writer.pack_one():
                self._recorder.step(0)
            elif drain.expired or (linger.expired and not self._store.handles()):
                return
            else:
                self._recorder.step(_HANDLE_CHECK)
