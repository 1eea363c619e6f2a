"""Many sessions from one thread: `wait_any`, and `close()` as the way to cancel a call."""

import contextlib
import re
import time

import pytest

from harness import programs, wire
from zmxsession import (
    InvalidArgument,
    Osc,
    ScreenAppended,
    ScreenReset,
    WaitTimeout,
    ZmxError,
    wait_any,
)
from zmxsession._wait_any import Waiter

pytestmark = pytest.mark.one_dialect

ECHO = programs.raw("while (data := os.read(0, 65536)) != b'q': os.write(1, data)")


def test_each_kind_of_thing_wakes_the_wait_and_nothing_is_consumed(start, zmx_session, meanwhile):
    session, shell = start(ECHO), zmx_session(programs.BASH)
    job, events = shell.start("read x"), session.events(Osc)
    pattern = (session, ["no", re.compile(r"w\w+d")])
    things = [session, job, events, pattern]
    with pytest.raises(WaitTimeout, match="none of 4"):
        wait_any(things, 0)

    def after(action):
        waiting = meanwhile(wait_any, things, 30)
        action()
        assert waiting.result() == wait_any(things, 0)
        return waiting.result()

    assert after(lambda: session.send("a word")) == [pattern]
    assert session.expect("word", 0).before == "a "
    assert after(lambda: session.send("\x1b]7;x\x07")) == [events]
    assert events.get(0) == Osc(7, "x")
    assert after(shell.sendline) == [job]
    things.remove(job)
    session.send("q")
    assert wait_any([session], 30) == [session]
    assert wait_any(iter(things), 0) == things  # since `get` and `expect` would not block


def test_a_job_whose_shell_was_replaced_becomes_ready(zmx_session):
    job = zmx_session(programs.BASH).start("exec bash --norc")
    assert wait_any([job], 30) == [job]


def test_screen_events_wake_the_wait(start):
    session = start(ECHO)
    events = session.events(ScreenAppended, ScreenReset)
    text = ""
    for word in ("one", "two", "three"):
        session.send(word)
        while word not in text:
            assert wait_any([events], 30) == [events]
            text += events.get(0).text


def test_quiet_things_are_checked_once(start, monkeypatch):
    session, looks = start(ECHO), []
    look = Waiter._check
    monkeypatch.setattr(Waiter, "_check", lambda *a: looks.append(1) or look(*a))
    with pytest.raises(WaitTimeout):
        wait_any([session, (session, "no"), session.events(Osc)], 0.5)
    assert 3 <= len(looks) <= 6


def test_what_is_no_thing_is_refused(start):
    session = start(ECHO)
    assert wait_any([]) == []
    for wrong in (["text"], [(session,)], [(session, b"bytes")], (session, "a pair by itself")):
        with pytest.raises(InvalidArgument):
            wait_any(wrong)


def test_a_thing_without_its_list_is_refused_and_loses_no_event(start):
    session = start(ECHO)
    events = session.events(Osc, timeout=10)
    session.send("\x1b]7;kept\x07")
    for alone in (events, session):
        with pytest.raises(InvalidArgument, match="list"):
            wait_any(alone)
    assert next(events).payload == "kept"


def test_close_ends_every_blocking_call(zmx_session, connect, meanwhile):
    """Each call would block for a minute or more, so one that ends at all was ended by close()."""
    shell, deaf = zmx_session(programs.BASH), zmx_session(programs.raw("time.sleep(999)"))
    shell.start("sleep 999")
    deaf.expect("ready")
    calls = {
        "wait": (deaf, lambda s: s.wait()),
        "expect": (deaf, lambda s: s.expect("no", None)),
        "wait_for": (deaf, lambda s: s.wait_for("no", None)),
        "wait_until": (deaf, lambda s: s.wait_until(lambda _: False, None)),
        "wait_idle": (deaf, lambda s: s.wait_idle(60, timeout=None)),
        "events": (deaf, lambda s: list(s.events())),
        "wait_any": (deaf, lambda s: wait_any([s, (s, "no")])),
        "send": (deaf, lambda s: s.send(b"x" * (1 << 20), timeout=None)),
        "send behind it": (deaf, lambda s: s.send(b"x" * (1 << 20), timeout=None)),
        "submit": (zmx_session(["cat"]), lambda s: s.submit("x", pause=60, timeout=None)),
        "ask": (zmx_session(["cat"], name="repl"), lambda s: s.ask("x", "no", timeout=None)),
        "ask behind it": (connect("repl"), lambda s: s.ask("x", "no", timeout=None)),
        "run behind a job": (shell, lambda s: s.run("true")),
        "job.wait": (shell, lambda s: s.job().wait()),
        "job.expect": (shell, lambda s: s.job().expect("no", None)),
        "job's text": (shell, lambda s: list(s.job())),
    }
    handles = {name: connect(session.name) for name, (session, _) in calls.items()}
    futures = {}
    for name, (_, call) in calls.items():
        futures[name] = meanwhile(call, handles[name])
        time.sleep(0.02)  # so that most have begun; one that has not must end too
    assert [name for name, future in futures.items() if future.done()] == []
    for name in reversed(calls):  # those that wait for another's turn first
        handles[name].close()
        with contextlib.suppress(ZmxError):
            futures[name].result(10)
        assert futures[name].done(), name


def test_close_ends_calls_to_a_daemon_that_is_stopped(zmx_session, connect, meanwhile):
    session = zmx_session(["cat"])
    calls = {
        "history": lambda s: s.history(timeout=None),
        "resize": lambda s: s.resize(30, 90, timeout=None),
        "interrupt": lambda s: s.interrupt(timeout=None),
        "labels": lambda s: s.set_labels(a="b", timeout=None),
    }
    handles = {name: connect(session.name) for name in calls}
    with wire.frozen(wire.daemon_of(session)):
        for name, call in calls.items():
            future = meanwhile(call, handles[name])
            time.sleep(0.05)
            handles[name].close()
            assert isinstance(future.exception(10), ZmxError), name
