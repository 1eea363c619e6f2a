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
    reports = os.open(gate + "-out", os.O_WRONLY | os.O_NONBLOCK)
    os.write(reports, b"%d %d\n" % (os.getppid(), os.getpid()))
    if not select.select([orders], [], [], _PATIENCE)[0]:
        return
    os.set_blocking(orders, True)
    with open(orders, "rb") as file:
        argv, environment, cwd, echo, keep_ignored = marshal.loads(file.read())

    while (line := os.read(0, 4096)) and not line.endswith(GO):
        pass
    if not echo:
        modes[3] &= ~termios.ECHO
    termios.tcsetattr(0, termios.TCSANOW, modes)
    for number in _signal.valid_signals() - {_signal.SIGKILL, _signal.SIGSTOP}:
        ignored_by_python = number in (_signal.SIGPIPE, _signal.SIGXFSZ)
        if ignored_by_python or not keep_ignored or _signal.getsignal(number) != _signal.SIG_IGN:
            _signal.signal(number, _signal.SIG_DFL)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
    try:
        if cwd is not None:
            os.chdir(cwd)
        os.execvpe(argv[0], argv, environment)
    except OSError as error:
        os.write(reports, b"%d" % (error.errno or 0))


def main(gate: str, socket: str, linger: str, _tag: str) -> None:
    # Blocked signals wait for the supervisor's handlers. SIGTTOU would stop a background group.
    _signal.pthread_sigmask(_signal.SIG_SETMASK, (_signal.SIGHUP, _signal.SIGTERM, _signal.SIGTTOU))
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
    failed, failing = os.pipe()
    program = os.fork()
    if program == 0:
        try:
            hold(gate)
        finally:
            os.write(failing, b"!")
            os._exit(127)
    os.close(failing)
    started = not os.read(failed, 1)
    os.close(failed)
    os.chdir("/")

    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    from zmxsession._system.supervisor import Supervisor

    Supervisor(socket, program).run(started, float(linger))
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
