"""What becomes of each kind of call when its link drops or goes silent."""

import contextlib
import random
import re
import subprocess
import threading
from pathlib import Path

import pexpect
import psutil
import pytest

from harness import eventually, programs, running, wire
from harness.calls import ctrl_c_once
from zmxsession import (
    DeliveryUnknown,
    Exited,
    ExitStatus,
    InputRefused,
    Osc,
    Output,
    OutputLost,
    Session,
    SessionExited,
    SessionUnreachable,
    State,
    WaitTimeout,
    Zmx,
    wait_any,
)
from zmxsession._remote import call, link

ECHO = programs.raw("while data := os.read(0, 65536): os.write(1, data)")


def far_process(zmx):
    zmx.list()
    return int(zmx._host.current._far[0])


@pytest.fixture
def cutting(server):
    """Cuts the link again and again, each time after a seeded amount of traffic."""
    done, chance = threading.Event(), random.Random(14)

    def cut():
        while not done.is_set():
            due = server.moved + chance.randint(4_000, 14_000)  # a login takes about 4,000
            eventually(lambda: server.moved > due or done.is_set(), 100)  # noqa: B023
            server.cut()

    thread = threading.Thread(target=cut)
    yield thread.start
    done.set()
    thread.join()


def test_expect_misses_nothing_and_matches_nothing_twice(server, far, create, connect):
    session = create(ECHO)
    session.expect("ready\n")
    session.send("one two ")
    assert session.expect(" ").before == "one"
    server.reachable = False
    server.cut()
    connect("far").send("three ")
    assert far.state("far") is State.UNKNOWN
    with pytest.raises(WaitTimeout, match="could not connect"):
        session.expect(" ", timeout=0)
    server.reachable = True
    assert [session.expect(" ").before for _ in range(2)] == ["two", "three"]


def test_a_match_whose_reply_was_lost_is_found_again(server, create, monkeypatch):
    monkeypatch.setattr(call, "_LEAST_PATIENCE", 60)  # under load, a login takes over a second
    session = create(ECHO)
    session.wait_for("ready")
    session.send("one two ")
    session.wait_for("two")
    server.stall(upward=False)
    assert session.expect(re.compile(r"(one|two) "), timeout=0).groups == ("one",)
    assert server.connections == 2


def test_an_expect_under_way_misses_nothing_that_another_threads_run_skips(
    server, shell, meanwhile, monkeypatch
):
    """The watcher is the last to notice the new link."""
    go_on, await_link = threading.Event(), call.Call._await_link

    def late(self):
        if self.delayed and threading.current_thread() is not threading.main_thread():
            go_on.wait()
        return await_link(self)

    shell.screen()
    watcher = meanwhile(shell.expect, "ERROR")
    eventually(lambda: any(each.sent for each in [*shell._calls]))
    monkeypatch.setattr(call.Call, "_await_link", late)
    server.cut()
    try:
        shell.run("echo ERR''OR")
    finally:
        go_on.set()
    assert watcher.result().text == "ERROR"


def test_a_lost_reply_loses_no_match_though_another_threads_reply_came(
    server, create, meanwhile, monkeypatch
):
    session = create(programs.raw("say('<1><2>'); read(1)"))
    number, receive, matches = re.compile(r"<(\d)>"), call.Call._receive, []

    def lose_once(*arguments):
        receive(*arguments)
        monkeypatch.setattr(call.Call, "_receive", receive)
        matches.append(meanwhile(session.expect, number).result())
        server.cut()
        return receive(*arguments)

    monkeypatch.setattr(call.Call, "_receive", lose_once)
    matches.append(session.expect(number))
    assert sorted(each.text for each in matches) == ["<1>", "<2>"]


def test_threads_that_expect_get_each_match_once(create, meanwhile):
    session = create(programs.raw("os.write(1, b'<%d>' * 100 % tuple(range(100)))"))

    def consume():
        numbers = []
        with contextlib.suppress(SessionExited):
            while True:
                numbers.append(int(session.expect(re.compile(r"<(\d+)>")).groups[0]))
        return numbers

    threads = [meanwhile(consume) for _ in range(3)]
    assert sorted(n for each in threads for n in each.result()) == list(range(100))


def test_events_come_exactly_once_through_many_cuts(server, create, cutting):
    source = r"""
        read(1)
        for n in range(300): os.write(1, b"\x1b]7;%d\x07%300d\n" % (n, n)); time.sleep(0.005)
    """
    session = create(programs.raw(source))
    session.expect("ready\n")
    events = session.events(Output, Osc, Exited, since=session.position, timeout=60)
    session.send("x")
    cutting()
    seen = list(events)
    output = b"".join(each.data for each in seen if isinstance(each, Output))
    assert output == b"".join(b"\x1b]7;%d\x07%300d\n" % (n, n) for n in range(300))
    assert [each.payload for each in seen if isinstance(each, Osc)] == list(map(str, range(300)))
    assert [each for each in seen if isinstance(each, Exited)] == [Exited(ExitStatus(0))]
    assert server.connections > 1


