"""Sessions on another host, through an sshd on loopback with 20 ms added to each round trip."""

import contextlib
import functools
import getpass
import os
import shlex
import subprocess
import threading
import time

from peers import timed, unique
from pexpect import pxssh
from workloads import mean, text_file

import zmxsession
from harness import sshd

DELAY = 0.02
SHELL = ["bash", "--norc", "--noprofile"]


class Ours:
    def __init__(self, server):
        self.shell = zmxsession.Session.create(
            unique(), SHELL, zmx=zmxsession.Zmx(**server.options)
        )
        self.run, self.screen = self.shell.run, self.shell.screen

    def until(self, command, word):
        self.shell.sendline(command)
        self.shell.expect(word, timeout=300)

    def close(self):
        with self.shell:
            self.shell.kill()


class Pxssh:
    """Without its pause before each send. The command prints its own code, to save a round trip."""

    def __init__(self, server):
        self.shell = pxssh.pxssh(maxread=1 << 16, searchwindowsize=1 << 17, timeout=300)
        self.shell.delaybeforesend = self.shell.delayafterread = None
        self.shell.login(
            server.host, getpass.getuser(), cmd=shlex.join(server.ssh), sync_original_prompt=False
        )

    def run(self, command):
        self.shell.sendline(f"{command}; echo $?")
        assert self.shell.prompt()

    def until(self, command, word):
        self.shell.sendline(command)
        self.shell.expect_exact(word)

    def close(self):
        self.shell.close()


class SshTmux:
    """One `ssh HOST tmux ...` for each call, over a shared connection."""

    def __init__(self, server):
        self.ssh = [*server.ssh, "-S", os.path.abspath("shared"), server.host]
        self.tmux = ["tmux", "-f", os.devnull, "-S", os.path.abspath("far-tmux")]
        subprocess.run([*self.ssh, "-MNf"], check=True)
        self.call("new-session", "-d", "-x", "120", "-y", "24", *SHELL)

    def call(self, *words):
        return subprocess.check_output([*self.ssh, shlex.join([*self.tmux, *words])], text=True)

    def run(self, command):
        line = f"{command}; echo $?; tmux wait-for -S done"
        self.call("send-keys", line, "Enter", ";", "wait-for", "done", ";", "capture-pane", "-p")

    def screen(self):
        return self.call("capture-pane", "-p")

    def until(self, command, word):
        self.call("send-keys", command, "Enter")
        while word not in self.screen():
            pass

    def close(self):
        self.call("kill-server")
        subprocess.run([*self.ssh, "-qO", "exit"], check=True)


class BareSsh:
    """One byte there and back through `ssh HOST cat`: a network round trip, and no more."""

    def __init__(self, server):
        command, pipe = [*server.ssh, server.host, "cat"], subprocess.PIPE
        self.cat = subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0)

    def run(self, _=None):
        self.cat.stdin.write(b"x")
        self.cat.stdout.read(1)

    screen = run

    def close(self):
        self.cat.communicate()


def other_host():
    if not sshd.AVAILABLE:
        return print("\nother_host needs OpenSSH's client and server")
    kinds = {"zmxsession": Ours, "pxssh, tuned": Pxssh, "ssh HOST tmux": SshTmux}
    kinds["one bare round trip"] = BareSsh
    flood, moved = os.path.abspath(text_file(20, False)), {}

    def through_the_flood(name, peer):
        word, before = unique(), server.moved
        seconds = timed(lambda: peer.until(f"cat {flood}; echo END''{word}", f"END{word}"))
        moved[name] = server.moved - before
        return seconds

    with contextlib.ExitStack() as stack:
        server = stack.enter_context(
            sshd.Sshd(os.path.abspath("host"), sshd.this_environment(), delay=DELAY)
        )
        peers = {
            name: stack.enter_context(contextlib.closing(kind(server)))
            for name, kind in kinds.items()
        }

        def able_to(method, measure):
            able = {name: peer for name, peer in peers.items() if hasattr(peer, method)}
            return {name: functools.partial(measure, name, peer) for name, peer in able.items()}

        yield (
            "Run a command on a host 20 ms away",
            able_to("run", lambda _, peer: mean(lambda: timed(lambda: peer.run("echo hi")))),
        )
        yield "Read its screen", able_to("screen", lambda _, peer: mean(lambda: timed(peer.screen)))
        yield "Match after 20 MB of output there", able_to("until", through_the_flood)
        for name, count in moved.items():
            print(f"  {name:30}{count / 1000:11.1f} kB moved")


def many_sessions():
    """The time from a send to the end of a wait, with 499 other sessions in that wait."""
    with contextlib.ExitStack() as stack:
        sessions = [zmxsession.Session.create(unique(), ["cat"]) for _ in range(500)]
        for session in sessions:
            stack.enter_context(session)
            stack.callback(session.kill)
        things, target = [(session, "x") for session in sessions], sessions[250]

        def wake(wait):
            sent = []
            sender = threading.Timer(
                0.2, lambda: (sent.append(time.perf_counter()), target.send("x"))
            )
            sender.start()
            wait()
            seconds = time.perf_counter() - sent[0]
            sender.join()
            return seconds

        def any_of():
            seconds = wake(lambda: zmxsession.wait_any(things))
            target.expect("x")
            return seconds

        yield (
            "From a send to the end of a wait",
            {"wait_any on 500": any_of, "expect on one": lambda: wake(lambda: target.expect("x"))},
        )

        def cost(seconds):
            before = time.process_time()
            with contextlib.suppress(zmxsession.WaitTimeout):
                zmxsession.wait_any(things, seconds)
            return (time.process_time() - before) * 1000

        print(
            f"  CPU of a quiet wait_any on 500: {cost(0):.1f} ms for 0 s, {cost(5):.1f} ms for 5 s"
        )


ALL = (other_host, many_sessions)
