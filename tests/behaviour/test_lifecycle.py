import os
import re
import signal
import subprocess
import sys
import time

import psutil
import pytest

from harness import contents_of, eventually, files_of, running, wire
from harness.programs import BASH, NAPS, python
from zmxsession import (
    ExitStatus,
    Gap,
    InvalidArgument,
    LaunchFailed,
    NotOwner,
    Output,
    Session,
    SessionExists,
    SessionExited,
    SessionNotFound,
    Startup,
    State,
    WaitTimeout,
    Zmx,
)
from zmxsession._daemon import launch


def test_the_first_output_and_the_exit_code_are_seen(zmx_session):
    session = zmx_session(["sh", "-c", "echo bye; exit 7"])
    assert session.expect("bye").before == ""
    assert session.wait(10) == session.status == ExitStatus(7, None)
    assert session.history() == session.screen().text == "bye"


def test_all_final_output_is_delivered_before_the_end(zmx_session):
    session = zmx_session(["seq", "100000"])
    session.wait(30)
    assert session.expect("100000\n").before.split() == [str(n) for n in range(1, 100000)]
    with pytest.raises(SessionExited, match="code 0"):
        session.expect("more")


def test_a_signal_is_reported_and_a_timeout_stops_nothing(zmx_session):
    session = zmx_session(["sleep", "100"])
    with pytest.raises(WaitTimeout):
        session.wait(0.01)
    assert psutil.Process(session.pid).name() == "sleep"
    session.signal(signal.SIGTERM)
    assert session.wait(10) == ExitStatus(None, signal.SIGTERM)


def test_the_end_is_seen_though_output_is_stopped_and_a_job_holds_the_terminal(start, zmx):
    session = start(["sh", "-c", "trap '' HUP; sleep 100 & echo ready; read x; exit 3"])
    session.send("\x13\r")
    assert session.wait(10).code == 3
    eventually(lambda: not os.path.exists(os.path.join(zmx.socket_dir, session.name)))
    session.kill()


def test_open_creates_then_joins_then_creates_again(zmx):
    with Session.open("a", ["cat"]) as first, Session.open("a", ["false"]) as second:
        assert (first.created, second.created, second.pid) == (True, False, first.pid)
        second.press("C-d")
        first.wait(10)
        with Session.open("a", ["cat"]) as third:
            assert third.created
            assert zmx.state("a") is State.ALIVE


def test_closing_leaves_the_program_running(zmx_session, connect):
    with zmx_session(["cat"]) as session:
        session.sendline("kept")
    assert connect(session.name).wait_for("kept\nkept")


def test_a_taken_name_is_left_alone(zmx_session, tmp_path):
    winner = zmx_session(["cat"], name="a", labels={"k": "1"})
    with pytest.raises(SessionExists):
        zmx_session(["touch", tmp_path / "ran"], name="a", labels={"k": "2"}, size=(5, 5))
    assert (winner.labels, winner.size, list(tmp_path.iterdir())) == ({"k": "1"}, (24, 120), [])


def test_losing_the_race_after_the_check_leaves_the_winner_alone(start, monkeypatch, tmp_path):
    winner = start(["sh", "-c", "echo ready; cat"], name="a", labels={"k": "1"})
    monkeypatch.setattr(launch, "_await_vacancy", lambda *_: None)
    monkeypatch.setattr(launch.Store, "clear", lambda _: None)
    with pytest.raises(SessionExists):
        Session.create("a", ["touch", tmp_path / "ran"], labels={"k": "2"}, size=(5, 5))
    assert (winner.labels, winner.size, list(tmp_path.iterdir())) == ({"k": "1"}, (24, 120), [])
    assert winner.history() == "ready"


def test_connect_never_creates(zmx):
    with pytest.raises(SessionNotFound, match="ZMX_DIR"):
        Session.connect("a")
    assert zmx.list() == []


@pytest.mark.parametrize("dies_in", ["_set_up", "Gate.release"])
def test_the_program_never_starts_if_its_creator_dies(script, zmx, tmp_path, dies_in):
    source = f"""
        from zmxsession._daemon import launch
        launch.{dies_in} = lambda *_: os._exit(9)
        Session.create("a", ["touch", sys.argv[1]])
    """
    assert script(source, tmp_path / "ran").wait() == 9
    eventually(lambda: zmx.list() == [] and files_of(zmx) == [])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("argv", "cwd", "cause"),
    [
        (["no-such-program"], None, "no-such-program"),
        (["/"], None, "Permission denied"),
        (["cat"], "/no/where", "/no/where"),
    ],
)
def test_a_failed_launch_names_its_cause_and_leaves_nothing(zmx, argv, cwd, cause):
    with pytest.raises(LaunchFailed, match=cause):
        Session.create("a", argv, cwd=cwd)
    assert zmx.state("a") is State.MISSING
    eventually(lambda: files_of(zmx) == [])


