"""Each way to drive a terminal, behind the same few methods, in its fastest fair form.

A peer starts `sh -c script` at 24×120. `until` takes the source of a regular expression.
"""

import asyncio
import itertools
import os
import re
import socket
import struct
import subprocess
import time

import libtmux
import pexpect
import tui_test

import zmxsession

_numbers = itertools.count()
_OVERLAP = 200


def unique():
    return f"n{next(_numbers)}x"


def scan(read, source):
    """Search a stream of bytes, looking back only a little."""
    pattern, tail = re.compile(source.encode()), b""
    while not pattern.search(data := tail + read()):
        tail = data[-_OVERLAP:]


def pattern_of(source):
    """A plain word is searched for as one, by each peer that can."""
    return source if source.isalnum() else re.compile(source)


class Ours:
    builtin = False
    package = zmxsession

    def __init__(self, script):
        zmx = self.package.Zmx(builtin=self.builtin)
        self.session = self.package.Session.create(unique(), ["sh", "-c", script], zmx=zmx)
        self.send, self.sendline = self.session.send, self.session.sendline
        self.screen = self.session.screen

    def until(self, source):
        self.session.expect(pattern_of(source), timeout=300)

    def close(self):
        with self.session:
            self.session.kill()


class OnScreen(Ours):
    def until(self, source):
        self.session.wait_for(pattern_of(source), timeout=300)


class Builtin(Ours):
    builtin = True


class Released(Ours):
    """Version 0.1.0, which had no recorder. `run.py` sets its package."""


class ReleasedOnScreen(Released, OnScreen):
    pass


class Pexpect:
    spawn = pexpect.spawn
    window = None

    def __init__(self, script):
        self.child = self.spawn("sh", ["-c", script], dimensions=(24, 120), timeout=300)
        self.sendline, self.close = self.child.sendline, self.child.close

    def send(self, data):
        while data:
            data = data[self.child.send(data) :]

    def until(self, source):
        if source.isalnum():
            self.child.expect_exact(source)
        else:
            self.child.expect(source, searchwindowsize=self.window)


class TunedPexpect(Pexpect):
    window = 70_000

    def __init__(self, script):
        super().__init__(script)
        self.child.delaybeforesend = self.child.delayafterread = None
        self.child.maxread = 65_536


class Spawn(TunedPexpect):
    spawn = zmxsession.spawn


class TuiTest:
    """Its library, whose session ends with the process. It can match only on the screen."""

    def __init__(self, script):
        self._runner, self._terminal = asyncio.Runner(), tui_test.TuiTest.ephemeral()
        self._run = self._runner.get_loop().run_until_complete
        self._run(self._terminal.run("sh", "-c", script, rows=24, cols=120))

    def send(self, data):
        self._run(self._terminal.write(data.decode()))

    def sendline(self, text):
        self._run(self._terminal.submit(text))

    def screen(self):
        return self._run(self._terminal.text())

    def until(self, source):
        found = self._terminal.get_by_text(source, regex=not source.isalnum())
        self._run(found.first().wait(timeout=300_000))

    def close(self):
        with self._runner:
            self._run(self._terminal.close())


class Libtmux:
    """Uses a server that is already running, and one tmux command for each step."""

    server = None

    @classmethod
    def serve(cls, folder):
        os.mkdir(f"{folder}/tmux")  # beside the sessions, its socket would pass for a stuck one
        cls.server = libtmux.Server(socket_path=f"{folder}/tmux/socket", config_file=os.devnull)
        cls.server.cmd("new-session", "-d", "cat", ";", "set", "-g", "history-limit", "10000")

    def __init__(self, script):
        self.name = unique()
        made = self.server.cmd(
            "new-session",
            "-dP",
            "-F#{pane_id}",
            "-x120",
            "-y24",
            "-s",
            self.name,
            "sh",
            "-c",
            script,
        )
        self.pane = libtmux.Pane(server=self.server, pane_id=made.stdout[0])

    def sendline(self, text):
        self.pane.cmd("send-keys", text, "Enter")

    def send(self, data):
        tmux, target = ["tmux", "-S", self.server.socket_path], self.pane.pane_id
        paste = ["load-buffer", "-", ";", "paste-buffer", "-d", "-t", target]
        subprocess.run([*tmux, *paste], input=data, check=True)

    def screen(self):
        return "\n".join(self.pane.capture_pane())

    def until(self, source):
        while not re.search(source, self.screen()):
            pass

    def close(self):
        self.server.cmd("kill-session", "-t", self.name)


