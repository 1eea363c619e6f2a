"""Sessions that have no recorder: those of version 0.1.0, and of plain zmx."""

import os
import subprocess
import sys

import pytest

from harness import eventually, files_of, released
from harness.programs import BASH, raw
from zmxsession import ExitStatus, Gap, InputRefused, Output, OutputLost, Result, State, WaitTimeout


@pytest.fixture
def old_create(zmx, tmp_path):
    """Creates a session with version 0.1.0."""
    if not released.unpack(released.FORMAT_1, tmp_path):
        pytest.skip("needs the repository's history")

    def create(name, argv):
        source = """if True:
            import sys, zmxsession
            assert zmxsession.__version__ == "0.1.0"
            zmxsession.Session.create(
                sys.argv[1], sys.argv[2:], size=(10, 40), owner="me", labels={"k": "v"}
            )
        """
        env = os.environ | {"PYTHONPATH": str(tmp_path)}
        subprocess.run([sys.executable, "-Pc", source, name, *argv], env=env, check=True)

    return create


@pytest.fixture
def plain_create(zmx):
    def create(name, argv):
        _, command, env = zmx._daemon(10, os.environ)
        subprocess.run([*command, "attach", name, *argv], env=env, input=b"", capture_output=True)

    return create


def test_a_live_session_of_0_1_0_works_to_its_end(old_create, connect, zmx):
    old_create("a", BASH)
    session = connect("a", owner="me")
    assert (session.labels, session.size, session.others) == ({"k": "v"}, (10, 40), 0)
    assert session.run("echo one; (exit 4)", 10).output == "one\n"
    assert session.resize(12, 50)
    session.sendline("echo t''wo; exit 3")
    session.wait_for("two")
    assert session.wait(10) == connect("a").wait(10) == ExitStatus(3)
    assert "two" in connect("a").screen().lines
    session.kill()
    assert files_of(zmx) == []


def test_an_exit_record_of_0_1_0_opens_whole(old_create, connect, zmx):
    old_create("a", ["sh", "-c", r"seq 30; printf '\033[1m好'; exit 7"])
    eventually(lambda: files_of(zmx) == [".zmxsession/a.exit"])
    assert (zmx.state("a"), zmx.info("a").status) == (State.EXITED, ExitStatus(7))
    session = connect("a", owner="me")
    assert session.history().split() == [*map(str, range(1, 31)), "好"]
    assert "bold" in session.history("html")
    screen = session.screen()
    assert (screen.lines[0], screen.lines[-1], screen.cell(9, 0).bold) == ("22", "好", True)
    with pytest.raises(OutputLost):
        session.transcript()


def test_without_a_recorder_positions_work_in_one_handle_and_are_a_gap_in_another(
    plain_create, connect
):
    plain_create("a", ["cat"])
    session = connect("a")
    began = session.position
    session.sendline("x")
    session.expect("x\nx\n")
    assert (session.position - began, session.transcript(began)) == (6, "x\nx\n")
    for since in (0, began):
        events = connect("a", since=since).events(Output, Gap, timeout=10)
        session.send("y")
        assert [next(events), next(events)] == [Gap(), Output(b"y")]


def test_a_screen_cut_from_history_says_so_until_it_is_cleared(plain_create, connect):
    plain_create(
        "a", raw(r"[say(n) for n in range(50)]; read(1); say('\x1b[H\x1b[2Jnew'); read(1)")
    )
    eventually(lambda: connect("a").history().endswith("49"))
    session = connect("a")
    is_old = session._reader.dialect.value == "0.7"
    assert (session.screen().lines[0], session.screen().exact) == ("27", not is_old)
    with pytest.raises(WaitTimeout) as caught:
        session.wait_for("never", 0)
    assert ("not exact" in str(caught.value)) == is_old
    session.sendline()
    session.wait_for("new")
    assert (session.screen().lines, session.screen().exact) == (("new",), True)


def test_a_short_history_and_the_alternate_screen_are_exact(plain_create, connect):
    plain_create(
        "a",
        raw(
            r"read(1); os.write(1, b'\x1b[?1049h\x1b[3;2Hfull\x1b[H'); read(1); say('\x1b[?1049lback'); read(1)"
        ),
    )
    for key, text in (("", "ready"), ("x", "\n\n full")):
        connect("a").send(key)
        eventually(lambda text=text: connect("a").history() == text)
        session = connect("a")
        assert (session.screen().text, session.screen().exact) == (text, True)
    session.send("x")
    session.wait_for("ready\nback")


def test_without_a_recorder_one_handle_answers_a_cursor_query(plain_create, connect):
    plain_create(
        "a", raw(r"read(1); os.write(1, b'\x1b[5;7H\x1b[6n'); say(read_until(b'R')); say(read(1))")
    )
    handles = [connect("a") for _ in range(3)]
    handles[0].wait_for("ready")
    handles[-1].send("?")
    handles[-1].expect(r"b'\x1b[5;7R'")
    handles[-1].send("x")
    handles[-1].expect("b'x'")


@pytest.mark.parametrize("maker", ["old_create", "plain_create"])
def test_jobs_run_without_a_recorder(request, maker, connect):
    request.getfixturevalue(maker)("a", BASH)
    first = connect("a")
    job = first.start("read x; echo $x; false")
    second = connect("a")
    with pytest.raises(InputRefused):
        second.run("echo early", 0.2)
    second.sendline("answer")
    assert job.wait(10) == Result("answer\nanswer\n", 1)
    assert second.run("echo $x", 10) == Result("answer\n", 0)
    assert second.job(job.id).exit_code == 1
    third = connect("a")
    assert third.job() is None
    assert third.run("echo again", 10) == first.run("echo again", 10) == Result("again\n", 0)


def test_run_waits_for_a_command_that_0_1_0_left_running(old_create, connect, tmp_path):
    old_create("a", BASH)
    source = "import sys, zmxsession; zmxsession.Session.connect('a').run(sys.argv[1])"
    argv = [sys.executable, "-c", source, f"cd {tmp_path}; cat >file"]
    with subprocess.Popen(argv, cwd=tmp_path) as caller:
        try:
            eventually((tmp_path / "file").exists)
        finally:
            caller.kill()
    session = connect("a")
    with pytest.raises(InputRefused, match="cat"):
        session.run("echo early", 0.2)
    session.press("C-d")
    assert session.run("cat file", 10) == Result("", 0)
