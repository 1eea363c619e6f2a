"""What to start: the arguments of `Session.create`, checked and put in the launcher's terms."""

import os
from collections.abc import Callable, Mapping, Sequence

import attrs

from .._errors import InvalidArgument, LaunchFailed
from .._protocol import labels as label_rules
from .._values import Size

Argument = str | bytes | os.PathLike[str]

STRIPPED = ("ZMX_SESSION", "ZMX_SESSION_PREFIX")  # they would redirect a nested `zmx attach`
_LONGEST_SIDE = 2000  # rows or columns
# These describe the caller's own terminal or multiplexer, and would be lies in a session.
_TERMINAL_NAMES = frozenset({
    "COLUMNS", "LINES", "TERM", "TERMCAP", "COLORTERM", "COLORFGBG", "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION", "TERM_SESSION_ID", "TERM_FEATURES", "TERMINAL_EMULATOR", "LC_TERMINAL",
    "LC_TERMINAL_VERSION", "TMUX", "TMUX_PANE", "STY", "WINDOW", "WINDOWID", "ZELLIJ", "TTY",
    "SSH_TTY", "GPG_TTY", "VTE_VERSION", "WT_SESSION", "WT_PROFILE_ID", "TILIX_ID", "INSIDE_EMACS",
    "NVIM", "VIM_TERMINAL", "VSCODE_INJECTION", "VSCODE_SHELL_INTEGRATION",
})  # fmt: skip
_TERMINAL_PREFIXES = (
    "ALACRITTY_", "GHOSTTY_", "GNOME_TERMINAL_", "ITERM_", "KITTY_", "KONSOLE_", "TERMINATOR_",
    "WARP_", "WEZTERM_", "XTERM_", "ZELLIJ_",
)  # fmt: skip
# What zmx or Python may need in order to start, even if the program is not to have it.
_DAEMON_NAMES = frozenset({"PATH", "HOME", "TMPDIR", "LANG", "PYGHOSTTY_LIB"})
_DAEMON_PREFIXES = ("ZMX", "LC_", "LD_LIBRARY_PATH", "DYLD_")


@attrs.frozen(kw_only=True)
class Startup:
    """Rarely needed choices about how a program starts and ends, for `Session.create`.

    Args:
        echo: Whether the terminal echoes input at the start.
        preexec_fn: A function to run in the process that starts the daemon. The program inherits
            what it sets: the directory, umask, limits, priority and ignored signals.
        pid_label: A label that is set to the program's PID before the program starts.
        tag: A word to show in the command line of the program's process until the program starts.
            Other users can see it.
        linger: How many seconds the daemon stays after the program has ended.
    """

    echo: bool = True
    preexec_fn: Callable[[], object] | None = None
    pid_label: str | None = None
    tag: str = ""
    linger: float = 0.0


def check_size(size: Size) -> Size:
    if len(size) != 2 or not all(isinstance(n, int) and 1 <= n <= _LONGEST_SIDE for n in size):
        raise InvalidArgument(f"a size is (rows, columns), each from 1 to {_LONGEST_SIDE}")
    return size[0], size[1]


def environment(
    env: Mapping[str, str] | None,
    extra_env: Mapping[str, str | None] | None,
    socket_dir: str | None,
) -> dict[str, str]:
    """The program's variables. A `socket_dir` is passed on, so that a zmx inside uses it too."""
    base = _inherited() if env is None else dict(env)
    if socket_dir and "ZMX_DIR" not in (env or {}):
        base["ZMX_DIR"] = socket_dir
    merged = {**base, **(extra_env or {})}
    return {name: value for name, value in merged.items() if value is not None}


def _inherited() -> dict[str, str]:
    """The caller's variables, without those that describe the caller's own terminal."""
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _TERMINAL_NAMES and not name.startswith(_TERMINAL_PREFIXES)
    }


def for_daemon(caller: Mapping[str, str], program: Mapping[str, str]) -> dict[str, str]:
    """The caller's variables that the daemon gets: a secret kept from the program stays out."""
    return {
        name: value
        for name, value in caller.items()
        if program.get(name) == value or name in _DAEMON_NAMES or name.startswith(_DAEMON_PREFIXES)
    }


class Program:
    def __init__(
        self,
        argv: Sequence[Argument],
        cwd: Argument | None,
        env: Mapping[str, str],
        size: Size,
        owner: str | None,
        labels: Mapping[str, str],
        startup: Startup,
        keep: int,
    ) -> None:
        if isinstance(argv, str | bytes) or not argv or not argv[0]:
            raise InvalidArgument('argv is a list that names a program, such as ["sh", "-c", line]')
        self.argv = [_encode(argument, "an argument") for argument in argv]
        self.cwd = None if cwd is None else _absolute(_encode(cwd, "the directory"))
        self.env = {b"TERM": b"xterm-256color"}
        for key, value in env.items():
            if not key or b"=" in _encode(key, "a variable's name"):
                raise InvalidArgument("a variable's name cannot be empty or hold '='")
            if key not in STRIPPED:
                self.env[os.fsencode(key)] = _encode(value, f"the variable {key}")
        if self.cwd and b"PWD" in self.env:
            self.env[b"PWD"] = self.cwd
        name, search = self.argv[0], self.env.get(b"PATH", os.defpath.encode())
        folders = [b""] if b"/" in name else search.split(b":")
        #: What to try to execute, in order.
        self.files = [os.path.join(folder, name) for folder in folders]
        self.size = check_size(size)
        label_rules.check({**labels, startup.pid_label: "1"} if startup.pid_label else labels)
        label_rules.check_owner(owner)
        self.labels = {key: value for key, value in labels.items() if value}
        if owner:
            self.labels[label_rules.OWNER] = owner
        if not isinstance(startup.linger, int | float) or not 0 <= startup.linger < 1e6:
            raise InvalidArgument("linger is a number of seconds")
        _encode(startup.tag, "the tag")
        self.startup = startup
        if not isinstance(keep, int) or keep < 0:
            raise InvalidArgument("keep is a number of bytes, or 0 to keep no output")
        self.keep = keep


def _encode(value: Argument, what: str) -> bytes:
    try:
        if b"\0" not in (encoded := os.fsencode(value)):
            return encoded
    except (TypeError, UnicodeError):
        pass
    raise InvalidArgument(f"{what} must be text without a NUL character")


def _absolute(path: bytes) -> bytes:
    """Behind a symbolic link, `..` leads out of the link's target, as it does for the kernel."""
    try:
        return os.path.realpath(path) if b".." in path.split(b"/") else os.path.abspath(path)
    except FileNotFoundError:
        raise LaunchFailed("the current directory was removed: give an absolute `cwd`") from None
