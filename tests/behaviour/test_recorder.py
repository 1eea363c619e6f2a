"""The recorder and the screen, when the daemon, the disk or the recorder itself fails."""

import contextlib
import logging
import os
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from harness import eventually, running, wire
from harness.calls import AMPLE
from harness.programs import BASH, PRINTS, printed, python, raw
from zmxsession import (
    ExitStatus,
    Gap,
    Output,
    Session,
    SessionExited,
    State,
    WaitTimeout,
    Zmx,
)
from zmxsession._host import processes


def test_a_crashed_daemon_leaves_the_transcript_and_the_last_screen(start, connect, zmx):
    session = start(PRINTS)
    printed(session, "last words")
    session.transcript()
    wire.daemon_of(session).kill()
    with pytest.raises(SessionExited, match="crashed"):
        session.expect("more")
    row, later = zmx.info(session.name), connect(session.name)
    assert (row.state, row.status, "crashed" in row.problem) == (State.EXITED, ExitStatus(), True)
    for handle in (session, later):
        assert {handle.transcript(), handle.screen().text, handle.history()} == {
            "ready\nlast words<done>"
        }
        with pytest.raises(SessionExited, match="crashed"):
            handle.wait()
    eventually(lambda: not running(session.pid))


def test_dense_hyperlinks_cost_at_most_the_daemon(zmx_session):
    session = zmx_session(
        python(r"for n in range(500): say('\x1b]8;;http://a/%d\a%s\x1b]8;;\a' % (n, 'x' * 119))")
    )
    try:
        assert session.wait(30).code == 0
    except SessionExited as error:
        assert "crashed" in str(error)
    assert session.transcript().startswith("x" * 119 + "\n")
    assert "x" * 119 in session.screen().lines


@pytest.fixture
def small_disk(zmx, zmx_options):
    folder = f"{zmx.socket_dir}/d"
    os.mkdir(folder)
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=2m", "none", folder], capture_output=True
    ).returncode:
        pytest.skip("cannot mount a small file system")
    small = Zmx(folder, **zmx_options)
    yield small
    for row in small.list():
        with Session.connect(row.name, zmx=small) as session:
            session.kill()
    subprocess.run(["umount", "-l", folder], check=True)


@pytest.mark.parametrize("filled_by", ["output", "somebody else"])
@pytest.mark.local("it measures the disk as the handles close")
def test_a_full_disk_costs_only_recorded_output(small_disk, filled_by):
    program = python("read(1); [say(os.urandom(50).hex()) for _ in range(30000)]; sys.exit(3)")
    with (
        Session.create("a", program, zmx=small_disk) as loud,
        Session.create("b", ["cat"], zmx=small_disk) as quiet,
    ):
        if filled_by == "somebody else":
            with pytest.raises(OSError, match="No space"):
                Path(small_disk.socket_dir, "junk").write_bytes(bytes(3 << 20))
        loud.sendline()
        assert loud.wait(60).code == 3
        with Session.connect("b", zmx=small_disk) as other:
            other.sendline("still here")
            other.wait_for("still here\nstill here")
        quiet.expect("still here")
        assert small_disk.info("a").status == ExitStatus(3)
        assert len(loud.screen().lines) == 23
    if filled_by == "output":
        assert shutil.disk_usage(small_disk.socket_dir).free > 400_000


def test_a_full_disk_does_not_stop_jobs(small_disk):
    with Session.create("a", BASH, zmx=small_disk) as shell:
        with pytest.raises(OSError, match="No space"):
            Path(small_disk.socket_dir, "junk").write_bytes(bytes(3 << 20))
        result = shell.run("seq 3000; (exit 7)", 20)
        assert (len(result.output.split()), result.exit_code) == (3000, 7)
        with Session.connect("a", zmx=small_disk) as other:
            assert other.job().exit_code == 7
            assert other.run("echo next", 20).output == "next\n"


def test_a_stopped_recorder_stalls_nothing_and_catches_up(start, connect):
    session = start(PRINTS)
    with wire.frozen(wire.recorder_of(session)):
        other = connect(session.name)
        events = other.events(Output, timeout=10)
        printed(other, "x" * 5000 + "\r\n")
        assert next(events).data.startswith(b"x")
        assert other.screen().lines[-1] == "<done>"
        assert other.resize(20, 60)
        with pytest.raises(WaitTimeout, match="recorder.*stopped"):
            other.transcript(timeout=0.1)
    assert other.position == session.position
    assert other.transcript().endswith("x\n<done>")


@pytest.mark.one_dialect
def test_a_slow_recorder_neither_stretches_a_timeout_nor_makes_a_gap(start, connect, monkeypatch):
    monkeypatch.setattr(processes, "is_stopped", lambda _: False)  # so it seems to be only slow
    session = start(raw("read(1); say('first'); os.write(1, b'.' * (9 << 20)); say(); read(1)"))
    began = session.position
    with wire.frozen(wire.recorder_of(session)):
        other = connect(session.name)
        events = other.events(Output, Gap)
        session.send("x")
        eventually(lambda: session._tape.end > 9 << 20, 60)
        with pytest.raises(WaitTimeout, match="recorder"):
            events.get(AMPLE)
        with pytest.raises(WaitTimeout, match="did not get through"):
            session.expect("first", 0)
    assert not session.expect("first").dropped
    event = events.get(30)
    assert (event.data[:5], event.position) == (b"first", began + len(event.data))


def test_a_screen_that_the_recorder_could_not_give_becomes_exact_later(start, connect):
    session = start(PRINTS, size=(5, 20))
    printed(session, "\x1b]2;title\a" + "\r\n".join("abcdefgh") + "\x1b[H\x1b[2Jkept")
    with wire.frozen(wire.recorder_of(session)):
        other = connect(session.name)
        other.screen()
    assert other.wait_until(lambda screen: screen.title == "title", 10) == session.screen()


