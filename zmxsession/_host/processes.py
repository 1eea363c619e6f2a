"""The processes of a session's terminal."""

import contextlib
import os
import signal
import sys

from .._deadline import Deadline
from .._errors import WaitTimeout, ZmxUnavailable
from .._log import logger

_log = logger(__name__)
_GRACE = 0.25  # seconds between SIGHUP and SIGKILL
_HIDDEN = (FileNotFoundError, ProcessLookupError, PermissionError)  # other errors are temporary

if sys.platform == "linux":
    # /proc is read directly: psutil is slow to import, and caches its list of terminals.

    def _read(pid: int, name: str) -> bytes:
        with open(f"/proc/{pid}/{name}", "rb", 0) as file:
            return file.read()

    def _stat(pid: int) -> list[bytes]:
        """The fields that follow the process's name, which may itself hold blanks and brackets."""
        return _read(pid, "stat").rpartition(b")")[2].split()

    def _describe(pid: int) -> tuple[int, str | None, int]:
        """A process's parent, its terminal, and that terminal's foreground group."""
        parent, _group, _session, device, foreground = map(int, _stat(pid)[1:6])
        return parent, f"/dev/pts/{os.minor(device)}" if device else None, foreground

    def _state(pid: int) -> str:
        return _stat(pid)[0].decode()

    def _birth(pid: int) -> str:
        return _stat(pid)[19].decode()  # its start time, in ticks since the boot

    def _realm() -> str:
        """Names the boot and the PID namespace, outside which a PID means another process."""
        with open("/proc/sys/kernel/random/boot_id", "rb", 0) as file:
            return f"{file.read().decode().strip()}-{os.stat('/proc/self/ns/pid').st_ino}"

    def _command_line(pid: int) -> str:
        return os.fsdecode(_read(pid, "cmdline"))

    def is_running(group: int, pid: int | None = None) -> bool:
        """Whether the group's leader, or a descendant in the group, is on the processor."""
        pid = pid or group
        try:
            state, _, own_group = _stat(pid)[:3]
            if int(own_group) != group:
                return False
            children = () if state in b"RD" else _read(pid, f"task/{pid}/children").split()
        except _HIDDEN:
            return False
        return state in b"RD" or any(is_running(group, int(child)) for child in children)

    def has_launcher(socket: str) -> bool:
        """Linux refuses a connection only when the daemon is dead, so this need not be asked."""
        return False

    def stopped_itself(group: int) -> bool:
        """Whether the group stopped inside its own kill(…, SIGSTOP), as nano does on Ctrl-Z."""
        for entry in os.listdir("/proc") if os.path.isdir("/proc") else ():
            with contextlib.suppress(OSError, ValueError):
                if os.getpgid(pid := int(entry)) == group:
                    call = _read(pid, "syscall").split()  # its number, and then its arguments
                    first, second, third = (int(word, 16) % 2**32 for word in call[1:4])
                    to_self = first in (0, pid, group, -group % 2**32) and second == signal.SIGSTOP
                    if to_self or (first, second, third) == (pid, pid, signal.SIGSTOP):  # tgkill
                        return True
        return False

else:
    _PS = "/bin/ps"

    def _ps(columns: str, *which: str) -> str:
        import subprocess

        options = [f"-o{column}=" for column in columns.split()]
        try:
            done = subprocess.run(
                [_PS, "-ww", *which, *options], capture_output=True, env={"TZ": "UTC"}
            )
        except OSError as error:
            cause = error.strerror
        else:
            if done.stdout.strip():
                return os.fsdecode(done.stdout)
            if done.returncode == 1 and not done.stderr:
                raise ProcessLookupError
            cause = os.fsdecode(done.stderr).strip() or f"status {done.returncode}"
        raise ZmxUnavailable(f"{_PS} cannot be run ({cause}), so no process can be inspected")

    def _state(pid: int) -> str:
        return _ps("state", "-p", str(pid)).strip()[0]

    def _birth(pid: int) -> str:
        return "-".join(_ps("lstart", "-p", str(pid)).split())

    def _realm() -> str:
        return sys.platform  # which has no PID namespaces

    def _describe(pid: int) -> tuple[int, str | None, int]:
        parent, device, foreground = _ps("ppid tty tpgid", "-p", str(pid)).split()
        return int(parent), None if "?" in device else f"/dev/{device}", int(foreground)

    def _command_line(pid: int) -> str:
        return _ps("command", "-p", str(pid))

    def is_running(group: int, pid: int | None = None) -> bool:
        rows = map(str.split, _ps("pgid state", "-A").splitlines())
        return any(row[0] == str(group) and row[-1][0] in "RU" for row in rows)

    def has_launcher(socket: str) -> bool:
        """Whether a daemon is still the parent of a launcher for this socket."""
        rows = (row.split(None, 1) for row in _ps("ppid command", "-A").splitlines())
        return any(
            row[0] != "1" and "launcher.main(" in row[-1] and f" {socket} " in row[-1]
            for row in rows
        )

    def stopped_itself(group: int) -> bool:
        """Only Linux shows this."""
        return False


