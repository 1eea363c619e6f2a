"""`spawn`: pexpect's interface on a Session."""

import codecs
import contextlib
import errno
import os
import select
import signal
import sys
import termios
import time
import tty
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

# `kill` needs this. A child's finalizer that struck in the middle of its import would fail.
import psutil  # noqa: F401
from pexpect import EOF, TIMEOUT, ExceptionPexpect
from pexpect.spawnbase import SpawnBase
from pexpect.utils import split_command_line, which

from . import (
    Gap,
    LaunchFailed,
    Output,
    OutputLost,
    Session,
    SessionExited,
    Startup,
    WaitTimeout,
    Zmx,
    ZmxError,
)

if TYPE_CHECKING:
    _Base = SpawnBase[Any]
else:
    _Base = SpawnBase
_Filter = Callable[[bytes], bytes] | None

_POLL = 0.005  # seconds between looks at what cannot be waited for
_PIECE = 64 << 10  # bytes that `interact` passes on at a time
_KEEP = 128 << 20  # the child cannot be made to wait, so this is how far a reader may fall behind
_KILL_WAIT = 5.0  # for a child to end after SIGKILL
_END_WAIT = 10.0  # for a login and the session's end, when the script exits without `close()`
_CONTROLS = {key: ord(key) & 0x1F for key in "@`abcdefghijklmnopqrstuvwxyz[{\\|]}^~_"} | {"?": 127}


