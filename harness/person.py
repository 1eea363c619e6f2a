"""The person at the keyboard: pexpect drives a real attach command in a real terminal."""

import os
import sys

import pexpect

from . import eventually

OWN_COMMAND = [sys.executable, "-m", "zmxsession"]


class Person:
    def __init__(self, command, socket_dir, name, size):
        env = os.environ | {"ZMX_DIR": socket_dir, "TERM": "xterm-256color"}
        self.terminal = pexpect.spawn(
            command[0],
            [*command[1:], "attach", name],
            env=env,
            dimensions=size,
            encoding="utf-8",
            timeout=30,
        )
        self.terminal.delaybeforesend = None
        self.terminal.ptyproc.delayafterclose = 0.01

    def sees(self, text):
        self.terminal.expect_exact(text)

    def types(self, text):
        self.terminal.send(text)

    def resizes(self, rows, columns):
        self.terminal.setwinsize(rows, columns)

    def leads(self, session, timeout=30):
        """Whether a resize reaches the program, though the person has typed nothing first.

        The program must be `programs.SIZES`.
        """
        rows, columns = self.terminal.getwinsize()
        self.resizes(rows + 1, columns + 1)
        try:
            session.expect(f"size {rows + 1}x{columns + 1}\n", timeout=timeout)
        except TimeoutError:
            return False
        return True

    def leaves(self):
        self.types("\x1c")
        self.terminal.expect(pexpect.EOF)
        self.terminal.wait()

    def close(self):
        if self.terminal.isalive():
            self.terminal.kill(9)
            eventually(lambda: not self.terminal.isalive())
        self.terminal.close()
