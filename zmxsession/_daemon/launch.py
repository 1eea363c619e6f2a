"""Creating a session, from the creator's side of the launcher's gate."""

import contextlib
import errno
import marshal
import os
import select
import stat
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._deadline import Deadline
from .._errors import (
    LaunchFailed,
    SessionExists,
    SessionNotFound,
    SessionUnreachable,
    UnsupportedDaemon,
    ZmxError,
)
from .._host import mailbox, processes, record
from .._host.store import Store, remove, sweep
from .._log import logger
from .._protocol import frames, labels, lifecycle
from .._protocol.frames import PING, Dialect, Frame, Tag
from . import binary
from .connection import Connection, DaemonDead, silent
from .control import resize
from .dial import dial
from .program import Program
from .stopping import stop_daemon

_log = logger(__name__)

_LINGER = 4.0  # a launcher whose program has ended leaves within 3 s
_UNLINK_WAIT = 0.05  # for a daemon that is ending to remove its socket
_ABANDON_WAIT = 2.0  # for a session whose creation failed to go away
_LAUNCHER_ENDED = "the launcher ended before the program started: try again"
_RECORD_HEAD = 2048  # bytes for an exit record's first fields, apart from the labels
_INPUT_WAIT = 10.0  # for a line that the daemon has taken to reach the held-back program
_OUTPUT_WAIT = 0.5  # and for what that has printed to come from a daemon that is answering
# As a script, the launcher would be compiled anew for each session.
_LAUNCH = "import sys; sys.path += sys.argv[1:2]; import launcher; launcher.main(*sys.argv[2:])"


class Gate:
    """Two FIFOs to the held-back program. What passes through them is never on a disk."""

    def __init__(self, store: Store) -> None:
        self.path = store.path(f"gate-{os.urandom(8).hex()}")
        self.root: int | None = None  # the launcher's PID
        self.proof = ""  # that this PID is the launcher's here too
        self.size = (0, 0)  # as the held-back program last reported it
        self.released = False  # whether the program may have started
        with contextlib.ExitStack() as stack:
            ends = []
            for fifo in (self.path + "-in", self.path + "-out"):
                os.mkfifo(fifo, 0o600)
                stack.callback(remove, fifo)
                for mode in ("rb", "wb"):
                    ends.append(stack.enter_context(open(fifo, mode, 0, opener=_without_waiting)))
            self._cleanup = stack.pop_all()
        # With the launcher's ends held too, no end seems closed before it has been opened.
        self._spare_reader, self._orders, self._reports, _ = ends

    def close(self) -> None:
        self._cleanup.close()

    def hello(self, timeout: float) -> int | None:
        """The program's PID, once it is waiting."""
        if not _wait(self._reports.fileno(), select.POLLIN, timeout):
            return None
        report = self._reports.readline().split()
        if len(report) != 4:
            raise LaunchFailed("the launcher could not take the terminal: run `zmxsession doctor`")
        self.root, program, rows, columns = map(int, report)
        self.size = (rows, columns)
        self._spare_reader.close()
        return program

    def heard_go(self, deadline: Deadline) -> bool:
        """Wait until the program has read the GO line, and has printed its marker."""
        if not _wait(self._reports.fileno(), select.POLLIN, deadline.left):
            return False
        if len(report := self._reports.readline().split()) != 2:
            raise LaunchFailed(_LAUNCHER_ENDED)
        self.size = (int(report[0]), int(report[1]))
        return True

    def release(self, program: Program, for_recorder: Any, deadline: Deadline) -> None:
        """Hand over the command, and wait until it has been executed."""
        custom = program.startup.preexec_fn is not None
        cwd = None if custom else program.cwd
        command = (program.files, program.argv, program.env, cwd, program.startup.echo, custom)
        orders = (command, for_recorder)
        unsent, self.released = memoryview(marshal.dumps(orders)), True
        try:
            while unsent and _wait(self._orders.fileno(), select.POLLOUT, deadline.left):
                unsent = unsent[self._orders.write(unsent) or 0 :]
        except BrokenPipeError:
            raise LaunchFailed(_LAUNCHER_ENDED) from None
        if unsent or not _wait(self._reports.fileno(), select.POLLIN, deadline.left):
            raise _too_slow(deadline)
        if failure := int(self._reports.readline()):
            self.released = False
            cause = os.strerror(failure) if failure > 0 else "the launcher failed"
            if failure != errno.ENOENT:
                hint = "check its mode and #! line"
            elif any(os.path.isfile(os.path.join(program.cwd or b"", f)) for f in program.files):
                hint = "its #! line names an interpreter that is missing, or has a CRLF line end"
            else:
                hint = "check its name and PATH"
            raise LaunchFailed(f"cannot start {os.fsdecode(program.argv[0])!r} ({cause}): {hint}")