class spawn(_Base):  # noqa: N801 - pexpect's name
    """`pexpect.spawn` in a session that a person can attach to.

    As in pexpect, the child ends with `close()` or with the script, unless you `detach()`. `expect`
    and the other inherited methods are pexpect's own. `session` is the `Session` underneath.

    Args:
        command: The program, or without `args` a whole command line, which is split into words.
        args: The program's arguments.
        timeout: The seconds that `expect` waits by default, or None for no limit.
        maxread: The most bytes to take in one read.
        searchwindowsize: How much of the latest output `expect` searches. None means all of it.
        logfile: An open file that gets a copy of the input and the output.
        cwd: The child's directory.
        env: The child's whole environment.
        ignore_sighup: Whether the child starts with SIGHUP ignored.
        echo: Whether the terminal echoes input at the start.
        preexec_fn: A function to run first, as `Startup.preexec_fn` is.
        encoding: With this, the methods take and give `str`. Without it they give `bytes`.
        codec_errors: What to do with text that does not fit the encoding, as for `bytes.decode`.
        dimensions: The terminal's rows and columns, 24 by 80 by default.
        use_poll: Accepted as in pexpect. It makes no difference.
        name: The session's name. By default, a new one is made up.
        keep: How many bytes of output are kept on disk for a reader that is behind. With 0, none
            are, and a reader may be only as far behind as the handle's memory allows.
        zmx: Where the session lives.

    Raises:
        pexpect.ExceptionPexpect: The program could not be started.
        SessionExists: A live session has this name.
        ZmxUnavailable: zmx or its socket directory cannot be used.
    """

    session: Session
    if TYPE_CHECKING:  # what pexpect has and its stubs lack
        _encoder: Any
        _decoder: Any

        def _log(self, s: Any, direction: str) -> None: ...
        def _coerce_send_string(self, s: Any) -> Any: ...

    def __init__(
        self,
        command: str | None,
        args: list[str] = [],  # noqa: B006 - pexpect's default, which is never changed
        timeout: float | None = 30,
        maxread: int = 2000,
        searchwindowsize: int | None = None,
        logfile: Any = None,
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
        ignore_sighup: bool = False,
        echo: bool = True,
        preexec_fn: Callable[[], object] | None = None,
        encoding: str | None = None,
        codec_errors: str = "strict",
        dimensions: tuple[int, int] | None = None,
        use_poll: bool = False,
        *,
        name: str | None = None,
        keep: int = _KEEP,
        zmx: Zmx | None = None,
    ) -> None:
        super().__init__(timeout, maxread, searchwindowsize, logfile, encoding, codec_errors)
        self.cwd, self.env, self.echo = cwd, env, echo
        self.ignore_sighup, self.use_poll = ignore_sighup, use_poll
        self.delaybeforesend = self.delayafterread = None
        self.str_last_chars = 100
        self.name = name or f"spawn-{os.urandom(4).hex()}"
        self.command: str | None = None
        self.args: list[str] | None = None
        self._zmx, self._keep = zmx, keep
        self._unread = bytearray()  # the rest of the latest event
        self._finalizer: weakref.finalize[Any, Any] | None = None
        if command is not None:
            self._spawn(command, args, preexec_fn, dimensions)

    @classmethod
    def connect(
        cls, name: str, *, since: int | None = None, zmx: Zmx | None = None, **options: Any
    ) -> Self:
        """Take up the session called `name`. It outlives the script unless you `close()` it.

        Reading starts now, or after the position `since`, where 0 is the beginning. `zmx` says
        where the session lives, and `options` are pexpect's, such as `encoding`. Raises
        `SessionNotFound` if there is no such session.
        """
        child = cls(None, name=name, zmx=zmx, **options)
        child._adopt(Session.connect(name, since=since, zmx=zmx), since)
        return child

    def detach(self) -> None:
        """Let go of the child, which lives on. Asking about it then raises `ValueError`."""
        if not self.closed:
            if self._finalizer:
                self._finalizer.detach()
            self.session.close()
            self.closed = True

    def close(self, force: bool = True) -> None:
        """End the child and its session.

        Without `force`, raises `ExceptionPexpect` if the child outlives `terminate()`.
        """
        if not self.closed:
            if force:
                with contextlib.suppress(ZmxError):
                    self.terminate()  # so a child that ignores SIGHUP can clean up on SIGINT
            elif not self.terminate():
                raise ExceptionPexpect("Could not terminate the child.")
            self.session.kill()
            self.isalive()
            self.terminated = True
            self.detach()

    def __str__(self) -> str:
        shown = self.str_last_chars
        lines = [
            repr(self),
            f"session: {self.name}",
            f"command: {self.command}",
            f"args: {self.args!r}",
            f"buffer (last {shown} chars): {self.buffer[-shown:]!r}",
            f"before (last {shown} chars): {(self.before or '')[-shown:]!r}",
        ]
        names = "after match match_index exitstatus flag_eof pid closed timeout searchwindowsize"
        return "\n".join(lines + [f"{name}: {getattr(self, name)!r}" for name in names.split()])

    def _spawn(
        self,
        command: str,
        args: list[str] = [],  # noqa: B006
        preexec_fn: Callable[[], object] | None = None,
        dimensions: tuple[int, int] | None = None,
    ) -> None:
        """Start the child. Subclasses written for pexpect call this, under this name."""
        if isinstance(command, int):
            raise ExceptionPexpect("command is a number: for a descriptor, use pexpect.fdpexpect")
        if not isinstance(args, list):
            raise TypeError("args must be a list")
        program, *rest = [command, *args] if args else split_command_line(command)  # type: ignore[no-untyped-call]
        zmx = self._zmx or Zmx()
        self.command = zmx.query(which, program, self.env)
        if self.command is None:
            raise ExceptionPexpect(f"The command was not found or was not executable: {program}.")
        self.args = [self.command, *rest]

        def ignore_sighup() -> None:
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            if preexec_fn:
                preexec_fn()

        encoding, argv, first = self.encoding, self.args, preexec_fn
        if self.ignore_sighup and zmx.host:  # a function cannot be sent there
            argv = ["/bin/sh", "-c", 'trap "" HUP; exec "$@"', "sh", *argv]
        elif self.ignore_sighup:
            first = ignore_sighup
        try:
            session = Session.create(
                self.name,
                [a.encode(encoding) if encoding and isinstance(a, str) else a for a in argv],
                cwd=self.cwd,
                env=self.env,
                size=dimensions or (24, 80),
                startup=Startup(echo=self.echo, preexec_fn=first),
                keep=self._keep,
                zmx=zmx,
            )
        except LaunchFailed as error:
            raise _SpawnFailed(str(error)) from None
        self._adopt(session, since=0)
        self._finalizer = weakref.finalize(self, _kill_if_ours, session, os.getpid())

    def _adopt(self, session: Session, since: int | None) -> None:
        self.session, self.pid = session, session.pid
        self._events = session.events(Output, Gap, since=since)
        self.terminated = self.closed = False

    def read_nonblocking(self, size: int = 1, timeout: float | None = -1) -> Any:
        """Read up to `size` bytes, waiting for up to `timeout` seconds; -1 means the default.

        Raises pexpect's `TIMEOUT` or `EOF` if nothing came. If output was lost, the error is both
        an `ExceptionPexpect` and an `OutputLost`.
        """
        data = self._decoder.decode(self._read(size, self.timeout if timeout == -1 else timeout))
        self._log(data, "read")
        return data

    def _read(self, size: int, timeout: float | None) -> bytes:
        if self.closed:
            raise ValueError("I/O operation on closed file.")
        if not self._unread:
            self._unread += self._next_output(timeout)
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    def _next_output(self, timeout: float | None) -> bytes:
        try:
            event = self._events.get(timeout)
        except WaitTimeout:
            raise TIMEOUT("Timeout exceeded.") from None
        except SessionExited:  # its daemon was killed
            event = None
        if isinstance(event, Output):
            return event.data
        if event is not None:
            raise _Lost("output was lost: the connection dropped, or more than `keep` went unread")
        self.flag_eof = not self.isalive()
        raise EOF("End Of File (EOF).")

    def send(self, s: str | bytes) -> int:
        """Type `s`, and return its length in bytes. Input to a child that has ended is dropped.

        Raises `InputRefused` or `DeliveryUnknown` as `Session.send` does, and `OSError` once this
        object is closed.
        """
        if self.delaybeforesend:
            time.sleep(self.delaybeforesend)
        text = self._coerce_send_string(s)
        self._log(text, "send")
        return self._write(self._encoder.encode(text))

    def sendline(self, s: str | bytes = "") -> int:
        """Type `s` and a line feed, as `send` does."""
        return self.send(self._coerce_send_string(s) + self.linesep)

    def write(self, s: str | bytes) -> None:
        """Type `s` as `send` does, and return nothing."""
        self.send(s)

    def writelines(self, sequence: Iterable[str | bytes]) -> None:
        """Type each item of `sequence` as `send` does. No line feeds are added."""
        for each in sequence:
            self.send(each)

    def sendcontrol(self, char: str) -> int:
        """Press Ctrl with the key `char`. Returns 1, or 0 if there is no such control character."""
        if (code := _CONTROLS.get(char.lower())) is None:
            return 0
        self._log(chr(code) if self.encoding else bytes([code]), "send")
        return self._write(bytes([code]))

    def sendeof(self) -> None:
        """Press Ctrl-D."""
        self.sendcontrol("d")

    def sendintr(self) -> None:
        """Press Ctrl-C."""
        self.sendcontrol("c")

    def _write(self, data: bytes) -> int:
        if self.closed:
            raise OSError(errno.EBADF, "Bad file descriptor: this spawn is closed")
        with contextlib.suppress(SessionExited):  # pexpect lets a script write to a dead child
            self.session.send(data, timeout=None)
        return len(data)

    def isatty(self) -> bool:
        """True until this object is closed or detached."""
        return not self.closed

    def getecho(self) -> bool:
        """Whether the terminal echoes input."""
        with contextlib.suppress(SessionExited):
            return self.session.echo
        return self.echo

    def setecho(self, state: bool) -> None:
        """Turn the terminal's echo on or off, as `state` says."""
        self.echo = bool(state)
        with contextlib.suppress(SessionExited):
            self.session.echo = self.echo

    def waitnoecho(self, timeout: float | None = -1) -> bool:
        """Wait until echo is off, as at a password prompt.

        Returns False if `timeout` seconds pass first. -1 means the default, and None no limit.
        """
        timeout, began = self.timeout if timeout == -1 else timeout, time.monotonic()
        while self.getecho():
            if timeout is not None and time.monotonic() - began >= timeout:
                return False
            time.sleep(_POLL)
        return True

    def getwinsize(self) -> tuple[int, int]:
        """The terminal's rows and columns."""
        return self.session.size

    def setwinsize(self, rows: int, cols: int) -> None:
        """Resize to `rows` and `cols`. It does nothing while a person is attached."""
        with contextlib.suppress(SessionExited):
            self.session.resize(rows, cols)

    def eof(self) -> bool:
        """Whether a read has reached the end of the child's output."""
        return self.flag_eof

    def isalive(self) -> bool:
        """Whether the child still runs. If not, this sets `exitstatus` and `signalstatus`."""
        return not self._ends_within(0)

    def wait(self) -> int | None:
        """Wait for the child to end. Returns its exit code, or None if it has none."""
        self._ends_within(None)
        return self.exitstatus

    def kill(self, sig: int) -> None:
        """Send the signal `sig` to the child, unless it has ended."""
        with contextlib.suppress(SessionExited):
            if self.isalive():
                self.session.signal(sig)

    def terminate(self, force: bool = False) -> bool:
        """Send SIGHUP, SIGCONT, SIGINT and, with `force`, SIGKILL, until the child ends.

        Returns whether it has ended.
        """
        for number in [signal.SIGHUP, signal.SIGCONT, signal.SIGINT] + [signal.SIGKILL] * force:
            self.kill(number)
            wait = _KILL_WAIT if number == signal.SIGKILL else self.delayafterterminate
            if self._ends_within(wait):
                return True
        return False

    def _ends_within(self, timeout: float | None) -> bool:
        if not self.terminated:
            if self.closed:
                raise ValueError("the child was detached: take it up again with spawn.connect")
            try:
                status = self.session.wait(timeout)
            except WaitTimeout:
                return False
            except SessionExited:  # its daemon was killed, so there is no status
                pass
            else:
                self.exitstatus, self.signalstatus = status.code, status.signal
                self.status = status.signal if status.code is None else status.code << 8
            self.terminated = True
        return True

    def interact(
        self,
        escape_character: str | None = chr(29),
        input_filter: _Filter = None,
        output_filter: _Filter = None,
    ) -> None:
        """Hand the child to this process's terminal, until `escape_character` is typed or it ends.

        The default is Ctrl-], and None means that no key leaves. `input_filter` and `output_filter`
        are given the bytes that pass each way, and return the bytes to pass on.
        """
        self.write_to_stdout(self.buffer)
        sys.stdout.flush()
        self.buffer = self.string_type()
        escape = escape_character.encode("latin-1") if escape_character else None
        show, send = self._logging("read"), self._logging("send")
        before = termios.tcgetattr(0)
        tty.setraw(0)
        try:
            with contextlib.suppress(EOF), open(1, "wb", closefd=False) as screen:
                while True:
                    with contextlib.suppress(TIMEOUT):
                        screen.write(show((output_filter or bytes)(self._read(_PIECE, _POLL))))
                        screen.flush()
                    if select.select([0], [], [], 0)[0]:
                        if not (typed := os.read(0, _PIECE)):  # the terminal has hung up
                            return
                        typed = (input_filter or bytes)(typed)
                        typed, left, _ = typed.partition(escape) if escape else (typed, b"", b"")
                        self._write(send(typed))
                        if left:
                            return
        finally:
            with contextlib.suppress(termios.error):
                termios.tcsetattr(0, termios.TCSAFLUSH, before)

    def _logging(self, direction: str) -> Callable[[bytes], bytes]:
        """A function that logs bytes and passes them on, even those that do not decode."""
        decoder = codecs.getincrementaldecoder(self.encoding)("replace") if self.encoding else None

        def log(data: bytes) -> bytes:
            self._log(decoder.decode(data) if decoder else data, direction)
            return data

        return log


class _SpawnFailed(ExceptionPexpect, LaunchFailed):
    """Caught by a script that expects either pexpect's error or an OSError."""


class _Lost(ExceptionPexpect, OutputLost):
    """Caught by a script that expects either pexpect's error or ours."""


def _kill_if_ours(session: Session, creator: int) -> None:
    if os.getpid() == creator:  # and not a process that it forked
        with contextlib.suppress(ZmxError):
            session.kill(timeout=_END_WAIT)