def test_wait_any_and_get_give_each_event_once_through_many_cuts(server, create, cutting, start):
    source = (
        r"read(1); [(os.write(1, b'\x1b]7;%d\x07' % n), time.sleep(0.005)) for n in range(300)]"
    )
    sessions = [create(programs.raw(source)), start(programs.raw(source))]
    seen = {session.events(Osc): [] for session in sessions}
    for session in sessions:
        session.wait_for("ready")
        session.send("x")
    cutting()
    pending = list(seen)
    while pending:
        for events in wait_any(pending, 60):
            if event := events.get(60):
                seen[events].append(int(event.payload))
            else:
                pending.remove(events)
    assert list(seen.values()) == [list(range(300))] * 2
    assert server.connections > 1


def test_a_replay_goes_on_after_a_cut_and_ends_where_it_would_have(server, create, connect):
    source = "[say('x' * 998) for _ in range(3000)]; say('end'); read(1); say('later'); read(1)"
    session = create(programs.raw(source))
    session.expect("end\n")
    expected, replay = list(connect("far").replay()), session.replay()
    first = next(replay)
    session.send("x")
    session.expect("later")
    server.cut()
    assert [first, *replay] == expected
    assert server.connections == 2


def test_each_run_happens_once_through_many_cuts(server, shell, cutting, tmp_path):
    cutting()
    for n in range(80):
        result = shell.run(f"echo {n} | tee -a {tmp_path}/log; (exit {n})", 60)
        assert (result.output, result.exit_code) == (f"{n}\n", n)
    assert (tmp_path / "log").read_text().split() == list(map(str, range(80)))
    assert server.connections > 2


@pytest.mark.parametrize("lost", ["request", "reply"])
def test_a_run_over_a_silent_link_happens_once(server, far, shell, lost, tmp_path):
    old = far_process(far)
    server.stall(upward=lost == "request")
    assert shell.run(f"echo once | tee -a {tmp_path}/log", 60).output == "once\n"
    assert (tmp_path / "log").read_text() == "once\n"
    assert not running(old)  # so the request cannot arrive late


@pytest.fixture
def unrecorded(real_zmx, far):
    """A shell that plain zmx made."""
    with contextlib.closing(pexpect.spawn(real_zmx, ["attach", "far", *programs.BASH])) as terminal:
        terminal.expect("bash-")
        terminal.send("\x1c")
        terminal.expect(pexpect.EOF)
    with Session.connect("far", zmx=far) as session:
        yield session


def test_without_a_recorder_a_run_in_flight_is_unknown_and_not_repeated(
    server, unrecorded, meanwhile, tmp_path
):
    server.cut()
    eventually(lambda: not unrecorded._host.current)
    unrecorded.run("true", 30)  # it waits for a link, but was never sent
    server.stall(upward=False)
    result = meanwhile(unrecorded.run, f"echo once >> {tmp_path}/log", 30)
    eventually((tmp_path / "log").exists)
    server.cut()
    assert isinstance(result.exception(), DeliveryUnknown)
    assert unrecorded.run(f"cat {tmp_path}/log", 30).output == "once\n"


def test_the_users_shared_connection_is_used_until_it_goes_silent(server, zmx, create):
    ssh = [*server.ssh, "-S", f"{zmx.socket_dir}/.shared"]
    with subprocess.Popen([*ssh, "-MN", server.host]) as master:
        try:
            eventually(Path(ssh[-1]).exists)
            session = create(["cat"], zmx=Zmx(**server.options | {"ssh": ssh}))
            assert server.connections == 1
            server.stall()
            assert (session.screen().text, server.connections) == ("", 2)
        finally:
            master.terminate()


def test_a_job_goes_on_where_it_was(server, shell):
    job = shell.start("echo a1; echo a2; read x; echo a3; read x; (exit 4)")
    text, number = iter(job), re.compile(r"a(\d)")
    seen = next(text)
    assert job.expect(number).groups == ("1",)
    server.cut()
    assert job.expect(number).groups == ("2",)
    shell.sendline()
    server.cut()
    assert (job.expect(number).groups, job.done) == (("3",), False)
    shell.sendline()
    server.cut()
    assert (job.wait().exit_code, seen + "".join(text)) == (4, job.wait().output)


def test_input_in_flight_is_unknown_and_never_repeated(server, create, connect, meanwhile):
    session = create(ECHO)
    session.expect("ready\n")
    beside = connect("far")
    server.stall(upward=False)
    sending = meanwhile(session.send, "once ")
    beside.expect("once ")
    server.cut()
    assert isinstance(sending.exception(), DeliveryUnknown)
    session.screen()
    session.send("end")
    assert session.expect("end").before == "once "


def test_while_the_host_is_away_nothing_is_sent_and_nothing_is_missing(server, far, create):
    session = create(ECHO)
    screen = session.wait_idle(0.05)
    server.reachable = False
    server.cut()
    assert far.state("far") is State.UNKNOWN
    with pytest.raises(InputRefused, match="nothing was sent"):
        session.send("never", timeout=0)
    with pytest.raises(SessionUnreachable):
        far.list()
    assert (session.status, session.last_screen) == (None, screen)
    server.reachable = True
    assert "never" not in session.screen().text


