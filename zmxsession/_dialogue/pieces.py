"""What is typed to a shell: the line that sets it up, its script, and the pieces of a job.

All of it is printable ASCII between a few control keys, so that no editor or locale can change it.
docs/shells.md describes the format, which shells that are already set up go on expecting.
"""

import os
import re

from .._errors import InputRefused
from .._protocol.lifecycle import CODE

COMMAND_LIMIT = 1 << 20
#: How the set-up line begins, by which it is found on the screen.
SET_UP_START = r'""eval \x23'

_KNOCK, _ERASE = b"\x1e", b"\x15"  # Ctrl-^ and Ctrl-U
_ENDS = {  # of a piece
    "bash": (_KNOCK, _ERASE),
    "zsh": (_KNOCK, _ERASE),
    "oldbash": (_KNOCK, _ERASE),
    "fish": (b"\x1d", _ERASE + b"\n"),
    "sh": (_ERASE, b"\n"),
}
_HEADER = f"#{CODE}:".encode()
_SIZE = 1900  # of a piece's text, so that the sender never splits it
#: A command of this size fits one piece, whatever its bytes.
SHORT = _SIZE // 5
_CANONICAL_SIZE = 900  # macOS cuts a line at 1,023 bytes
_UNSAFE = re.compile(rb"[^ -\[\]-~]")
_TEXT = rb"[\t -~\x80-\xff]*"
_ESCAPED = [b"\\0%03o" % byte for byte in range(256)]
_SCRIPTS = {"bash": "bash.sh", "zsh": "zsh.sh", "fish": "fish.fish"}
_PAGERS = "PAGER GIT_PAGER"
# These take precedence over PAGER, so they matter only if they are set.
_OWN_PAGERS = "MANPAGER SYSTEMD_PAGER AWS_PAGER PSQL_PAGER GH_PAGER BAT_PAGER"

# "i" leaves vi's command mode, and Ctrl-U takes it back in any other.
_INSERT_MODE = "i\x15"
_REPRINT = "\x12"  # Ctrl-R
# zsh expands this on Tab, which adds a hook that keeps one line out of its history.
_ZSH_FORGET = (
    "${_zs_n::=0}${functions[_zs_once]::=((_zs_n++))}"
    "${zshaddhistory_functions[99]::=_zs_once}\t\x15"
)
# zsh parses all of an eval before it runs any, so a script cannot turn aliases off for itself.
_ZSH_PLAINLY = """() { 'emulate' '-L' 'zsh' '+o' 'aliases'; 'eval' "$1"; } $'%s'\n"""


def encode(text: bytes) -> bytes:
    """Text as `printf %b` reads it."""
    return _UNSAFE.sub(lambda found: _ESCAPED[found[0][0]], text)


def decode(text: bytes) -> bytes:
    return re.sub(rb"\\0([0-3][0-7][0-7])", lambda found: bytes([int(found[1], 8)]), text)


def check(command: bytes) -> None:
    if len(command) > COMMAND_LIMIT:
        raise InputRefused(f"a command is limited to {COMMAND_LIMIT} bytes: put it in a script")
    if b"\0" in command:
        raise InputRefused("a shell command cannot hold a NUL character")


def knock(kind: str, *, reprint: bool = False) -> bytes:
    """What makes a shell at its prompt listen for a job.

    A plain shell's knock erases the line. With `reprint`, a terminal in canonical mode first
    prints what is on it.
    """
    return (_REPRINT * reprint + _INSERT_MODE + "_zs\n").encode() if kind == "sh" else _KNOCK


def keys_erased(printed: bytes) -> bytes:
    """What a knock with `reprint` has erased, from the terminal's echo of it.

    That holds no key that could run something, whatever else has been printing.
    """
    found = re.search(rb"\^R\r\n(%s)i\x08" % _TEXT, printed)
    return found[1] if found else b""


def keys_read(printed: bytes, token: str, *, only_text: bool) -> bytes:
    """The keys that the set-up line with this `token` has read ahead of its script.

    With `only_text`, they end before the first control key, such as Enter.
    """
    reports = re.findall(rb"\x1b\]%d;key;%s;([0-9a-f]{2})\a" % (CODE, token.encode()), printed)
    keys = bytes.fromhex(b"".join(reports).decode())
    return re.findall(_TEXT, keys)[0] if only_text else keys


