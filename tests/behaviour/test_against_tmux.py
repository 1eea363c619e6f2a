"""Seeded scenes give the screen that tmux shows, on the creating handle and on a new one.

The scenes leave out what terminals do differently: overwriting half of a wide character, editing
at the right edge, and a change of size in both directions at once, or anywhere but at a prompt
below ordinary lines.
"""

import json
import os
import random
import shutil
import subprocess
import tempfile

import pytest

from harness import eventually, programs

SIZE = (12, 40)
WORDS = ["a", "build", "src/main.c", "0x7f3a", "\x1b[1;31mfail\x1b[m", "x" * 23]
WIDE = ["你好", "通过了", "ｗ"]

#: Prints one step for each key, and then names the step in the title.
PLAYER = """
    import json
    tty.setraw(0)
    for number, step in enumerate(["", *json.load(open(sys.argv[1]))]):
        sys.stdout.buffer.write(f"{step}\\x1b]2;step {number}\\a".encode()); sys.stdout.flush()
        read(1)
"""


def lines(chance, count, words=WORDS + WIDE):
    return "".join(
        " ".join(chance.choices(words, k=chance.choice([0, 1, 3, 9]))) + "\r\n"
        for _ in range(count)
    )


def drawing(chance, rows, columns):
    """A cleared screen, and then what full-screen programs do."""
    parts = [chance.choice(["\x1b[H\x1b[2J", "\x1b[H\x1b[J", "\x1b[H\x1b[2J\x1b[3J", "\x1b[2J\x1b[H"])]  # fmt: skip
    parts.append(lines(chance, chance.randint(0, rows), WORDS))
    for _ in range(chance.randint(0, 12)):
        row, count = chance.randint(1, rows), chance.randint(1, 3)
        parts.append(f"\x1b[{row};{chance.randint(1, columns - 12)}H")
        edit = f"\x1b[{count}{chance.choice('ABCDPXST')}"
        erase = chance.choice(["\x1b[K", "\x1b[1K", "\x1b[2K", "\x1b[J", "\x1b[1J"])
        shift = f"\r\x1b[{count}{chance.choice('LM')}"
        top = chance.randint(1, rows - 2)
        bottom = chance.randint(top + 1, rows)
        region = f"\x1b[{top};{bottom}r\x1b[{bottom}H{lines(chance, 3 * count, WORDS)}\x1b[r"
        parts.append(chance.choice(["dialog", "\x1b[7mYes\x1b[m", edit, erase, shift, region, "\x1bM"]))  # fmt: skip
    return "".join(parts)


def scene(seed):
    """Steps of output, each with the size to change to after it, if any."""
    chance, (rows, columns) = random.Random(seed), SIZE
    bottom = "\x1b[999H\r\n"
    for _ in range(5):
        kind = chance.choice(["lines", "drawing", "alternate", "resize"])
        if kind == "lines":
            yield bottom + lines(chance, chance.choice([3, 40, 900])) + "$ ", None
        elif kind == "drawing":
            yield drawing(chance, rows, columns), None
        elif kind == "alternate":
            yield "\x1b[?1049h" + drawing(chance, rows, columns), None
            yield "\x1b[?1049l", None
        else:
            # tmux 3.3 can misplace the cursor when the width doubles.
            sizes = (chance.randint(6, 30), columns), (rows, chance.randint(30, 55))
            rows, columns = chance.choice(sizes)
            yield bottom + lines(chance, 100) + "$ ", (rows, columns)
            yield "typed", None


class Tmux:
    """A private server with one pane."""

    def __init__(self, folder):
        self._command = ["tmux", "-u", "-f", os.devnull, "-S", f"{folder}/socket"]

    def __call__(self, *words):
        return subprocess.check_output([*self._command, *map(str, words)], encoding="utf-8")

    def start(self, argv):
        self("new", "-d", "-y", SIZE[0], "-x", SIZE[1], *argv)

    def screen(self, title):
        """The rows, the cursor, and whether the alternate screen is on, once a title is set."""
        state = "#{cursor_y} #{cursor_x} #{alternate_on} #{pane_title}"

        def capture():
            first, *rows = self("display", "-p", state, ";", "capture-pane", "-p").split("\n")
            return first.endswith(f" {title}") and (map(int, first.split()[:3]), "\n".join(rows))

        (row, column, alternate), text = eventually(capture, 60)
        return text.rstrip("\n"), (row, column), bool(alternate)


@pytest.fixture
def tmux():
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short
        server = Tmux(folder)
        server("start", ";", "set", "-g", "exit-empty", "off", ";", "set", "-g", "status", "off")
        yield server
        server("kill-server")


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(20 if metafunc.config.getoption("--real-zmx") else 3))


def test_the_screen_is_what_tmux_shows(seed, zmx_session, tmux, connect, tmp_path):
    steps = list(scene(seed))
    (tmp_path / "steps").write_text(json.dumps([output for output, _ in steps]))
    player = programs.python(PLAYER, tmp_path / "steps")
    session = zmx_session(player, size=SIZE)
    tmux.start(player)
    for number, (_, size) in enumerate([("", None), *steps]):
        title = f"step {number}"
        eventually(lambda title=title: session.screen().title == title, 60)
        expected = tmux.screen(title)
        if size:
            session.resize(*size)
            tmux("resize-window", "-y", size[0], "-x", size[1])
            expected = tmux.screen(title)
        for handle in session, connect(session.name):
            screen = handle.screen()
            assert (screen.text, screen.cursor, screen.alternate) == expected, title
            assert screen.exact
        if number < len(steps):
            session.send("n")
            tmux("send-keys", "n")
