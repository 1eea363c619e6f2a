import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import contents_of, eventually, files_of, running, wire
from harness.programs import BASH, python, raw
from zmxsession import ExitStatus, LaunchFailed, SessionExited, State, UnsupportedDaemon
from zmxsession._deadline import Deadline
from zmxsession._protocol.frames import Tag


@pytest.fixture
def record(zmx, zmx_session):
    """The record of the session `a`, which ended while nobody was connected."""
    with zmx_session(
        ["sh", "-c", "printf '\\033[1mlast\\033[m'; exec sleep 100"], name="a", owner="me"
    ) as session:
        session.expect("last")
    os.kill(session.pid, signal.SIGTERM)
    eventually(lambda: [f for f in files_of(zmx) if "/output/" not in f] == [".zmxsession/a.exit"])
    return Path(zmx.socket_dir, ".zmxsession/a.exit")


def test_an_ending_that_nobody_saw_is_on_record(record, zmx, connect):
    (row,) = zmx.list()
    assert (row.state, row.status, row.owner) == (State.EXITED, ExitStatus(None, 15), "me")
    finished = connect("a", owner="me")
    assert (finished.wait(0), finished.history(), finished.others) == (row.status, "last", 0)
    assert "\x1b[1m" in finished.history("vt")
    assert "bold" in finished.history("html")
    assert finished.wait_for("last")
    with pytest.raises(SessionExited):
        finished.send("x")
    assert (record.stat().st_mode & 0o777, record.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_recording_and_the_status_outlast_a_cleaner_of_temporary_files(start, zmx, connect):
    session = start(raw("read(1); say('later'); read(1); sys.exit(3)"))
    session.transcript()
    position, folder = session.position, Path(zmx.socket_dir, ".zmxsession")
    with wire.frozen(wire.recorder_of(session)):
        shutil.rmtree(folder)
    session.send("x")
    eventually(lambda: b"later\r\n" in b"".join(contents_of(folder)))
    assert connect(session.name).transcript(position) == "later\n"
    session.send("x")
    assert session.wait(10) == ExitStatus(3)


def test_kill_clears_the_record(record, zmx, connect):
    connect("a").kill()
    assert (zmx.state("a"), files_of(zmx)) == (State.MISSING, [])


def test_a_new_session_clears_the_record_and_a_failed_one_does_not(record, zmx_session, connect):
    finished = connect("a")
    with pytest.raises(LaunchFailed):
        zmx_session(["no-such-program"], name="a")
    assert record.exists()
    zmx_session(["cat"], name="a")
    eventually(lambda: not record.exists())
    assert finished.history() == "last"


def test_a_record_is_swept_after_a_day(record, zmx):
    os.utime(record, (time.time() - 23 * 3600,) * 2)
    assert len(zmx.list()) == 1
    os.utime(record, (time.time() - 25 * 3600,) * 2)
    assert (zmx.list(), files_of(zmx)) == ([], [])


def test_a_record_of_format_1_opens_whole(zmx, connect):
    folder = Path(zmx.socket_dir, ".zmxsession")
    folder.mkdir(0o700)
    shutil.copyfile(Path(__file__).parent.parent / "data/format-1.exit", folder / "a.exit")
    session = connect("a", owner="me")
    assert (session.wait(0), session.labels, session.size) == (ExitStatus(7), {"k": "v"}, (10, 40))
    assert session.history() == session.screen().text == "one\n二"


def test_a_record_of_a_newer_format_is_unknown_and_kept(record, zmx, connect):
    record.write_bytes(record.read_bytes().replace(b"exit 2", b"exit 3", 1))
    assert zmx.state("a") is State.UNKNOWN
    with pytest.raises(UnsupportedDaemon, match="newer zmxsession"):
        connect("a")
    assert record.read_bytes().startswith(b"zmxsession-exit 3")
    record.unlink()


def test_kill_ends_every_process_of_the_session_but_one_that_left(zmx_session, zmx, connect):
    session = zmx_session(BASH)
    other = connect(session.name)
    root = os.getsid(session.pid)
    output = session.run(
        "sleep 100 & echo =$!; (trap '' HUP; exec sleep 100) & echo =$!", 10
    ).output
    # One write, since the shell prints its prompt meanwhile.
    leaver = r"import os, time; os.fork() or (os.setsid(), os.write(1, b'left %d\n' % os.getpid()), time.sleep(100))"
    session.sendline(f'trap "" HUP; {python("")[0]} -c "{leaver}"')
    left = int(session.expect(re.compile(r"left (\d+)\n")).groups[0])
    try:
        session.kill()
        jobs = [int(pid) for pid in re.findall(r"=(\d+)", output)]
        assert [running(pid) for pid in (root, session.pid, *jobs, left)] == [False] * 4 + [True]
    finally:
        os.kill(left, signal.SIGKILL)
    assert (zmx.state(session.name), files_of(zmx)) == (State.MISSING, [])
    assert session.wait(0) == other.wait(10) == ExitStatus(None, signal.SIGKILL)


def test_kill_works_on_a_closed_handle(zmx_session, zmx):
    with zmx_session(["cat"]) as session:
        pass
    session.kill()
    assert not running(session.pid)
    assert zmx.list() == []


def test_a_kill_by_zmx_ends_the_program_and_claims_no_status(start, zmx):
    session = start(["sh", "-c", "trap '' HUP; echo ready; exec sleep 100"])
    with wire.client(zmx, session.name) as client:
        client.send_last((Tag.KILL, b""), deadline=Deadline(10))
    assert session.wait(10) == ExitStatus(None, None)
    eventually(lambda: not running(session.pid) and files_of(zmx) == [])


def test_a_program_cannot_fake_its_own_end(start):
    session = start(
        python("os.write(1, b'\\x1b]7770;EXIT%d\\a' % os.getppid()); say('ready'); read(1)")
    )
    assert session.status is None
