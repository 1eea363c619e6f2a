"""The program, as its parent sees it: kept running, hung up on, and reaped."""

import contextlib
import os
import signal

from .._host import processes

_HANG_UP_GRACE = 0.3  # zmx kills the launcher 0.5 s after its own SIGHUP
# The kernel hangs the program up when this process ends. So it outlives `killall python`, with
# which somebody means to stop their own scripts. zmx ends a session with SIGHUP.
_STRAY_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)


class Child:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        #: Negative for a signal; None while it runs.
        self.returncode: int | None = None
        self.hung_up = False
        signal.signal(signal.SIGHUP, lambda *_: self.hang_up())
        signal.signal(signal.SIGALRM, lambda *_: self._signal(signal.SIGKILL))
        signal.signal(signal.SIGCHLD, lambda *_: None)  # which wakes the recorder
        for number in _STRAY_SIGNALS:
            signal.signal(number, signal.SIG_IGN)

    def hang_up(self) -> None:
        if not self.hung_up:
            self.hung_up = True
            self._signal(signal.SIGHUP)
            self._signal(signal.SIGCONT)
            signal.setitimer(signal.ITIMER_REAL, _HANG_UP_GRACE)

    def has_ended(self, *, wait: bool = False) -> bool:
        while self.returncode is None:
            pid, status = os.waitpid(self.pid, os.WUNTRACED | (0 if wait else os.WNOHANG))
            if not pid:
                return False
            if not os.WIFSTOPPED(status):
                self.returncode = os.waitstatus_to_exitcode(status)
            # No shell is here to say `fg` after Ctrl-Z. Whoever sent a SIGSTOP from outside can.
            elif os.WSTOPSIG(status) != signal.SIGSTOP or processes.stopped_itself(self.pid):
                self._signal(signal.SIGCONT)
        return True

    def _signal(self, number: int) -> None:
        with contextlib.suppress(OSError):
            if self.returncode is None:  # afterwards, its number may be another's
                os.killpg(self.pid, number)
