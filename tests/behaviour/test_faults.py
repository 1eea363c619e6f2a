import contextlib
import gc
import itertools
import logging
import os
import resource
import threading
import weakref

import psutil
import pytest

from harness import eventually, files_of, running, wire
from harness.calls import ctrl_c_at_each_moment, ctrl_c_once
from harness.programs import BASH, raw
from zmxsession import (
    DeliveryUnknown,
    Gap,
    InputRefused,
    OutputLost,
    ScreenReset,
    Session,
    SessionExited,
    SessionUnreachable,
    State,
    ZmxError,
)
from zmxsession._daemon import launch

START, END = b"\x1b[200~", b"\x1b[201~"


def test_a_dropped_connection_is_a_gap_and_then_a_fresh_screen(start, zmx):
    session = start(["sh", "-c", "echo ready; cat"])
    events = session.events(Gap, ScreenReset, timeout=10)
    assert next(events) == ScreenReset("ready")
    for _ in range(3):
        wire.detach_all(zmx, session.name)
        assert [next(events), next(events)] == [Gap(), ScreenReset("ready")]
    session.sendline("x")
    assert session.expect("x\nx").dropped


def test_a_handle_never_reconnects_to_a_newer_session(zmx_session, script, zmx):
    first = zmx_session(["cat"], name="a")
    source = """
        session = Session.connect("a"); print(flush=True)
        print(session.wait(), flush=True)
        session.send("stale")
    """
    other = script(source)
    other.stdout.readline()
    with wire.frozen(psutil.Process(other.pid)):
        wire.detach_all(zmx, "a")
        first.kill()
        second = zmx_session(["cat"], name="a")
    assert (other.stdout.read(), other.wait()) == ("ExitStatus(code=None, signal=None)\n", 1)
    assert second.history() == ""


def test_a_gap_fails_a_run_and_the_next_one_works(zmx_session, zmx, meanwhile):
    session = zmx_session(BASH)
    run = meanwhile(session.run, "echo be''gun; head -n 1", 10)
    session.wait_for("begun")
    wire.detach_all(zmx, session.name)
    assert isinstance(run.exception(), OutputLost)
    session.sendline()
    assert session.run("echo next", 10).output == "next\n"


def test_a_killed_daemon_wakes_every_waiter(start, meanwhile, zmx):
    session = start(raw("signal.signal(signal.SIGHUP, signal.SIG_IGN); time.sleep(100)"))
    waiters = [
        meanwhile(session.expect, "never", None),
        meanwhile(session.wait_for, "never", None),
        meanwhile(session.wait_idle, 100, timeout=None),
        meanwhile(session.wait),
        meanwhile(list, session.events()),
    ]
    sender = meanwhile(session.send, bytes(1 << 20), timeout=None)
    eventually(session._device.unread)
    wire.daemon_of(session).kill()
    assert [type(waiter.exception(10)) for waiter in waiters] == [SessionExited] * 5
    assert isinstance(sender.exception(10), DeliveryUnknown)
    assert zmx.state(session.name) is State.EXITED
    session.kill()
    assert (running(session.pid), files_of(zmx)) == (False, [])


def test_closing_wakes_waiters_and_releases_everything(zmx_session, zmx, meanwhile):
    with zmx_session(["cat"]) as creator:
        name, process = creator.name, psutil.Process()
    gc.collect()
    descriptors, threads = process.num_fds(), set(threading.enumerate())
    session = Session.connect(name)
    waiter = meanwhile(session.expect, "never")
    session.sendline("x")
    session.screen()
    session.close()
    assert isinstance(waiter.exception(10), SessionUnreachable)
    assert process.num_fds() <= descriptors  # what earlier tests opened may close meanwhile
    started = {each.name for each in threading.enumerate() if each not in threads}
    assert [name for name in started if not name.startswith("ThreadPoolExecutor")] == []


def test_closing_does_not_wait_for_a_daemon_that_is_frozen_during_a_reconnect(zmx_session):
    session = zmx_session(["cat"])
    with wire.frozen(wire.daemon_of(session)):
        session._reader._drop()
        with pytest.raises(InputRefused):
            session.send("x", timeout=0.1)
        session.close()