def test_a_key_that_is_withdrawn_ends_a_wait_without_limit(server, create, meanwhile):
    session = create(["cat"])
    waiting, any_of = meanwhile(session.wait), meanwhile(wait_any, [session])
    (server.folder / "authorized_keys").write_text("")
    server.cut()
    assert "refused the key" in str(waiting.exception())
    assert any_of.result() == [session]


def test_a_far_process_that_is_killed_or_stopped_is_replaced(far, create, meanwhile):
    session = create(["cat"])
    waiting = meanwhile(session.expect, "back")
    psutil.Process(far_process(far)).kill()
    far.list()
    psutil.Process(stopped := far_process(far)).suspend()
    eventually(lambda: not running(stopped), 30)
    session.screen()
    session.sendline("back")
    assert waiting.result().text == "back"


def test_a_program_that_ended_meanwhile_gives_its_status(server, create, connect):
    session = create(["sh", "-c", "read x; echo last words; exit 3"])
    server.cut()
    connect("far").sendline()
    assert session.expect("last words")
    assert session.wait() == ExitStatus(3)


def test_a_new_session_of_the_same_name_is_not_taken_for_the_old(server, zmx, create, connect):
    session = create(["cat"])
    server.cut()
    connect("far").kill()
    with Session.create("far", ["cat"]):
        with pytest.raises(SessionExited):
            session.screen()
        session.kill()
        assert zmx.state("far") is State.ALIVE


def test_a_long_before_moves_only_when_read_and_outlasts_link_and_handle(server, create):
    source = "[os.write(1, (c * 99 + b'\\n') * 10_000 + b'end') for c in (b'a', b'b')]; read(1)"
    with create(programs.raw(source)) as session:
        session.expect("ready\n")
        first, second = session.expect("end"), session.expect("end")
    assert server.moved < 50_000
    assert first.before == ("a" * 99 + "\n") * 10_000
    server.cut()
    assert second.before == ("b" * 99 + "\n") * 10_000


def test_a_before_that_is_gone_is_an_error(server, create):
    session = create(programs.raw("os.write(1, b'a' * 100_000 + b'end'); read(1)"), keep=0)
    match = session.expect("end")
    server.cut()
    with pytest.raises(OutputLost):
        _ = match.before


def test_ctrl_c_in_an_expect_consumes_nothing(create):
    session = create(ECHO)
    session.wait_for("ready")
    with ctrl_c_once(lambda: any(each.sent for each in [*session._calls])):
        session.expect("word")
    session.send("word")
    assert session.expect("word", 10).before == "ready\n"


def test_ctrl_c_in_a_wait_for_an_event_loses_none_and_keeps_the_link(server, create):
    session = create(ECHO)
    session.expect("ready\n")
    events = session.events(Osc)
    session.send("\x1b]7;one\a")
    assert events.get(30) == Osc(7, "one")
    with ctrl_c_once(lambda: any(each.sent for each in [*session._calls])):
        events.get()
    session.send("\x1b]7;two\a")
    assert (events.get(30), server.connections) == (Osc(7, "two"), 1)


def test_close_ends_calls_at_once_on_a_silent_link(server, create, meanwhile):
    session = create(["cat"])
    server.stall()
    calls = [meanwhile(session.wait), meanwhile(session.send, b"x" * (8 << 20))]
    eventually(lambda: len(session._calls) == 2 and all(each.sent for each in [*session._calls]))
    session.close()
    errors = [type(each.exception(link.SUSPECT)) for each in calls]
    assert errors == [SessionUnreachable, DeliveryUnknown]


def test_a_jobs_output_goes_on_when_its_start_is_no_longer_kept(server, create):
    shell = create(programs.BASH, keep=1 << 20)
    pieces, seen = iter(shell.start("seq 400000; read x; echo after")), ""
    while not seen.endswith("400000\n"):
        seen += next(pieces)
    server.cut()
    shell.screen()
    shell.sendline()
    assert "".join(pieces) == "\nafter\n"


def test_polling_the_status_finds_the_end_after_a_cut(server, create, connect):
    session = create(["sh", "-c", "read x; exit 3"])
    server.cut()
    connect("far").sendline()
    eventually(lambda: session.status == ExitStatus(3), 30)


def test_a_jobs_timeout_names_the_job_also_without_a_link(server, shell):
    job = shell.start("read x")
    server.reachable = False
    server.cut()
    for wait in (job.wait, lambda timeout: next(job.output(timeout))):
        with pytest.raises(WaitTimeout) as caught:
            wait(0)
        assert caught.value.job is job
    server.reachable = True


def test_a_stopped_recorder_stalls_no_input_after_a_cut(server, create):
    session = create(ECHO)
    session.wait_for("ready")
    (recorder := wire.recorder_of(session)).suspend()
    try:
        server.cut()
        eventually(lambda: not session._host.current)
        session.send("word")
    finally:
        recorder.resume()
    assert next(session.events(Output)).data.startswith(b"ready")
    assert session.expect("word").before == "ready\n"