def command_line(pid: int) -> str:
    try:
        return _command_line(pid)
    except _HIDDEN:
        return ""


def is_stopped(pid: int) -> bool:
    try:
        return _state(pid) in "Tt"
    except _HIDDEN:
        return False


def arguments(pid: int) -> list[str]:
    """A process's command line in words. On macOS, an argument with blanks counts as several."""
    line = command_line(pid)
    return list(filter(None, line.split("\0"))) if sys.platform == "linux" else line.split()


def in_session(pid: int, root: int) -> bool:
    try:
        return os.getsid(pid) == root
    except (OSError, OverflowError):
        return False


def fingerprint(pid: int) -> str:
    """What tells this process from any other that has, had or will have its PID; "" if none has."""
    try:
        return f"{_realm()}/{_birth(pid)}"
    except _HIDDEN:
        return ""


def prove(root: int, daemon: int) -> str:
    """The root's fingerprint if it is the daemon's child; otherwise "".

    A daemon in a container, or behind a forwarded socket, reports a PID that is a bystander's here.
    """
    proof = fingerprint(root)
    try:
        return proof if daemon and _describe(root)[0] == daemon else ""
    except _HIDDEN:
        return ""


def still_is(root: int, proof: str) -> bool:
    """Whether `root` is still the process that `prove` gave this proof for."""
    return bool(proof) and fingerprint(root) == proof


def send_signal(root: int, proof: str, pid: int, number: int) -> bool:
    """Signal a process if it is proved to be the session's. Returns whether it is."""
    if not still_is(root, proof) or not in_session(pid, root):
        return False
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)
    return True


def left_members(root: int, proof: str, ended: float) -> bool:
    """Whether the terminal's session, last known alive at `ended`, is proved to have processes.

    Its number cannot be reused while it has any. So one that is older than the end vouches for all.
    """
    if not proof.startswith(_realm() + "/") or fingerprint(root) not in (proof, ""):
        return False
    return any(started <= ended + 1 for started in members(root).values())


def terminal(root: int) -> str | None:
    try:
        return _describe(root)[1]
    except _HIDDEN:
        return None


def foreground(root: int) -> int | None:
    try:
        return _describe(root)[2]
    except _HIDDEN:
        return None


def members(root: int) -> dict[int, float]:
    """The running processes of the terminal's session, with their start times."""
    import psutil

    found = {}
    for pid in psutil.pids():
        if pid not in (0, os.getpid()) and in_session(pid, root):
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                if process.status() != psutil.STATUS_ZOMBIE:
                    found[pid] = process.create_time()
    return found


def variable(pid: int, name: str) -> str | None:
    """The value that a process's environment had when its program began, if that can be read."""
    import psutil

    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).environ().get(name) if pid else None
    return None


def end(root: int, deadline: Deadline, spare: int | None = None) -> None:
    """Hang up on the session's processes, then kill those that stay or appear meanwhile."""
    grace = Deadline(_GRACE)
    warned: set[int] = set()
    for _ in deadline.at_least(2 * _GRACE).polls(0.02):
        running = members(root).keys() - {spare}
        if not running:
            return
        for pid in running:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if grace.expired:
                    _log.debug("process %d is still there after the grace, and is killed", pid)
                    os.kill(pid, signal.SIGKILL)
                elif pid not in warned:
                    os.kill(pid, signal.SIGHUP)
                    os.kill(pid, signal.SIGCONT)
        warned |= running
    raise WaitTimeout(
        f"processes {sorted(running)} survived SIGKILL for {deadline}: "
        "they may belong to another user, who must end them"
    )