def test_a_forgotten_handle_lets_go(zmx_session, zmx, script):
    zmx_session(["cat"], name="a").close()
    assert script("kept = Session.connect('a')").wait(30) == 0
    Session.connect("a")
    eventually(lambda: gc.collect() >= 0 and zmx.info("a").clients == 0)


def test_a_forked_child_can_neither_use_nor_close_the_handle(script):
    source = """
        import warnings; warnings.simplefilter("ignore")
        session = Session.create("a", ["cat"])
        if os.fork() == 0:
            try: session.history()
            except ConnectionError: sys.exit(print("refused"))
        os.wait(); session.sendline("x"); print(session.expect("x\\nx").dropped)
    """
    assert script(source).stdout.read() == "refused\nFalse\n"


def test_descriptors_above_1024_work(zmx_session):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        for _ in range(1100):
            stack.enter_context(open(os.devnull))
        session = zmx_session(BASH, size=(30, 80))
        assert session.run("echo " + "x" * 300_000 + " | wc -c", 60).output.strip() == "300001"
        session.kill()


def is_sleeping(session):
    processes = psutil.process_iter(["ppid", "name"])
    return {"ppid": session.pid, "name": "sleep"} in [each.info for each in processes]


@pytest.mark.parametrize(
    ("call", "under_way"),
    [
        (lambda session: session.expect("never"), bool),
        (lambda session: session.wait_for("never"), bool),
        (lambda session: session.wait_idle(20), bool),
        (lambda session: session.wait(), bool),
        (lambda session: list(session.events()), bool),
        (lambda session: session.run("sleep 100"), lambda s: s.job() and is_sleeping(s)),
        (lambda session: session.ask("sleep 100", until="never"), is_sleeping),
        (lambda session: session.submit("text", pause=20), lambda s: s.screen().find("text")),
        (lambda session: session.send("sleep 100\r" + "#\r" * 500_000), is_sleeping),
    ],
    ids=["expect", "wait_for", "wait_idle", "wait", "events", "run", "ask", "submit", "send"],
)
def test_ctrl_c_in_a_blocking_call_leaves_the_handle_usable(zmx_session, call, under_way):
    session = zmx_session(BASH, extra_env={"PS1": "$ "})
    session.expect("$ ")
    with ctrl_c_once(lambda: under_way(session)):
        call(session)
    session.interrupt()
    session.wait_idle(0.1)
    assert session.run("echo fine", 10).output == "fine\n"


def each_cut(proxy):
    """Arms the proxy for each point in turn, until an operation ends before its point."""
    for point in itertools.count():
        yield lambda point=point: proxy.cut_at(point)
        if not proxy.has_cut:
            assert point > 5
            return


def test_a_cut_at_any_point_of_create_starts_the_program_once_or_not_at_all(zmx, proxy, tmp_path):
    for number, arm in enumerate(each_cut(proxy)):
        mark = tmp_path / str(number)
        arm()
        try:
            session = Session.create(
                "a", ["sh", "-c", 'echo >>"$0"; cat', mark], size=(9, 50), owner="me"
            )
        except ZmxError:
            proxy.disarm()
            assert (zmx.state("a"), mark.exists()) == (State.MISSING, False)
            continue
        proxy.disarm()
        with session:
            session.history()  # a cut behind the last reply may only now be noticed
            session.sendline("first")
            session.wait_for("first\nfirst")
            assert (session.history(), session.size) == ("first\nfirst", (9, 50))
            assert (mark.read_text(), zmx.info("a").owner) == ("\n", "me")
            session.kill()


