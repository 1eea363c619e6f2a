"""The line that `run` types into a shell.

It is typed, not put in a file, so it also works through ssh and sudo and reaches no disk. It is
printable ASCII in short lines, so no editor, locale or line limit can change it.
"""

import re

from .._errors import InputRefused
from .._protocol.markers import CODE

COMMAND_LIMIT = 1 << 20
# The shell holds this file open for exactly as long as it runs the line, however that ends. It is
# closed around the command, so the shell keeps a copy that no child inherits.
WITNESS = "/bin/sh"

_LINE = 600
# Goes to the end, in vi's command mode and in emacs mode, and erases anything half typed. If the
# terminal changes mode under these keys, they spoil only the `:` that follows.
_CLEAR_LINE = "A\x05\x15"


def marker_pattern(nonce: str) -> re.Pattern[bytes]:
    """Matches a kind and a number: S and the shell's PID, then E or P and the exit code."""
    return re.compile(rf"\x1b\]{CODE};{nonce}([SEP])(\d+)\a".encode())


def probe(nonce: str) -> str:
    """Reports the exit code of a line that was cut short."""
    return _report(nonce + "P", "$?")


def _report(label: str, value: str) -> str:
    # Standard input is the terminal even after `exec >log`.
    return rf'printf "\033]{CODE};{label}%s\7" "{value}" >&0'


def _untraced(command: str) -> str:
    return f"{{ {command}; }} 2>/dev/null"


def wrap(command: bytes, nonce: str) -> str:
    if len(command) > COMMAND_LIMIT:
        raise InputRefused(f"a command is limited to {COMMAND_LIMIT} bytes: put it in a script")
    if b"\0" in command:
        raise InputRefused("a shell command cannot hold a NUL character")
    # A syntax error in a bare eval makes dash drop the rest of the line. `command` prevents
    # that, but zsh spells it `builtin`.
    evaluate = '_zs=${ZSH_VERSION:+builtin}; "${_zs:-command}" eval'
    start, end = _report(nonce + "S", "$$"), _untraced(_report(nonce + "E", "$?"))
    # A shell that traces has printed the eval itself by then, so it reports the start again.
    again = _untraced(f"case $- in *[xv]*) {start}; esac")
    body = f"{start}; {evaluate} '{again};' {_quote(b' ' + command)} 7<&-; {end}"
    return f"{_CLEAR_LINE} :; {{ {body}; }} 7<{WITNESS}\n"  # LF ends a line in every mode


def _quote(command: bytes) -> str:
    if re.fullmatch(rb"[ -&(-~]*", command):
        return _fold(command.decode())
    escaped = re.sub(rb"[^ -~]|[!%'\\]", lambda found: b"\\%03o" % found[0][0], command)
    return f'"$(printf {_fold(escaped.decode())})"'


def _fold(text: str) -> str:
    return "\\\n".join(f"'{text[at : at + _LINE]}'" for at in range(0, len(text), _LINE))