def read_only(printed: bytes) -> str | None:
    """The variable that has made a script give up, if one has."""
    found = re.search(rb"zmxsession: (PROMPT_COMMAND|PS\d) is read-only", printed)
    return found[1].decode() if found else None


def of_job(kind: str, id: str, command: bytes) -> list[bytes]:
    """Each piece does no harm if it lands on a prompt: it is a comment, or it erases itself."""
    # A shell starts nothing for blank lines and comments, and so would print no mark.
    is_empty = all(line.lstrip()[:1] in (b"", b"#") for line in command.split(b"\n"))
    text = encode(b"true" if is_empty else command)
    size = _CANONICAL_SIZE if kind == "sh" else _SIZE
    first, last = _ENDS.get(kind, _ENDS["sh"])
    return [
        b"%s%s%s %s %07d %s%s"
        % (first, _HEADER, id.encode(), b"+" if at + size < len(text) else b".", len(text),
           text[at : at + size], last)
        for at in range(0, len(text), size)
    ]  # fmt: skip


def set_up_line(job: str, length: int, token: str, *, maybe_zsh: bool) -> bytes:
    """A line for any shell, which says what kind it is, and then reads and runs its script.

    `job` is the one that the shell's last `$?` belongs to, if any, and `length` that of its output.
    `token` tells the line's report of a person's keys from what any other program prints.
    """
    tail = f"_{length}" if job else ""
    # fish reads \x23 as "#" and \n as a line feed, so only it runs the second half.
    describe = (
        rf"""{SET_UP_START}'="${{BASH_VERSION+ba}}${{ZSH_VERSION+z}}sh;"""
        rf"""{job};$?{tail}" #' \n'set x23 "fish;{job};$status"{tail}'"""
    )
    read = (
        rf'PATH=$PATH:/bin:/usr/bin; m="\33]{CODE};"; k=; '
        r't=$(stty -g); stty raw -echo min 0 time 50; printf "$m""1;H;$0\7" >&0; '
        # `p` is what precedes the script on its line. That and earlier lines are somebody's keys.
        f'while IFS= read -r l; e=$?; p=${{l%%#{CODE}:*}}; k=$k$p; [ "$e$l" = "0$p" ]; '
        r'do k=$k$(printf "\r"); done; stty $t; '
        rf'[ "$k" ] && printf "$m""key;{token};%s\7" $(printf %s "$k"|od -An -vtx1) >&0; '
        r'[ $e = 0 ] && printf %b "${l#"$p"}" || printf "$m""1;S;sh;;\7" >&0'
    )
    # Each word has quotes, which keep the user's aliases off it.
    # fish 3.4 rejects `$?` inside "$(...)", even in single quotes, so `read` goes in a variable.
    run = '""eval "$(""/bin/sh "-c" "$_zs_reader" "$x23")"'
    line = f""" {describe}; ""export _zs_reader='{read}'; {run}\n"""
    return (_INSERT_MODE + _ZSH_FORGET * maybe_zsh + line).encode()


def script(kind: str, shell: str, rows: int) -> bytes:
    """What the set-up line reads. `shell` names the shell in its marks. `rows` are erased."""
    path = os.path.join(os.path.dirname(__file__), "scripts", _SCRIPTS.get(kind, "sh.sh"))
    with open(path, encoding="ascii") as file:  # pathlib would add 2 ms to the command's start
        source = file.read()
    source = re.sub(r"(?m)^ *(#.*\n|\n)?", "", source)
    source = source.replace("@PAGERS@", _PAGERS).replace("@OWN_PAGERS@", _OWN_PAGERS)
    source = source.replace("@SET_PAGERS@", re.sub(r"\w+", r'${\g<0>+"\g<0>"}', _OWN_PAGERS))
    any_pager = re.sub(r" ?(\w+)", r"${\1+1}", f"{_PAGERS} {_OWN_PAGERS}")
    source = source.replace("@ANY_PAGER@", any_pager)
    source = source.replace("@ERASE@", rf"\033[{rows}A\r\033[J" if rows else "")
    source = source.replace("@SHELL@", shell)
    if kind == "zsh":
        source = _ZSH_PLAINLY % re.sub(r"['\\]", r"\\\g<0>", source)
    return _HEADER + encode(f"\n{source}#".encode()) + _ERASE + b"\n"