def test_the_program_is_found_as_a_shell_finds_it(zmx_session, tmp_path):
    for folder, mode in (("unusable", 0o644), ("first", 0o755), ("second", 0o755), (".", 0o755)):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "tool").write_text(f"#!/bin/sh\necho {folder}\n")
        (tmp_path / folder / "tool").chmod(mode)

    def found(name, path):
        return zmx_session([name], cwd=tmp_path, env={"PATH": path}).expect("\n").before

    assert found("tool", "/nowhere:/dev/null:unusable:first:second") == "first"
    assert found("tool", "/nowhere::first") == "."
    assert found("second/tool", "first") == "second"
    with pytest.raises(LaunchFailed, match="Permission denied"):
        found("tool", "/nowhere:unusable:/nowhere")
    with pytest.raises(LaunchFailed, match="No such file.*PATH"):
        found("missing", "/dev/null:first:/dev/null")
    assert zmx_session(["sh", "-c", "exit 3"], env={}).wait(10).code == 3


@pytest.mark.parametrize(
    "options",
    [
        {"argv": "echo hi"}, {"argv": []}, {"argv": ["a\0"]}, {"env": {"A=": "1"}}, {"env": {"A": 1}},
        {"size": (0, 80)}, {"owner": "a b"}, {"labels": {"k": "a b=c"}}, {"labels": {"cmd": "x"}},
        {"labels": {"zmxsession.owner": "me"}},
    ],
)  # fmt: skip
def test_bad_arguments_are_refused_before_anything_starts(zmx, options):
    with pytest.raises(InvalidArgument):
        Session.create("a", **{"argv": ["cat"], **options})
    assert os.listdir(zmx.socket_dir) == []


def test_a_script_with_crlf_line_ends_is_not_called_missing(zmx, tmp_path):
    (script := tmp_path / "script").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    script.chmod(0o755)
    with pytest.raises(LaunchFailed, match="CRLF"):
        Session.create("a", ["./script"], cwd=tmp_path)


def test_the_parent_of_a_linked_directory_is_that_of_its_target(zmx_session, tmp_path):
    (tmp_path / "real/inner").mkdir(parents=True)
    (tmp_path / "link").symlink_to("real/inner")
    zmx_session(["pwd", "-P"], cwd=tmp_path / "link/..").expect("/real\n")


def test_a_newcomers_mistakes_are_named(start):
    session = start(["sh", "-c", "echo ready; cat"])
    with pytest.raises(InvalidArgument, match="is a Zmx"):
        Session.connect(session.name, zmx="devbox")
    with pytest.raises(InvalidArgument, match="name of its own"):
        session.press(["Up", "Down"])
    with pytest.raises(InvalidArgument, match="are classes"):
        session.events([Output, Gap])


def test_the_socket_directory_may_start_at_home():
    assert Zmx("~/sockets").socket_dir == os.environ["HOME"] + "/sockets"


def test_creating_from_inside_a_session_touches_only_the_new_one(start, zmx, monkeypatch):
    outer = start(["sh", "-c", "echo ready; cat"], name="a")
    monkeypatch.setenv("ZMX_SESSION", "a")
    monkeypatch.setenv("ZMX_SESSION_PREFIX", "p")
    with Session.create(
        "b", ["sh", "-c", 'echo "[$ZMX_SESSION$ZMX_SESSION_PREFIX]"; cat']
    ) as inner:
        inner.expect("[]")
    assert [(row.name, row.state) for row in zmx.list()] == [("a", State.ALIVE), ("b", State.ALIVE)]
    assert outer.history() == "ready"


def test_env_replaces_and_extra_env_adds(zmx_session, zmx):
    session = zmx_session(["/usr/bin/env"], env={"A": "x y"}, extra_env={"B": "好" * 30_000})
    session.wait(10)
    lines = session.expect(re.compile(r"(?s).*")).text.splitlines()
    expected = {"A": "x y", "B": "好" * 30_000, "TERM": "xterm-256color", "ZMX_DIR": zmx.socket_dir}
    assert dict(line.split("=", 1) for line in lines) == expected


def test_command_and_environment_stay_private(start, zmx):
    session = start(["sh", "-c", "echo ready; cat", "secret-word"], extra_env={"K": "secret-word"})
    daemon = wire.daemon_of(session)
    for process in (daemon, *daemon.children()):
        assert "secret-word" not in f"{process.cmdline()}{process.environ()}"
    assert not any(b"secret-word" in stored for stored in contents_of(zmx.socket_dir))