def test_a_cut_at_any_point_of_a_paste_leaves_a_closed_prefix(recorded, proxy, connect):
    first, so_far = recorded("\x1b[?2004h")
    session = connect(first.name)
    text = "".join(f"{n:05}" for n in range(8000))
    whole = START + text.encode() + END
    session.press("Up")
    so_far()
    for arm in each_cut(proxy):
        first.interrupt()  # starts each round with the whole budget
        so_far()
        session.history()
        arm()
        try:
            session.send(whole)
            acknowledged = len(whole)
        except DeliveryUnknown as error:
            acknowledged = error.acknowledged
        proxy.disarm()
        arrived = so_far()
        assert arrived.startswith(whole[:acknowledged])
        assert whole.startswith(arrived.removesuffix(END))
        assert START not in arrived or arrived.endswith(END)


def test_a_cut_at_any_point_of_kill_still_kills(zmx, zmx_session, proxy):
    for arm in each_cut(proxy):
        session = zmx_session(["cat"], name="a")
        session.close()
        arm()
        session.kill()
        proxy.disarm()
        assert (running(session.pid), zmx.state("a"), files_of(zmx)) == (False, State.MISSING, [])


# From Python 3.14, one such moment lies between opening the file and `with`, before it is locked.
@pytest.mark.filterwarnings("ignore:unclosed file.*input-:ResourceWarning")
@pytest.mark.local("each Ctrl-C costs a login")
def test_ctrl_c_at_any_moment_of_a_send_leaves_the_lock_free(recorded):
    session, so_far = recorded()
    tracebacks = ctrl_c_at_each_moment(lambda: session.sendline("x", timeout=5))  # as in a REPL
    assert set(so_far().split(b"\r")) == {b"x", b""}
    tracebacks.clear()
    gc.collect()


@pytest.mark.local("each Ctrl-C costs a login")
def test_ctrl_c_at_any_moment_of_screen_leaves_it_to_other_threads(start, meanwhile):
    session = start(["sh", "-c", "printf 'ready\\nstill'; exec cat"])
    session.wait_for("still")
    ctrl_c_at_each_moment(session.screen)
    assert meanwhile(session.screen).result().text == "ready\nstill"


def test_a_handle_does_not_need_the_lock_of_logging(zmx_session):
    session = zmx_session(["sh", "-c", "read line; exit 3"])
    with logging._lock:  # as Ctrl-C can leave it
        session.sendline()
        assert session.wait(10).code == 3


def test_a_fork_during_create_does_not_hold_the_program_back(script):
    source = """
        import warnings; warnings.simplefilter("ignore")
        from zmxsession._daemon import launch
        release, (waits, holds) = launch.Gate.release, os.pipe()
        def fork_first(*arguments):
            if os.fork() == 0: os.close(holds); os.read(waits, 1); os._exit(0)
            release(*arguments)
        launch.Gate.release = fork_first
        print(Session.create("a", ["true"], timeout=10).wait(10).code)
    """
    assert script(source).stdout.read() == "0\n"


def test_a_create_that_fails_after_the_release_leaves_no_program(zmx, monkeypatch):
    release = launch.Gate.release

    def then_ctrl_c(*arguments):
        release(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(launch.Gate, "release", then_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        Session.create("a", ["cat"])
    assert zmx.list() == []


def test_open_does_not_join_a_session_whose_creator_died(script, zmx, meanwhile):
    source = """
        from zmxsession._daemon import launch
        launch.Gate.release = lambda *_: (print(flush=True), time.sleep(0.3), os._exit(9))
        Session.create("a", ["cat"])
    """
    script(source).stdout.readline()
    with Session.open("a", ["sh", "-c", "echo mine; cat"]) as session:
        assert session.created
        session.expect("mine")


def test_kill_ends_the_jobs_that_a_killed_daemon_left(start):
    session = start(["sh", "-c", "set -m; trap '' HUP; sleep 100 & echo ready; echo $!.; cat"])
    job, daemon = int(session.expect(".").before), wire.daemon_of(session)
    session.close()
    daemon.kill()
    eventually(lambda: not running(session.pid))
    session.kill()
    assert not running(job)


def test_a_closed_handle_frees_its_output_without_the_garbage_collector(zmx):
    gc.disable()
    try:
        with Session.create("a", ["cat"]) as session:
            session.screen()
            output = weakref.ref(session._reader.output)
        del session
        assert output() is None
    finally:
        gc.enable()
