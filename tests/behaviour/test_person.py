"""A person who attaches keeps the lead, whatever the library does."""

import random
import signal
import subprocess

import pexpect
import pytest

from harness import eventually, wire
from harness.person import OWN_COMMAND
from harness.programs import SIZES, raw
from zmxsession import Gap, Session, Zmx
from zmxsession._deadline import Deadline
from zmxsession._protocol.frames import PING, Tag


@pytest.mark.parametrize("library_first", [True, False])
def test_the_person_leads_after_any_mix_of_calls(start, person, connect, library_first):
    session = start(["sh", "-c", 'printf "\\033[?1002;1006h"; exec "$@"', "-", *SIZES])
    if not library_first:
        session.close()
    human = person(session.name)
    session = session if library_first else connect(session.name)
    eventually(lambda: session.size == (30, 100))
    actions = [
        lambda: session.sendline("text"),
        lambda: session.press("Up", "Enter"),
        lambda: session.paste("two\nlines"),
        lambda: session.submit("prompt", pause=0),
        session.interrupt,
        lambda: (session.click((1, 2)), session.scroll(2), session.drag((0, 0), (1, 1))),
        lambda: (session.screen(), session.history("vt")),
        lambda: session.resize(10, 10) and pytest.fail("the library resized"),
        lambda: session.resize(*session.size) and pytest.fail("the library claimed the size"),
        lambda: connect(session.name).sendline("another handle"),
    ]
    for action in random.Random(library_first).sample(actions * 2, len(actions) * 2):
        action()
        assert session.size == human.terminal.getwinsize()
        assert human.leads(session)


def test_the_check_is_tripped_by_a_client_that_sends_input(start, person, zmx):
    session = start(SIZES)
    human = person(session.name)
    assert human.leads(session)
    with wire.client(zmx, session.name) as rude:
        rude.request((Tag.INPUT, b"x"), PING, deadline=Deadline(10))
        assert not human.leads(session, timeout=0.5)


def test_each_side_sees_the_others_input(start, person, connect):
    session = start(SIZES)
    connect(session.name)
    assert session.others == 0
    human = person(session.name)
    assert session.others == 1
    session.send("好")
    human.sees(repr("好".encode()))
    human.types("p")
    session.expect("got b'p'")


def test_resize_works_while_nobody_leads_and_leaves_nobody_leading(start, person):
    session = start(SIZES)
    assert session.resize(40, 90)
    assert session.resize(40, 90)
    session.expect("size 40x90")
    human = person(session.name)
    assert human.leads(session)
    human.leaves()
    eventually(lambda: session.others == 0)
    assert session.resize(20, 60)
    assert session.screen().size == (20, 60)


@pytest.mark.parametrize("connected", [True, False])
def test_the_library_does_not_inherit_the_lead_after_a_detach(
    start, person, connect, zmx, connected
):
    start(SIZES, name="a").close()
    first = person("a")
    if connected:
        gaps = (session := connect("a")).events(Gap, timeout=10)
    wire.detach_all(zmx, "a")
    first.terminal.expect(pexpect.EOF)
    if connected:
        next(gaps)
    else:
        session = connect("a")
    assert person("a", size=(33, 77)).leads(session)


def test_a_watcher_sees_a_resize_that_prints_nothing(start, person, meanwhile):
    session = start(raw("say('x' * 60); time.sleep(100)"))
    wrapped = meanwhile(session.wait_for, "x" * 40 + "\n" + "x" * 20)
    person(session.name, size=(20, 40))
    assert wrapped.result()


@pytest.mark.parametrize("way_out", ["key", "signal", "end", "detach"])
def test_our_attach_puts_the_terminal_back(start, person, zmx, way_out):
    session = start(raw(r"os.write(1, b'\x1b[?1049h\x1b[?1000h\x1b[?25lfull'); read(1)"))
    session.wait_for("full")
    shell = [
        "sh",
        "-c",
        'a=$(stty -g); "$@"; echo "code $? same $(test "$a" = "$(stty -g)"; echo $?)"',
        "sh",
    ]
    human = person(session.name, sees="full", command=shell + OWN_COMMAND)
    if way_out == "signal":
        wire.psutil.Process(human.terminal.pid).children()[0].send_signal(signal.SIGTERM)
    elif way_out == "detach":
        wire.detach_all(zmx, session.name)
    else:
        human.types("\x1c" if way_out == "key" else "q")
    human.sees(f"code {143 if way_out == 'signal' else 0} same 0")
    assert all(
        mode in human.terminal.before for mode in ("?1049l", "?1000l", "?25h", "[4l", "\n\x1b[J")
    )


def test_our_attach_leads_and_restores_a_session_that_was_never_primed(zmx, person, connect):
    _, command, env = zmx._daemon(10, {})
    subprocess.run([*command, "attach", "a", *SIZES], env=env, input=b"", capture_output=True)
    session = connect("a")
    session.wait_for("ready")
    assert person("a", command=OWN_COMMAND).leads(session)


def test_zmx_commands_work_on_the_built_in_daemon(zmx, real_zmx, person):
    def zmx_says(*words):
        return subprocess.run([real_zmx, *words], capture_output=True, text=True, check=True).stdout

    with Session.create("a", SIZES, zmx=Zmx(builtin="0.7")) as session:
        session.expect("ready")
        assert person("a").leads(session)
        zmx_says("set", "a", "k=v")
        assert (zmx_says("get", "a", "k").strip(), session.labels) == ("v", {"k": "v"})
        assert "name=a\t" in zmx_says("list")
        zmx_says("send", "a", "hi")
        session.expect("got b'hi'")
        assert "got b'hi'" in zmx_says("history", "a")
        zmx_says("kill", "a")
        assert session.wait(10).code is None
