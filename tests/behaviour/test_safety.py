"""What must not reach a program, who must not be signalled, and a system that runs short."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from harness import running, wire
from harness.programs import python
from zmxsession import Session, SessionExited
from zmxsession._protocol import frames
from zmxsession._protocol.frames import Dialect, Tag

SHOWS_TERMINAL = python("""
    import shutil
    while True:
        names = "COLUMNS LINES TMUX KITTY_WINDOW_ID TERM".split()
        say(tuple(shutil.get_terminal_size()), *map(os.environ.get, names)); read(1)
""")


def test_the_callers_terminal_is_not_inherited_but_can_be_passed(zmx_session, monkeypatch):
    for name, value in {
        "COLUMNS": 203,
        "LINES": 57,
        "TMUX": 1,
        "KITTY_WINDOW_ID": 1,
        "TERM": "dumb",
    }.items():
        monkeypatch.setenv(name, str(value))
    session = zmx_session(SHOWS_TERMINAL, size=(30, 90))
    session.expect("(90, 30) None None None None xterm-256color")
    session.resize(20, 70)
    session.sendline()
    session.expect("(70, 20)")
    passed = zmx_session(SHOWS_TERMINAL, extra_env={"COLUMNS": "50", "TERM": "vt100"})
    passed.expect("(50, 24) 50 None None None vt100")


@pytest.mark.one_dialect
def test_the_fixtures_give_the_requested_size_under_xdist(zmx, pytester):
    pytester.makepyfile(f"""
        def test_it(zmx_session):
            zmx_session({SHOWS_TERMINAL!r}, size=(30, 90)).expect("(90, 30)")
    """)
    pytester.runpytest_subprocess("-n", "1").assert_outcomes(passed=1)


@pytest.mark.parametrize("options", [{"extra_env": {"SECRET": None}}, {"env": {}}])
def test_what_the_program_does_not_get_the_daemon_does_not_get(zmx, monkeypatch, options):
    monkeypatch.setenv("SECRET", "hunter2")
    with Session.create("a", ["cat"], **options) as session:
        daemon = wire.daemon_of(session)
        assert not any("SECRET" in p.environ() for p in (daemon, *daemon.children(recursive=True)))


@pytest.fixture
def bystander():
    """The leader of a session of its own, with "zmx" and the name in its parent's command line."""
    source = "import subprocess as s; p = s.Popen(['sleep', '100'], start_new_session=True); print(p.pid, flush=True); p.wait()"
    command = [sys.executable, "-c", source, "zmx", "attach", "a"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        process = psutil.Process(int(parent.stdout.readline()))
        yield process
        process.kill()


def reporting(root):
    """Answers as a daemon in another PID namespace does, whose root is `root` only there."""
    info = frames.INFO.pack(0, root, 0, 0, b"", b"", 1, 0, 0, 0)
    replies = {
        Tag.INFO: (Tag.INFO, info),
        Tag.LABEL_GET: (Tag.LABEL_DATA, b"zmxsession.pid=%d" % root),
    }

    def answer(data):
        asked = frames.Decoder(Dialect.OLD).feed(data)
        return frames.encode(Dialect.OLD, *(replies[tag] for tag, _ in asked if tag in replies))

    return answer


def test_a_pid_from_another_namespace_is_never_signalled(zmx, connect, bystander):
    with wire.FalseDaemon(f"{zmx.socket_dir}/a", reporting(bystander.pid)):
        session = connect("a")
        with pytest.raises(SessionExited, match="not running here"):
            session.signal(signal.SIGKILL)
        with pytest.raises(ConnectionError):
            session.kill(timeout=0.3)  # this daemon ignores Kill
    session.wait(10)
    session.kill()
    assert running(bystander.pid)


@pytest.mark.parametrize("proof", [b"", b"another-boot/1"])
def test_a_record_from_elsewhere_signals_nobody(zmx, connect, bystander, proof):
    fields = {
        "root": bystander.pid,
        "created": 1,
        "pid": 2,
        "returncode": 0,
        "ended": 2**31,
        "rows": 1,
        "columns": 1,
    }
    fields = {key: b"%d" % value for key, value in fields.items()} | {"proof": proof, "labels": b""}
    os.mkdir(f"{zmx.socket_dir}/.zmxsession", 0o700)
    with open(f"{zmx.socket_dir}/.zmxsession/a.exit", "wb") as file:
        file.write(b"zmxsession-exit 1\n")
        file.writelines(b"%s %d\n%s\n" % (k.encode(), len(v), v) for k, v in fields.items())
    connect("a").kill()
    assert (running(bystander.pid), zmx.list()) == (True, [])


def test_running_out_of_descriptors_anywhere_is_a_zmx_error(script, zmx):
    source = """
        import resource, zmxsession
        session = Session.create("a", ["sh"])
        calls = [
            lambda: Session.create("b", ["cat"]).kill(), lambda: Session.connect("a").close(),
            lambda: session.run("true", 10), lambda: session.others, session.screen, session.interrupt,
        ]
        ZmxError, causes = zmxsession.ZmxError, set()
        for call in calls:
            call()
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        for call in calls:
            for spare in range(16):
                os.close(lowest := os.open("/", os.O_RDONLY))
                resource.setrlimit(resource.RLIMIT_NOFILE, (lowest + spare, hard))
                try:
                    call()
                    break
                except ZmxError as error:
                    causes.add("Too many open files" in str(error) or str(error))
                finally:
                    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
                    if zmxsession.Zmx().state("b").value != "missing":
                        try: Session.connect("b").kill()
                        except LookupError: pass
        print(causes)
    """
    assert script(source).stdout.read() == "{True}\n"


@pytest.mark.parametrize(("ps", "cause"), [("/no/ps", "No such file"), ("/bin/ls", "ls: ")])
def test_a_ps_that_cannot_run_is_a_zmx_error(ps, cause):
    source = f"""
import subprocess, sys; sys.platform = "darwin"
from zmxsession import ZmxError
from zmxsession._host import processes
processes._PS = {ps!r}
try: processes.prove(1, 1)
except ZmxError as error: print(error)
"""
    assert cause in subprocess.check_output([sys.executable, "-c", source], text=True)
