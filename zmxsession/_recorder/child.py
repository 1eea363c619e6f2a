"""The program, as its parent sees it: kept running, hung up on, and reaped."""

import contextlib
import os
import signal

_HANG_UP_GRACE = 0.3  # zmx kills the launcher 0.5 s after its own SIGHUP


class Child:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        #: Negative for a signal; None while it runs.
        self.returncode: int | None = None
        self.hung_up = False
        signal.signal(signal.SIGHUP, lambda *_: self.hang_up())
        signal.signal(signal.SIGTERM, lambda *_: self.hang_up())
        signal.signal(signal.SIGALRM, lambda *_: self._signal(signal.SIGKILL))
        signal.signal(signal.SIGCHLD, lambda *_: None)  # which wakes the recorder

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
            elif os.WSTOPSIG(status) != signal.SIGSTOP or _stopped_itself(self.pid):
                self._signal(signal.SIGCONT)
        return True

    def _signal(self, number: int) -> None:
        with contextlib.suppress(OSError):
            if self.returncode is None:  # afterwards, its number may be another's
                os.killpg(self.pid, number)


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
