"""The root process of a session's terminal: `python -I -S launcher.py GATE SOCKET LINGER TAG`.

It forks the future program, which waits at the gate (two FIFOs) until the creator releases it.
Creating a session waits on this file, so it imports only what costs nothing; the rest of the
launcher's life is in supervisor.py.
"""

import _signal  # type: ignore[import-not-found]  # `signal` would import enum
import marshal
import os
import select
import sys
import termios

GO = b"zmxsession\n"  # the creator's last typed line; the program gets what follows
_PATIENCE = 300  # seconds; a forked copy of a dead creator can hold the gate open
_IUTF8 = 0x4000


def hold(gate: str) -> None:
    """Become the program once the creator says so. Returns only if that did not happen."""
    os.setpgid(0, 0)
    os.tcsetpgrp(0, os.getpid())
    modes = termios.tcgetattr(0)
    modes[0] |= _IUTF8
    quiet = modes.copy()
    quiet[3] &= ~(termios.ECHO | termios.ISIG)
    termios.tcsetattr(0, termios.TCSANOW, quiet)

    orders = os.open(gate + "-in", os.O_RDONLY | os.O_NONBLOCK)
    report(gate, b"%d %d" % (os.getppid(), os.getpid()))
    # This is done while the creator sets the session up.
    numbers = _signal.valid_signals() - {_signal.SIGKILL, _signal.SIGSTOP}
    ignored = {n for n in numbers if _signal.signal(n, _signal.SIG_DFL) == _signal.SIG_IGN}
    ignored -= {_signal.SIGPIPE, _signal.SIGXFSZ}  # by Python
    os.get_exec_path()  # its first call imports a module
    if not select.select([orders], [], [], _PATIENCE)[0]:
        return
    os.set_blocking(orders, True)
    with open(orders, "rb") as file:
        argv, environment, cwd, echo, keep_ignored = marshal.load(file)

    while (line := os.read(0, 4096)) and not line.endswith(GO):
        pass
    if not echo:
        modes[3] &= ~termios.ECHO
    termios.tcsetattr(0, termios.TCSANOW, modes)
    for number in ignored if keep_ignored else ():
        _signal.signal(number, _signal.SIG_IGN)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
    if cwd is not None:
        os.chdir(cwd)
    os.execvpe(argv[0], argv, environment)


def start(gate: str) -> tuple[int, bool]:
    """Fork the program. Returns its PID, and whether it was executed."""
    failed, failing = os.pipe()
    program = os.fork()
    if program == 0:
        number = -1
        try:
            hold(gate)
        except OSError as error:
            number = error.errno or number
        finally:
            os.write(failing, b"%d" % number)
            os._exit(127)
    os.close(failing)
    failure = os.read(failed, 16)
    try:
        if not failure:
            os.unlink(gate + "-in")  # which tells others that the program is no longer held
        report(gate, failure or b"0")
    except OSError:
        pass  # the creator is gone
    return program, not failure


def report(gate: str, message: bytes) -> None:
    with open(os.open(gate + "-out", os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as fifo:
        fifo.write(message + b"\n")


def main(gate: str, socket: str, linger: str, _tag: str) -> None:
    # Blocked signals wait for the supervisor's handlers. SIGTTOU would stop a background group.
    _signal.pthread_sigmask(_signal.SIG_SETMASK, (_signal.SIGHUP, _signal.SIGTERM, _signal.SIGTTOU))
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
    program, started = start(gate)
    os.chdir("/")

    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    from zmxsession._system.supervisor import Supervisor

    Supervisor(socket, program).run(started, float(linger))
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