class ControlMode(Libtmux):
    """Matches tmux's escaped output as it comes, without decoding it."""

    def __init__(self, script):
        super().__init__(script)
        while "ready" not in super().screen():
            pass
        command = ["tmux", "-S", self.server.socket_path, "-C", "attach", "-t", self.name]
        self.client = subprocess.Popen(
            command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        scan(self._read, "%session-changed")
        self._prefix = f"\n%output {self.pane.pane_id} ".encode()

    def _read(self):
        return self.client.stdout.read(1 << 16)

    def sendline(self, text):
        self.client.stdin.write(f"send-keys -t {self.pane.pane_id} {text} Enter\n".encode())

    def until(self, source):
        pattern, tail = re.compile(source.encode()), b""
        while not pattern.search(data := (tail + self._read()).replace(self._prefix, b"")):
            tail = data[-_OVERLAP:]

    def screen(self):
        self.client.stdin.write(f"capture-pane -p -t {self.pane.pane_id}\n".encode())
        scan(self._read, "\n%end ")

    def close(self):
        super().close()
        self.client.communicate()


class Commands:
    """`zmx send` and `zmx history`."""

    def __init__(self, script):
        self.name = unique()
        self._zmx("attach", "sh", "-c", script)

    def _zmx(self, verb, *words, data=b""):
        return subprocess.run(
            ["zmx", verb, self.name, *words], input=data, capture_output=True
        ).stdout

    def send(self, data):
        for at in range(0, len(data), 1024):
            self._zmx("send", data=data[at : at + 1024])

    def sendline(self, text):
        self._zmx("send", text + "\r")

    def screen(self):
        return self._zmx("history").decode()

    def until(self, source):
        while not re.search(source, self.screen()):
            pass

    def close(self):
        self._zmx("kill")


class Bare(Ours):
    """The limit: one blocking socket in zmx 0.7's dialect, with each send acknowledged."""

    def __init__(self, script):
        super().__init__(script)  # the same daemon, with its log muted as ours is
        del self.send, self.sendline, self.screen
        self.session.wait_for("ready")
        self.session.close()
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(f"{os.environ['ZMX_DIR']}/{self.session.name}")
        self._data, self._output, self._replies = b"", [], 0

    def _pump(self):
        data, at = self._data + self.socket.recv(1 << 16), 0
        while len(data) - at >= 8:
            tag, length = struct.unpack_from("<BI", data, at)
            if at + 8 + length > len(data):
                break
            if tag == 1:
                self._output.append(data[at + 8 : at + 8 + length])
            self._replies -= tag != 1
            at += 8 + length
        self._data = data[at:]

    def _request(self, frames):
        self.socket.sendall(frames)
        self._replies += 1
        while self._replies:
            self._pump()

    def _read(self):
        if not self._output:
            self._pump()
        output, self._output = self._output, []
        return b"".join(output)

    def sendline(self, text):
        self._request(struct.pack("<BI3x", 18, len(text) + 1) + text.encode() + b"\r\6" + bytes(7))

    def screen(self):
        self._request(struct.pack("<BI3xB", 8, 1, 0))

    def until(self, source):
        scan(self._read, source)

    def close(self):
        self.socket.close()
        super().close()


def timed(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began
