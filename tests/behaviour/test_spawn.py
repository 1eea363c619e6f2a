import io
import os
import signal
import sys

import pexpect
import pytest
from pexpect import replwrap
from pexpect.spawnbase import SpawnBase

from harness import running, wire
from harness.calls import AMPLE
from zmxsession import State, spawn


@pytest.fixture
def child(zmx):
    children = []

    def child(*arguments, **options):
        children.append(spawn(*arguments, zmx=zmx, **options))
        return children[-1]

    yield child
    for each in children:
        each.close()


def test_pexpects_matching_logging_and_end(child):
    log = io.BytesIO()
    cat = child("cat", echo=False, logfile=log)
    assert isinstance(cat, SpawnBase)
    assert cat.sendline("one two") == 8
    assert cat.expect([pexpect.EOF, r"t(\w+)\r\n"]) == 1
    assert (cat.before, cat.match[1], log.getvalue()) == (b"one ", b"wo", b"one two\none two\r\n")
    with pytest.raises(pexpect.TIMEOUT, match="session: spawn-"):
        cat.expect("never", timeout=0.05)
    cat.sendeof()
    assert (cat.read(), cat.eof(), cat.isalive(), cat.exitstatus) == (b"", True, False, 0)


def test_output_is_exact_to_the_last_byte(child):
    assert child("seq", ["20000"]).read() == b"".join(b"%d\r\n" % n for n in range(1, 20001))


def test_a_reader_that_is_far_behind_loses_nothing(child):
    slow = child("sh", ["-c", "echo first; head -c 12000000 /dev/zero | tr '\\0' x"])
    assert slow.wait() == 0  # more than the handle holds has gone by
    pieces = []
    with pytest.raises(pexpect.EOF):
        while True:
            pieces.append(slow.read_nonblocking(1 << 20))
    assert b"".join(pieces) == b"first\r\n" + b"x" * 12_000_000


def test_connect_can_read_what_was_printed_meanwhile(child):
    first = child("sh", ["-c", "echo one; read x; echo two"], echo=False)
    first.expect("one\r\n")
    position = first.session.position
    first.sendline()
    first.detach()
    with spawn.connect(first.name, since=position) as second:
        assert (second.read(), second.exitstatus) == (b"two\r\n", 0)


def test_echo_size_directory_and_environment(child):
    shell = child("sh", encoding="utf-8", cwd="/", env={"PATH": os.defpath, "A": "好"})
    assert (shell.getwinsize(), shell.getecho()) == ((24, 80), True)
    shell.setwinsize(30, 90)
    shell.setecho(False)
    assert shell.waitnoecho()
    shell.sendline("echo $A $PWD $(stty size)")
    shell.expect_exact("好 / 30 90")
    assert "echo" not in shell.before


@pytest.mark.local("preexec_fn")
def test_signals(child):
    stubborn = child(
        "sleep 100", ignore_sighup=True, preexec_fn=lambda: signal.signal(2, signal.SIG_IGN)
    )
    assert not stubborn.terminate()
    assert stubborn.terminate(force=True)
    assert (stubborn.exitstatus, stubborn.signalstatus) == (None, signal.SIGKILL)


def test_close_ends_the_child(child, zmx):
    with child("cat", name="a") as cat:
        assert zmx.state("a") is State.ALIVE
    assert (running(cat.pid), cat.signalstatus, zmx.list()) == (False, signal.SIGHUP, [])


def test_close_lets_a_child_that_ignores_the_hangup_clean_up(child):
    tidy = child("sh", ["-c", "trap '' HUP; trap 'exit 7' INT; echo ready; read x"])
    tidy.delayafterterminate = AMPLE / 2
    tidy.expect("ready")
    tidy.close()
    assert (tidy.exitstatus, tidy.isalive()) == (7, False)


def test_a_detached_child_is_not_reported_dead(child, zmx):
    cat = child("cat")
    cat.detach()
    for ask in cat.isalive, cat.wait, cat.terminate:
        with pytest.raises(ValueError, match="detached"):
            ask()
    assert zmx.state(cat.name) is State.ALIVE


def test_only_a_detached_child_outlives_the_script(script, zmx):
    source = "from zmxsession import spawn; a, b = spawn('cat', name='a'), spawn('cat', name='b'); b.detach()"
    assert script(source).wait() == 0
    assert [row.name for row in zmx.list()] == ["b"]
    with spawn.connect("b", encoding="utf-8") as cat:
        cat.sendline("x")
        assert cat.readline() == "x\r\n"


def test_errors_are_pexpects(child, zmx):
    with pytest.raises(pexpect.ExceptionPexpect, match="not found"):
        child("no-such-program")
    with pytest.raises(OSError, match="/no/where"):
        child("cat", cwd="/no/where")
    cat = child("cat", name="a")
    wire.detach_all(zmx, "a")
    with pytest.raises(pexpect.ExceptionPexpect, match="lost"):
        cat.expect("x")
    cat.sendline("x")
    cat.expect("x")


def test_replwrap(child):
    shell = child("sh", encoding="utf-8", env={"PATH": os.defpath, "PS1": "$ "})
    wrapped = replwrap.REPLWrapper(shell, r"\$ ", "PS1='{}' PS2='{}'")
    assert wrapped.run_command("echo $((6 * 7))").strip() == "42"


def test_interact(zmx):
    source = "from zmxsession import spawn; spawn('cat', encoding='utf-8').interact(output_filter=bytes.upper); print('back')"
    with pexpect.spawn(sys.executable, ["-c", source]) as person:
        assert person.waitnoecho()
        person.send(b"hi\xff\r")  # which is no UTF-8
        person.expect_exact(b"HI\xff\r\nHI\xff\r\n")
        person.sendcontrol("]")
        person.expect("back")
        person.expect(pexpect.EOF)


@pytest.mark.parametrize(
    "interrupt", [lambda bash: bash.kill(signal.SIGINT), spawn.sendintr], ids=["kill", "key"]
)
def test_a_signal_on_the_heels_of_a_prompt_is_not_missed(child, interrupt):
    env = {"PATH": os.defpath, "PS1": "first:", "PS2": "more:"}
    bash = child("bash --norc", env=env, echo=False, timeout=5)
    bash.expect("first:")
    for _ in range(30):
        bash.sendline("echo 'open")
        bash.expect("more:")
        interrupt(bash)
        bash.expect("first:")


def test_a_child_that_never_rests_still_gets_its_signal(child):
    busy = child("sh", ["-c", "echo go; while :; do :; done"])
    busy.expect("go")
    busy.kill(signal.SIGTERM)
    busy.expect(pexpect.EOF)
    assert busy.signalstatus == signal.SIGTERM
