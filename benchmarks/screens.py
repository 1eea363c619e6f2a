"""Styles, cells and pictures, beside tui-test. Each step first changes the screen."""

import asyncio
import contextlib
import functools
import itertools
import sys
from pathlib import Path

from peers import timed, unique
from tui_test import TextStyle, TuiTest
from workloads import mean

from zmxsession import Session

ROWS, COLUMNS = 24, 120
# Fills the screen with coloured text, then shows each line that it reads in inverse video.
PROGRAM = [sys.executable, "-uISc", r"""
import os, sys
os.system("stty -echo")
for row in range(22):
    print(f"\033[3{row % 7 + 1}mrow {row}\033[0m", "the quick brown fox jumps over a dog " * 3)
print("ready", end="")
for line in sys.stdin:
    sys.stdout.write(f"\r\033[K\033[7m{line.strip()}\033[0m")
"""]  # fmt: skip


class Ours:
    def __init__(self):
        self.session = Session.create(unique(), PROGRAM, size=(ROWS, COLUMNS))
        self.session.wait_for("ready")

    def show(self, word, styled=False):
        self.session.sendline(word)
        self.session.wait_for(word, **({"inverse": True} if styled else {}))

    def cells(self):
        screen = self.session.screen()
        return [screen.cell(*at) for at in itertools.product(range(ROWS), range(COLUMNS))]

    def svg(self):
        Path("picture.svg").write_text(self.session.screen().svg())

    def png(self):
        Path("picture.png").write_bytes(self.session.screen().png())

    def close(self):
        with self.session:
            self.session.kill()


class Theirs:
    def __init__(self):
        self.runner, self.terminal = asyncio.Runner(), TuiTest.ephemeral()
        self.run = self.runner.get_loop().run_until_complete
        self.run(self.terminal.run(*PROGRAM, rows=ROWS, cols=COLUMNS))
        self.run(self.terminal.get_by_text("ready").wait())

    def show(self, word, styled=False):
        found = self.terminal.get_by_text(word)
        self.run(self.terminal.submit(word))
        self.run((found.get_by_style(TextStyle(inverse=True)) if styled else found).wait())

    def cells(self):
        return self.run(self.terminal.cells(0, 0, COLUMNS, ROWS))

    def svg(self):
        self.run(self.terminal.screenshot("picture.svg"))

    def png(self):
        self.run(self.terminal.screenshot("picture.png"))

    def close(self):
        with self.runner:
            self.run(self.terminal.close())


def screens():
    def contender(kind, step):
        with contextlib.closing(kind()) as peer:
            return mean(lambda: step(peer))

    def reading(method):
        def step(peer):
            peer.show(unique())
            return timed(getattr(peer, method))

        return step

    for title, step in {
        "Send a word and see it in inverse video": lambda peer: timed(peer.show, unique(), True),
        "Read all cells of a new screen": reading("cells"),
        "Save a new screen as SVG": reading("svg"),
        "Save a new screen as PNG": reading("png"),
    }.items():
        kinds = {"zmxsession": Ours, "tui-test": Theirs}
        yield title, {name: functools.partial(contender, kinds[name], step) for name in kinds}


ALL = (screens,)