@contextlib.contextmanager
def launch(
    store: Store,
    daemon: Sequence[str],
    env: Mapping[str, str],
    program: Program,
    deadline: Deadline,
    *,
    version: str,
    library: str,
) -> Iterator[tuple[Connection, contextlib.ExitStack]]:
    """Start a session with its program held back. The program starts when the block ends.

    `version` is that of the daemon, and `library` is the path of the recorder's emulator.
    If anything fails, the block included, the stack is unwound and the session goes away.
    """
    store.prepare()
    with store.naming(deadline) as held:
        if not held:
            raise SessionUnreachable(f"another process is still creating {store.name!r}: try again")
        _await_vacancy(store, deadline)
        store.clear()
        try:
            store.mute_log()
            gate = Gate(store)
        except OSError as error:
            raise LaunchFailed(f"cannot prepare {error.filename} ({error.strerror})") from None
        with contextlib.closing(gate), contextlib.ExitStack() as on_failure:
            on_failure.callback(_abandon, store, gate)
            pid = _start_daemon(store, daemon, env, program, gate, deadline)
            connection = on_failure.enter_context(dial(store.socket, deadline, output=True))
            if connection.info.root != gate.root:
                raise _taken(store)
            gate.proof = connection.proof
            _set_up(store, connection, program, pid, gate, deadline)
            _prove_abilities(connection, program, gate, deadline)
            _log.debug(
                "%r has a %s daemon, and all its abilities", store.name, connection.dialect.value
            )
            _reserve_space(store, connection)
            yield connection, on_failure
            gate.release(program, _for_recorder(connection, program, version, library), deadline)
            on_failure.pop_all()


def _taken(store: Store) -> SessionExists:
    return SessionExists(
        f"session {store.name!r} already exists: connect to it, kill it, or choose another name"
    )


def _too_slow(deadline: Deadline) -> LaunchFailed:
    return LaunchFailed(f"the program did not start in {deadline}: allow more time")


def _await_vacancy(store: Store, deadline: Deadline) -> None:
    """Return when no daemon has the name, which one with a finished program soon gives up."""
    with contextlib.suppress(FileNotFoundError):
        if not stat.S_ISSOCK(os.lstat(store.socket).st_mode):
            raise LaunchFailed(f"{store.socket} is not a socket: remove it, or use another name")
    linger = Deadline(_LINGER)
    try:
        for _ in deadline.polls(0.02):
            with dial(store.socket, deadline) as connection:
                identity = connection.info.identity
            if not record.peek(store, identity):
                raise _taken(store)
            if linger.expired:
                stop_daemon(store, identity, deadline)
    except DaemonDead:
        # An ending daemon closes its socket and then unlinks the path, whoever has it by then.
        any(not os.path.exists(store.socket) for _ in deadline.within(_UNLINK_WAIT).polls())
    except SessionNotFound:
        pass
    else:
        raise silent(store.socket, f"did not give up its name in {deadline}")


