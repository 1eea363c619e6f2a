"""Calls that no peer has, each beside the plain `sendline` and `expect` that it improves on."""

import contextlib
import functools
import subprocess
import sys

from peers import Ours, timed, unique
from workloads import ECHOER, converse, mean, started, text_file

from zmxsession import Session, Zmx

BASH = "export PS1='ready> '; exec bash --norc"


def calls(script, **actions):
    def contender(action):
        with started(Ours, script) as peer:
            return mean(lambda: timed(action, peer.session))

    return {
        name.replace("_", " "): functools.partial(contender, action)
        for name, action in actions.items()
    }


def by_hand(line, prompt):
    return lambda session: (session.sendline(line), session.expect("\n"), session.expect(prompt))


def run():
    heredoc = "cat >/dev/null <<END\n" + "你好 world, again and again\n" * 3000 + "END"
    for title, command in (
        ("a short command", "echo hi"),
        ("5 MB of colour and Chinese", f"cat {text_file(5, True)}"),
    ):
        yield (
            f"In bash: {title}",
            calls(
                BASH,
                sendline_and_expect=by_hand(command, "ready> "),
                run=lambda session, command=command: session.run(command),
                ask=lambda session, command=command: session.ask(command, until="ready> "),
            ),
        )
    yield (
        "In bash: a 90 kB heredoc",
        calls(
            BASH,
            paste_and_expect=lambda session: (
                session.paste(heredoc + "\necho do''ne"),
                by_hand("", "done\n")(session),
                session.expect("ready> "),
            ),
            run=lambda session: session.run(heredoc),
        ),
    )


def ask():
    script = f"exec {sys.executable} -qic 'import sys; sys.ps1 = \"ready> \"'"
    for title, line in (
        ("a short line", "6 * 7"),
        ("a 6 kB line of Chinese", f"len('{'好' * 2000}')"),
    ):
        yield (
            f"In Python: {title}",
            calls(
                script,
                sendline_and_expect=by_hand(line, "ready> "),
                ask=lambda session, line=line: session.ask(line, until="ready> "),
            ),
        )


def submit():
    script = "stty raw -echo; echo ready; exec cat >/dev/null"
    for title, text in (("a line", "你好 world"), ("1 MB", "你好 world\n" * 77_000)):
        yield (
            f"Submit {title}, with no pause",
            calls(
                script,
                sendline=lambda session, text=text: session.sendline(text),
                submit=lambda session, text=text: session.submit(text, pause=0),
            ),
        )


def wait_for():
    def on_screen(session):
        session.sendline(word := unique())
        session.wait_for(word)

    with started(Ours, ECHOER) as peer:
        in_stream = lambda: mean(lambda: timed(converse, peer))  # noqa: E731
        yield (
            "Send a line and see it",
            {"expect": in_stream}
            | calls("stty -echo; printf '\\033[?1049hready'; exec cat", wait_for=on_screen),
        )


def connect():
    with contextlib.ExitStack() as stack:
        name = [stack.enter_context(started(Ours, ECHOER)) for _ in range(50)][0].session.name
        ways = {
            "zmx list": lambda: subprocess.run(["zmx", "list"], capture_output=True),
            "list": Zmx().list,
            "connect and close": lambda: Session.connect(name).close(),
        }
        yield (
            "With 50 sessions",
            {
                name: functools.partial(mean, functools.partial(timed, way))
                for name, way in ways.items()
            },
        )


ALL = (run, ask, submit, wait_for, connect)
