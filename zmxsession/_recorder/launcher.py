"""The root process of a session's terminal, which `launch` starts with `python -I -S`.

It forks the future program, which waits at the gate (two FIFOs) until the creator releases it.
Creating a session waits on this file, so it imports only what costs nothing; the rest of the
launcher's life, as the recorder, is in supervisor.py. The program does not wait for that either:
the recorder's connection is made before it starts, and its output collects there.
"""

import _signal  # type: ignore[import-not-found]  # `signal` would import enum
import _socket
import fcntl
import marshal
import posix  # `os` would add a tenth to the time of creating a session
import select
import sys
import termios

# As in lifecycle.py, which would cost an import.
_GO, _HELD = b"zmxsession\n", b"\x1b]7770;HELD\x07"
_HEAD_START = 0.003  # seconds in which the program and its creator go ahead of our imports
_PATIENCE = 300  # seconds; a forked copy of a dead creator can hold the gate open
_IUTF8 = 0x4000  # the input mode for UTF-8, which termios lacks before Python 3.13
_INPUT_MODES, _LOCAL_MODES = 0, 3  # places in the list of a terminal's attributes
# Of the failures along PATH, the highest ranked is reported. Any other outranks these two.
_FAILURE_RANKS = {NotADirectoryError: 0, FileNotFoundError: 1}


def hold(gate: str, socket: str, client: _socket.socket, parent: int) -> None:
    """Become the program once the creator says so. Returns only if that did not happen.

    `client` is the recorder's socket, which is connected here so that it misses no output. `parent`
    is a pipe that takes the recorder's settings to it.
    """
    posix.setpgid(0, 0)
    posix.tcsetpgrp(0, posix.getpid())
    modes = termios.tcgetattr(0)
    modes[_INPUT_MODES] |= _IUTF8
    quiet = modes.copy()
    quiet[_LOCAL_MODES] &= ~(termios.ECHO | termios.ISIG)
    termios.tcsetattr(0, termios.TCSANOW, quiet)

    orders = posix.open(gate + "-in", posix.O_RDONLY | posix.O_NONBLOCK)
    report(gate, b"%d %d %d %d" % (posix.getppid(), posix.getpid(), *termios.tcgetwinsize(0)))
    # Signals are reset while the creator sets the session up, when it costs no time.
    numbers = _signal.valid_signals() - {_signal.SIGKILL, _signal.SIGSTOP}
    ignored = {n for n in numbers if _signal.signal(n, _signal.SIG_DFL) == _signal.SIG_IGN}
    ignored -= {_signal.SIGPIPE, _signal.SIGXFSZ}  # Python ignores these, not the creator
    typed = b""
    while not typed.endswith(_GO):
        if select.select([0, orders], [], [], _PATIENCE)[0] != [0]:
            return  # orders cannot come yet, so the creator has gone
        if not (typed := posix.read(0, 4096)):
            return
    posix.write(1, _HELD)
    report(gate, b"%d %d" % termios.tcgetwinsize(0))

    if not select.select([orders], [], [], _PATIENCE)[0]:
        return
    posix.set_blocking(orders, True)
    with open(orders, "rb") as file:
        command, (window, greeting, settings) = marshal.load(file)
    files, argv, environment, cwd, echo, keep_ignored = command
    fcntl.ioctl(0, termios.TIOCSWINSZ, window)
    client.connect(socket)
    client.sendall(greeting)
    if not select.select([client], [], [], _PATIENCE)[0]:  # a reply proves that it gets output
        return
    posix.write(parent, marshal.dumps(settings))

    if not echo:
        modes[_LOCAL_MODES] &= ~termios.ECHO
    termios.tcsetattr(0, termios.TCSANOW, modes)
    for number in ignored if keep_ignored else ():
        _signal.signal(number, _signal.SIG_IGN)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
    if cwd is not None:
        posix.chdir(cwd)
    failures = []
    for path in files:
        try:
            posix.execve(path, argv, environment)
        except OSError as error:
            failures.append(error)
    raise max(failures, key=lambda error: _FAILURE_RANKS.get(type(error), 2))


def start(gate: str, socket: str, client: _socket.socket) -> tuple[int, object]:
    """Fork the program. Returns its PID and, if it was executed, the recorder's settings."""
    failed, failing = posix.pipe()
    program = posix.fork()
    if program == 0:
        number = -1
        try:
            hold(gate, socket, client, failing)
        except OSError as error:
            number = error.errno or number
        finally:
            posix.write(failing, marshal.dumps(number))
            posix._exit(127)
    posix.close(failing)
    with open(failed, "rb") as pipe:  # it ends when the program is executed
        said = []
        while pipe.peek():
            said.append(marshal.load(pipe))
    settings = said[-1] if said and isinstance(said[-1], dict) else None
    failure = 0 if settings else said[-1] if said else -1
    try:
        if not failure:
            posix.unlink(gate + "-in")  # which tells others that the program is no longer held
        report(gate, b"%d" % failure)
    except OSError:
        pass  # the creator is gone
    return program, settings


def report(gate: str, message: bytes) -> None:
    with open(posix.open(gate + "-out", posix.O_WRONLY | posix.O_NONBLOCK), "wb", 0) as fifo:
        fifo.write(message + b"\n")


def main(gate: str, socket: str, _tag: str) -> None:
    # Blocked signals wait for the supervisor's handlers. SIGTTOU would stop a background group.
    blocked = (_signal.SIGHUP, _signal.SIGTERM, _signal.SIGCONT, _signal.SIGTTOU)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, blocked)
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
    # These must be there before any handle can look for the recorder. See mailbox.py.
    stem, root = gate.rpartition(".")[0], posix.getpid()
    state_file = posix.open(f"{stem}.recorder-{root}", posix.O_RDWR | posix.O_CREAT, 0o600)
    fcntl.flock(state_file, fcntl.LOCK_EX)
    posix.mkfifo(f"{stem}.requests-{root}", 0o600)
    requests = posix.open(f"{stem}.requests-{root}", posix.O_RDWR | posix.O_NONBLOCK)
    client = _socket.socket(_socket.AF_UNIX)
    program, settings = start(gate, socket, client)
    posix.chdir("/")
    select.select([], [], [], _HEAD_START)

    sys.path[-1] = __file__.rsplit("/", 3)[0]  # the package's home, in place of this folder
    from zmxsession._recorder.supervisor import supervise

    try:
        supervise(socket, program, (client.detach(), state_file, requests), settings)
    finally:
        posix._exit(0)  # a traceback would land on the person's screen
