"""Screens made straight from output, with no session."""

from hypothesis import strategies as st

from zmxsession._screen.emulator import Emulator
from zmxsession._screen.screen import take

_PIECES = [
    "abc", "hello world ", "中", "😀", "e\u0301", "─", "\r\n", "\t", "\x1b[H", "\x1b[3;4H",
    "\x1b[3C", "\x1b[A", "\x1b[K", "\x1b[1K", "\x1b[L", "\x1b[2P", "\x1b[0m", "\x1b[7m",
    "\x1b[1;31m", "\x1b[44m", "\x1b[?1049h", "\x1b]2;title\a", "\x1b[2;4r",
    "\x1b]8;;https://example.org\a", "\x1b]8;;\a",
]  # fmt: skip
OUTPUT = st.lists(st.sampled_from(_PIECES), max_size=30).map("".join).map(str.encode)


def emulator_after(output, size=(5, 10)):
    emulator = Emulator(size)
    emulator.feed(output.encode() if isinstance(output, str) else output)
    return emulator


def screen_after(output, size=(5, 10)):
    return take(emulator_after(output, size), exact=True)
