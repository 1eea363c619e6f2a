"""The recorder: it keeps the transcript and the screen, and answers the program and the handles.

It has one thread, and sleeps until there is output, a request or a signal. Handles have
connections of their own, so nothing waits for it but what only it can know.
"""

import contextlib
import fcntl
import functools
import os
import select
import signal
import termios
from io import FileIO

from .._deadline import Deadline
from .._host import mailbox
from .._host.store import Store, is_removed, try_lock
from .._protocol import fields, frames
from .._protocol.frames import PING, Dialect, Frame, Info, Tag
from .._protocol.lifecycle import exit_marker
from .._screen.emulator import BRACKETED_PASTE, CANCEL
from .._screen.replica import Replica
from .answers import Answers
from .jobs import Jobs
from .link import Link
from .writer import Writer

_GATHER = 0.002  # waking for every frame would take the processor from the daemon and the handles
_ANSWER_RETRY = 0.01  # between looks at whether the waiting answers are wanted


class Recorder:
    """`requests` and `signals` are descriptors that wake it.

    `state_file` is `NAME.recorder-ROOT`, which holds the generation and becomes the exit record.
    """

    def __init__(
        self,
        store: Store,
        link: Link,
        answers: Answers,
        *,
        size: tuple[int, int],
        keep: int,
        state_file: FileIO,
        requests: int,
        signals: int,
    ) -> None:
        self._store = store
        self._link = link
        self._answers = answers
        self._state_file = state_file
        self._requests = requests
        self._signals = signals
        self._generation = 0
        self._has_output = False  # whether the last step took any
        self._checking = False  # whether the screen is being compared with the daemon's
        self._deciding = False  # whether the daemon is being asked who else is connected
        self._answering = False  # whether answers are about to be sent, or on their way
        self._ending: bytes | None = None  # output that is held while the exit marker is awaited
        #: Whether the exit marker has come back. Nothing after it is recorded.
        self.over = False
        self._final_reply: bytes | None = None  # for every request, once the record is complete
        self._unserved: list[str] = []  # the tokens of the requests that wait for that
        self.size = size
        self.replica = Replica(size, answers.note)
        self.jobs = Jobs(keep)
        self.writer = Writer(
            store, link.identity, keep, lambda: (*self.size, self.replica.emulator.alternate)
        )

    def step(self, timeout: float | None = None) -> None:
        """Wait for something to happen, and see to it."""
        link, wakers = self._link, [self._requests, self._signals]
        connection = link.connection
        if self._answers.doubtful and not self._deciding:
            # At once, since a person who attaches before the reply is taken to have seen the query.
            self._deciding = True
            link.ask(PING, then=self._decide)
        if connection and self._has_output and connection.drained and not link.awaits_reply:
            select.select(wakers, [], [], _GATHER)
        if self._answers.waiting and not self._answering:
            if not self._has_output:
                select.select(wakers, [], [], _ANSWER_RETRY)
            # The reply comes behind any device-attribute query that the daemon has answered.
            self._answering = True
            link.ask(PING, then=self._answer)
        self._has_output = False
        if connection:
            wakers.append(connection.socket.fileno())
        ready = select.select(wakers, [], [], 0 if connection and connection.unread else timeout)[0]
        if self._signals in ready and signal.SIGCONT in os.read(self._signals, 256):
            self._forget_queries()
        if self._requests in ready:
            for line in os.read(self._requests, 1 << 16).decode(errors="replace").splitlines():
                self._serve(*line.split(" "))
        if connection and self._ending is None:
            self._restore_files()
        if connection:
            link.receive(self._take, self._note_gap)

    def request(self, frame: Frame, deadline: Deadline) -> bytes | None:
        """Record until the daemon replies. Returns None if it has gone, or the time is up."""
        replies: list[bytes] = []
        self._link.ask(frame, then=replies.append)
        while not replies and self._link.connection and not deadline.expired:
            self.step(deadline.left)
        return replies[0] if replies else None

    def await_exit_marker(self) -> None:
        """The marker is about to be printed."""
        self._ending = self._ending or b""

    def finish(self) -> fields.Fields:
        """Stop recording. Returns the last screen."""
        if not self.over:
            self.over = True
            self._record(self._ending or b"")
        # `as_vt` takes longer than what `save` gives as the screen, but leaves less detail out.
        return self.replica.save() | {"screen": self.replica.emulator.as_vt()}

    def set_final_reply(self, encoded: bytes) -> None:
        self._final_reply = encoded
        for token in self._unserved:
            mailbox.reply(self._store, token, encoded)

    def _restore_files(self) -> None:
        """A cleaner of temporary files may remove the state file, or the FIFO for requests."""
        with contextlib.suppress(OSError):
            if is_removed(self._state_file.fileno()):
                with self._store.open(mailbox.recorder_kind(self._link.root)) as file:
                    fcntl.flock(file, fcntl.LOCK_EX)
                    os.dup2(file.fileno(), self._state_file.fileno())
                self._next_generation()
            if is_removed(self._requests):
                mailbox.listen_again(self._store, self._link.root, self._requests)

    def _forget_queries(self) -> None:
        """This process was stopped, so the queries in its backlog have long been given up on."""
        self._answers.clear()
        self._answers.muted = True
        self._link.ask(PING, then=lambda _: setattr(self._answers, "muted", False))

    def _take(self, data: bytes) -> None:
        """Record output, up to the exit marker."""
        if self.over or not data:
            return
        self._has_output = True
        if self._ending is not None:
            marker = exit_marker(self._link.root)
            data, found, _ = (self._ending + data).partition(marker)
            held = 0 if found else min(len(marker), len(data))
            data, self._ending = data[: len(data) - held], data[len(data) - held :]
            self.over = bool(found)
        self._record(data)

    def _record(self, data: bytes) -> None:
        self._follow_size()
        if data:
            self.jobs.feed(data, self.writer.position)
            self.writer.write(data)
            self.replica.feed(data)
        if self.replica.needs_daemon:
            self._check_screen(missed_output=True)

    def _follow_size(self) -> None:
        """Only the foreground job is told of a resize, so we look before we use the screen."""
        try:
            window = fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(frames.WINDOW.size))
        except OSError:
            return  # the daemon has gone
        rows, columns, width, height = frames.WINDOW.unpack(window)
        self._answers.note_pixels((width, height))
        if (rows, columns) != self.size and frames.is_drawable((rows, columns)):
            self.size = (rows, columns)
            self.replica.emulator.resize(self.size)
            self.writer.note_size()
            self._next_generation()
            self._check_screen(missed_output=False)  # some output may be from before the resize

    def _note_gap(self) -> None:
        if not self.over:
            self.writer.note_gap()
            self.replica.feed(CANCEL)  # the end of a sequence may have been missed
            self._answers.clear()
            self._next_generation()
            self._checking = False
            self._check_screen(missed_output=True)

    def _check_screen(self, *, missed_output: bool) -> None:
        """Ask for the daemon's screen, and take it in place of ours if it is the better one."""

        def compare(vt: bytes) -> None:
            self._checking = False
            self._follow_size()
            is_history = self._link.dialect is Dialect.OLD
            if self.size != size_when_asked:
                self._check_screen(missed_output=missed_output)
            elif self.replica.check(vt, is_history=is_history, missed_output=missed_output):
                self._next_generation()

        if not self._checking and not self.over:
            self._checking, size_when_asked = True, self.size
            self._link.ask(frames.screen_request(self._link.dialect), then=compare)

    def _next_generation(self) -> None:
        self._generation += 1
        if self._ending is None:  # else the file has become the exit record
            mailbox.set_generation(self._state_file, self._generation)

    def _serve(self, token: str, *words: str) -> None:
        if not token.isalnum():
            return
        if self._final_reply is not None:
            mailbox.reply(self._store, token, self._final_reply)
        elif self._ending is not None:
            self._unserved.append(token)
        else:
            self._follow_size()  # first, so that the reply comes behind any check of the screen
            barrier = [(Tag.OUTPUT, b"")] * (mailbox.BARRIER in words)
            self._link.ask(*barrier, PING, then=functools.partial(self._reply, token, words))

    def _reply(self, token: str, words: tuple[str, ...], _info: bytes) -> None:
        state = self.replica.save() if mailbox.STATE in words else {}
        encoded = fields.encode(
            position=self.writer.position + len(self._ending or b""),
            generation=self._generation,
            rows=self.size[0],
            columns=self.size[1],
            title=self.replica.emulator.title.encode(),
            **state,
            **self.jobs.tell(self.writer.position, words),
        )
        mailbox.reply(self._store, token, encoded)

    def _decide(self, info: bytes) -> None:
        """The daemon passes on only the leader's answers, and a client that watches never leads."""
        self._deciding = False
        has_strangers = Info(self._link.dialect, info).clients > len(self._store.handles())
        if has_strangers and self._answers.doubtful:
            self._follow_size()
            self._link.probe_lead(self.size)
            self._follow_size()
        self._answers.decide(person_answers=has_strangers and self._answers.may_be_led)

    def _answer(self, _info: bytes) -> None:
        self._answering = False
        if not self._answers.waiting:
            return
        with contextlib.suppress(OSError, termios.error), contextlib.ExitStack() as stack:
            # A sender holds this lock while it sends an input of several pieces.
            pieces = stack.enter_context(self._store.open(f"pieces-{self._link.root}"))
            if not try_lock(pieces):
                self._answers.put_off()
            elif self._answers.may_go(self.replica.emulator.mode(BRACKETED_PASTE)):
                held, self._answering = stack.pop_all(), True

                def sent(_info: bytes) -> None:
                    self._answering = False
                    held.close()

                self._link.ask((Tag.SEND, self._answers.take()), PING, then=sent, again=False)
            return
        self._answers.waiting.clear()