def test_the_program_starts_as_from_a_shell(script, connect, tmp_path):
    report = python("""
        ignored = [n for n in range(1, 32) if signal.getsignal(n) == signal.SIG_IGN]
        say(*termios.tcgetwinsize(0), os.getcwd() == os.environ["PWD"] == sys.argv[1])
        say(os.getpgrp() == os.getpid() == os.tcgetpgrp(0), signal.pthread_sigmask(0, []))
        say(set(ignored) - {signal.SIGPIPE, signal.SIGXFSZ}, len(os.listdir("/dev/fd")), oct(os.umask(0)))
    """, tmp_path.resolve())  # fmt: skip
    source = """
        import signal
        signal.signal(signal.SIGINT, signal.SIG_IGN); signal.pthread_sigmask(0, [signal.SIGUSR1])
        os.umask(0o27); os.environ["PWD"] = "/"
        Session.create("a", sys.argv[2:], cwd=sys.argv[1], size=(50, 133)).wait()
    """
    assert script(source, tmp_path.resolve(), *report).wait() == 0
    assert connect("a").history() == "50 133 True\nTrue set()\nset() 4 0o27"


def test_sigpipe_is_not_left_ignored(zmx_session):
    assert zmx_session(["sh", "-c", "kill -PIPE $$"]).wait(10).signal == signal.SIGPIPE


def test_ctrl_c_ends_the_program(zmx_session):
    session = zmx_session(["sleep", "100"])
    session.press("C-c")
    assert session.wait(10).signal == signal.SIGINT


def test_a_shell_has_job_control(zmx_session):
    session = zmx_session(BASH)
    session.sendline("sh -c 'echo re$0; exec cat' ady")
    session.expect("ready")
    session.press("C-z")
    session.expect("Stopped")


@pytest.mark.parametrize("stop", ["", "read(2); os.kill(0, signal.SIGSTOP)"], ids=["key", "self"])
def test_no_key_leaves_the_program_stopped(start, stop):
    if "SIGSTOP" in stop and sys.platform != "linux":
        pytest.skip("only Linux shows who sent a SIGSTOP")
    session = start(python(f"""
        signal.signal(signal.SIGCONT, lambda *_: say("resumed")); say("ready"); {stop}
        {NAPS}
    """))  # fmt: skip
    session.send("z\r" if "SIGSTOP" in stop else "\x1a")
    session.expect("resumed")


def test_a_stop_from_outside_holds(start):
    session = start(["sh", "-c", "echo ready; exec cat"])
    session.signal(signal.SIGSTOP)
    session.sendline("x")
    with pytest.raises(WaitTimeout):
        session.expect("x\nx", timeout=0.3)
    session.signal(signal.SIGCONT)
    session.expect("x\nx")


@pytest.mark.local("preexec_fn")
def test_startup_choices(zmx_session):
    startup = Startup(echo=False, preexec_fn=lambda: os.umask(0o77), pid_label="pid", linger=0.5)
    session = zmx_session(["sh", "-c", "umask; read x"], startup=startup)
    assert (session.echo, session.labels) == (False, {"pid": str(session.pid)})
    session.expect("077")
    daemon, began = wire.daemon_of(session), time.monotonic()
    session.sendline()
    eventually(lambda: not running(daemon.pid))
    assert time.monotonic() - began >= 0.5


def test_labels_and_owner(zmx_session, connect, zmx):
    session = zmx_session(["cat"], name="a", owner="me", labels={"x": "1", "y": "2"})
    connect("a", owner="me").set_labels({"x.z": "3"}, y="")
    assert session.labels == zmx.info("a").labels == {"x": "1", "x.z": "3"}
    assert connect("a").owner == zmx.info("a").owner == "me"
    with pytest.raises(NotOwner, match="belongs to 'me'"):
        Session.open("a", ["cat"], owner="you")
    with pytest.raises(InvalidArgument):
        session.set_labels(x="1 zmxsession.owner=you")


def test_an_old_handle_never_reaches_a_new_session(zmx_session):
    old = None
    for number in range(20):
        session = zmx_session(["cat"], name="a")
        if old:
            with pytest.raises(SessionExited):
                old.sendline("stale")
            old.kill()
        session.sendline(str(number))
        assert session.expect(f"{number}\n{number}\n").before == ""
        session.kill()
        old = session


def test_a_session_that_plain_zmx_made_can_be_driven(zmx, connect):
    _, command, env = zmx._daemon(10, {})
    quiet = dict.fromkeys(("stdin", "stdout"), subprocess.DEVNULL)
    subprocess.run([*command, "attach", "a", "sh"], env=env, start_new_session=True, **quiet)
    session = connect("a")
    assert session.run("echo $$; stty size", 10).output == f"{session.pid}\n24 120\n"
    session.sendline("exit 3")
    assert session.wait(10) == ExitStatus(None, None)


def test_many_processes_that_open_one_name_start_one_program(script, tmp_path):
    source = """
        session = Session.open("a", ["sh", "-c", 'echo >>"$0"; echo ready; cat', sys.argv[1]], owner="me")
        session.wait_for("ready")
        print(session.created, session.pid)
    """
    answers = [
        p.communicate()[0].split() for p in [script(source, tmp_path / "n") for _ in range(6)]
    ]
    assert sorted(created for created, _ in answers) == ["False"] * 5 + ["True"]
    assert len({pid for _, pid in answers}) == 1
    assert (tmp_path / "n").read_text() == "\n"