def test_a_killed_recorder_stalls_nothing(start, connect):
    session = start(
        raw("signal.signal(signal.SIGHUP, signal.SIG_IGN); say('deaf')\nwhile True: say(read(1))")
    )
    session.expect("deaf")
    session.transcript()
    recorder = wire.recorder_of(session)
    recorder.kill()
    eventually(lambda: not running(recorder.pid))
    other = connect(session.name, since=0)
    other.send("x")
    match = other.expect("b'x'")
    assert (match.before, match.dropped, other.others) == ("ready\ndeaf\n", True, 0)
    assert other.screen().lines == ("ready", "deaf", "b'x'")
    session.kill()
    assert not running(session.pid)


@pytest.mark.one_dialect
def test_signals_that_were_meant_for_other_pythons_end_nothing(start):
    session = start(PRINTS)
    session.transcript()
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1:
        wire.recorder_of(session).send_signal(number)
    session.transcript()
    printed(session, "still here")
    assert [event for _, event in session.replay()][-1].data.endswith(b">")
    session.signal(signal.SIGKILL)
    assert session.wait(10) == ExitStatus(None, signal.SIGKILL)


def test_an_idle_recorder_does_not_wake(start):
    session = start(PRINTS)
    session.transcript()
    recorder = wire.recorder_of(session)

    def sleeps_on():
        before = recorder.num_ctx_switches()
        time.sleep(0.5)
        return recorder.num_ctx_switches() == before

    assert eventually(sleeps_on)


def test_the_screen_recovers_from_the_daemon_after_the_recorders_gap(start, connect, zmx):
    session = start(PRINTS, size=(5, 20))
    printed(session, "\r\n".join("abcdefgh") + "\x1b[H\x1b[2Jkept\r\n\r\nlow\x1b[H\r\n")
    before = session.screen()
    wire.detach_all(zmx, session.name)
    assert connect(session.name).screen() == before  # which no history could have told
    with wire.frozen(wire.recorder_of(session)):
        wire.detach_all(zmx, session.name)
        session.history()
        printed(session, "\x1b[?1049h\x1b[?2004h\x1b[2;2Hmissed")
    session.transcript(session.position)
    screen = connect(session.name).screen()
    assert (screen.text, screen.exact) == ("\n missed<done>", True)


@contextlib.contextmanager
def unrecorded(zmx, session):
    """The recorder misses what is printed in this block."""
    session.transcript(session.position)
    with wire.frozen(wire.recorder_of(session)):
        wire.detach_all(zmx, session.name)
        session.history()
        yield
    session.transcript(session.position)


def test_a_sequence_that_ended_in_the_recorders_gap_hides_nothing(start, connect, zmx):
    session = start(PRINTS)
    session.send("begun\x1b]777;.")
    session.expect("begun")
    with unrecorded(zmx, session):
        session.send("\a.")
        assert any(b"\a" in event.data for event in session.events(Output, timeout=10))
    printed(session, "")
    assert connect(session.name).screen(fresh=True).lines[-1] == "begun<done>"


def test_styles_recover_after_the_recorders_gap(start, connect, zmx):
    session = start(PRINTS, size=(5, 20))
    printed(session, "\n" * 9 + "\x1b[H\x1b[2J")
    printed(session, "\x1b[?1049h\x1b[>1u\x1b[H\x1b[1;31;48;2;1;2;3mone\x1b[m")
    with unrecorded(zmx, session):
        pass
    printed(session, "\x1b[?1049l")
    assert connect(session.name).screen().exact  # nothing had changed, so nothing was given up
    printed(session, "\x1b[?1049h\x1b[Hone")
    with unrecorded(zmx, session):
        printed(session, "\x1b[H\x1b[7mone\x1b[m")
    assert connect(session.name).screen().find("one", inverse=True)


def test_the_screen_follows_resizes_that_nobody_looked_at(start, connect, person):
    session = start(PRINTS, size=(5, 20))
    session.screen()
    human = person(session.name, size=(5, 10))
    eventually(lambda: session.size == (5, 10))
    printed(session, "\x1b[?1049h\x1b[H" + "0123456789ab")
    human.leaves()
    eventually(lambda: session.resize(5, 20))
    assert (
        session.screen().lines == connect(session.name).screen().lines == ("0123456789", "ab<done>")
    )


@pytest.mark.local("it counts this process's threads")
def test_the_poller_is_one_thread_for_all_watchers_and_leaves_with_them(start, meanwhile):
    def pollers():
        return [each for each in threading.enumerate() if each.name.startswith("zmxsession-poller")]

    session = start(PRINTS)
    watchers = [meanwhile(session.wait_for, "seen") for _ in range(5)]
    assert len(eventually(pollers)) == 1
    printed(session, "seen")
    assert all(watcher.result() for watcher in watchers)
    eventually(lambda: not pollers())


@pytest.mark.local("it reads this process's log")
def test_logs_tell_decisions_and_hold_no_secret(zmx, caplog, connect):
    caplog.set_level(logging.DEBUG, "zmxsession")
    with Session.create("a", [*BASH, "-s", "hunter2"], extra_env={"K": "hunter2"}) as session:
        session.run("echo hunter2", 10)
        wire.detach_all(zmx, "a")
        connect("a").wait_for("hunter2")
        session.kill()
    assert {each.name.split(".")[1] for each in caplog.records} >= {"_daemon", "_output", "_screen"}
    assert "hunter2" not in caplog.text