def _start_daemon(
    store: Store,
    daemon: Sequence[str],
    env: Mapping[str, str],
    program: Program,
    gate: Gate,
    deadline: Deadline,
) -> int:
    startup = program.startup
    home = os.path.join(os.path.dirname(os.path.dirname(__file__)), "_recorder")
    arguments = [home, gate.path, store.socket, startup.tag or "-"]
    try:
        client = subprocess.Popen(
            [*daemon, "attach", store.name, sys.executable, "-ISc", _LAUNCH, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            cwd=program.cwd,
            env=env,
            start_new_session=True,  # with a controlling terminal, zmx 0.8 takes its size
            preexec_fn=startup.preexec_fn,  # noqa: PLW1509 - only on the caller's request
        )
    except OSError as error:
        what = os.fsdecode(error.filename or daemon[0])
        raise LaunchFailed(f"cannot use {what} ({error.strerror}): check it") from None
    except subprocess.SubprocessError:
        raise LaunchFailed("preexec_fn raised an exception: correct it") from None
    with client:
        try:
            sweep(store.socket_dir)  # while the launcher starts
            while not (pid := gate.hello(min(deadline.left, 0.1))):
                if deadline.expired:
                    raise LaunchFailed(f"the launcher did not start in {deadline}: allow more time")
                if client.poll() is not None:
                    _check_daemon(store, gate, client, deadline)
            return pid
        finally:
            client.kill()  # `zmx attach` has started the daemon, which is all that we need


def _check_daemon(
    store: Store, gate: Gate, client: "subprocess.Popen[bytes]", deadline: Deadline
) -> None:
    """Raise unless our launcher is on its way. zmx's exit status alone proves nothing."""
    try:
        with dial(store.socket, deadline) as connection:
            command = processes.command_line(connection.info.root)
            if command and gate.path not in command:
                raise _taken(store)
    except SessionNotFound:
        assert client.stderr
        os.set_blocking(client.stderr.fileno(), False)
        said = (client.stderr.read() or b"").decode(errors="replace").strip()[-500:]
        raise LaunchFailed(
            f"zmx left no session running (status {client.returncode}): "
            + (said or "run `zmxsession doctor`, and check that terminals can be opened")
        ) from None


def _set_up(
    store: Store, connection: Connection, program: Program, pid: int, gate: Gate, deadline: Deadline
) -> None:
    """Give the session its labels and size, on the proof that it is ours."""
    connection.labels = {**program.labels, labels.PID: str(pid)}
    if program.startup.pid_label:
        connection.labels[program.startup.pid_label] = str(pid)
    connection.request((Tag.LABEL_SET, labels.encode(connection.labels)), deadline=deadline)
    if program.size != gate.size:
        resize(store, connection.info.identity, program.size, deadline)
    # Before 1.0 the first attach gets a blank screen, unless a Write came first. The line that
    # it types is swallowed at the gate.
    priming = [(Tag.WRITE, bytes(4))] if connection.dialect is Dialect.OLD else []
    connection.send(*priming, (Tag.SEND, lifecycle.GO))


def _prove_abilities(
    connection: Connection, program: Program, gate: Gate, deadline: Deadline
) -> None:
    """Raise unless input, size and output all work: a newer zmx may have changed any of them."""
    output = _output_before_reply(connection, deadline)
    if not gate.heard_go(deadline.within(_INPUT_WAIT)):
        if deadline.expired:
            raise _too_slow(deadline)
        raise _incapable("passes no input on to the program")
    if gate.size != program.size:
        raise _incapable("left the size at {}x{}, not {}x{}".format(*gate.size, *program.size))
    patience, rounds = Deadline(_OUTPUT_WAIT), 0
    while lifecycle.HELD not in output:
        if patience.expired and rounds > 2:  # two replies prove a whole turn of the daemon's loop
            raise _incapable("sends no output")
        output, rounds = output + _output_before_reply(connection, deadline), rounds + 1


def _output_before_reply(connection: Connection, deadline: Deadline) -> bytes:
    passed: list[Frame] = []
    connection.send(PING)
    connection.take(Tag.INFO, deadline, passed)
    passed, connection.unread = passed + connection.unread, []
    return b"".join(payload for tag, payload in passed if tag == Tag.OUTPUT)


def _reserve_space(store: Store, connection: Connection) -> None:
    """Take the space for the exit record and the senders' ledger, before the disk fills up."""
    root, size = connection.info.root, _RECORD_HEAD + len(labels.encode(connection.labels))
    try:
        store.reserve(mailbox.recorder_kind(root), size)
        store.reserve(f"input-{root}", 1)
    except OSError as error:
        raise LaunchFailed(f"cannot write in {store.socket_dir} ({error.strerror})") from None


def _for_recorder(connection: Connection, program: Program, version: str, library: str) -> Any:
    """The terminal's size, the greeting that subscribes the recorder, and its settings."""
    dialect = connection.dialect
    greeting = frames.encode(dialect, *frames.subscription(dialect), (Tag.LABEL_GET, b""), PING)
    settings = {
        "dialect": dialect.value,
        "size": program.size,
        "keep": int(program.keep),
        "linger": float(program.startup.linger),
        "library": library,
        "always_answers": dialect is Dialect.V1 or binary.numbers(version) >= (0, 8, 1),
    }
    return frames.WINDOW.pack(*program.size, *frames.UNLED_PIXELS), greeting, settings


def _incapable(fault: str) -> UnsupportedDaemon:
    return UnsupportedDaemon(
        f"this zmx's daemon {fault}, so the program was not started: "
        "upgrade zmxsession, or use another version of zmx or the built-in daemon"
    )


def _abandon(store: Store, gate: Gate) -> None:
    """Wait for our daemon to go, which the launcher sees to. Another's is left alone."""
    _log.debug("creating %r failed, so the session is taken down", store.name)
    gate.close()
    deadline = Deadline(_ABANDON_WAIT)
    try:
        for _ in deadline.polls():
            # After the release it is too late to hold the program back.
            if gate.released and gate.root and processes.still_is(gate.root, gate.proof):
                processes.end(gate.root, deadline, spare=gate.root)
            with dial(store.socket, deadline) as connection:
                found = connection.info.root
            if found != gate.root and gate.path not in processes.command_line(found):
                return
    except SessionNotFound:
        store.clear()
        if gate.released:
            store.forget()
    except ZmxError:
        pass


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)


def _wait(descriptor: int, event: int, timeout: float) -> bool:
    poll = select.poll()
    poll.register(descriptor, event)
    return bool(poll.poll(timeout * 1000))
