"""zmx 1.0's rules, and daemons that lack an ability."""

import os

import psutil
import pytest

from harness import eventually, files_of, running, wire
from harness.faulty import zmx_that_ignores
from harness.person import OWN_COMMAND
from harness.programs import BASH, SIZES, raw
from zmxsession import Output, Result, Session, UnsupportedDaemon, Zmx
from zmxsession._daemon import connection, launch
from zmxsession._deadline import Deadline
from zmxsession._protocol.frames import PING, Tag

only_builtin = pytest.mark.builtin("1.0")


@pytest.mark.builtin("1.0.1", "1.0")
def test_the_main_job_with_and_without_subscriptions(zmx_session, connect, zmx):
    session = zmx_session(BASH)
    root, other = os.getsid(session.pid), connect(session.name)
    assert other.run("echo one", 10) == Result("one\n", 0)
    wire.detach_all(zmx, session.name)
    session.history()
    session.sendline("echo t''wo; exit 3")
    session.expect("two")
    assert (session.wait(10).code, other.wait(10).code) == (3, 3)
    eventually(lambda: not running(root))


@pytest.mark.builtin("1.0.1", "1.0")
def test_from_1_0_2_only_subscribers_get_output(start, zmx, daemon):
    session, passed = start(SIZES), []
    with wire.client(zmx, session.name) as client:
        session.send("x")
        session.expect("got")
        client.send(PING)
        client.take(Tag.INFO, Deadline(10), passed)
    assert bool(passed) == (daemon == "1.0.1")


def test_only_a_connection_that_needs_output_subscribes(zmx, zmx_session, monkeypatch, daemon):
    session, sent, send = zmx_session(["cat"]), [], connection.Connection.send
    monkeypatch.setattr(
        connection.Connection,
        "send",
        lambda self, *frames: sent.extend(tag for tag, _ in frames) or send(self, *frames),
    )
    zmx.list()
    session.resize(10, 10)
    assert Tag.TAIL not in sent
    Session.connect(session.name).close()
    assert sent.count(Tag.TAIL) == (session._reader.dialect.value == "1.0")


@only_builtin
@pytest.mark.parametrize(
    ("tag", "cause"),
    [(Tag.TAIL, "sends no output"), (Tag.RESIZE, "size at 24x120"), (Tag.SEND, "no input")],
)
def test_a_daemon_that_lacks_an_ability_starts_nothing(zmx, tmp_path, monkeypatch, tag, cause):
    if tag == Tag.SEND:
        monkeypatch.setattr(launch, "_INPUT_WAIT", 0.2)
    faulty = Zmx(binary=zmx_that_ignores(tag, tmp_path))
    with pytest.raises(UnsupportedDaemon, match=cause):
        Session.create("a", ["touch", tmp_path / "ran"], size=(9, 50), zmx=faulty, timeout=None)
    eventually(lambda: files_of(zmx) == [])
    assert not (tmp_path / "ran").exists()


@only_builtin
def test_the_launcher_leaves_a_daemon_that_will_not_be_killed(zmx, tmp_path):
    faulty = Zmx(binary=zmx_that_ignores(Tag.KILL, tmp_path))
    with Session.create("a", ["cat"], zmx=faulty) as session:
        root = os.getsid(session.pid)
        session.press("C-d")
        assert session.wait(10).code == 0
    eventually(lambda: not running(root), 60)


def test_the_proof_leaves_no_trace(zmx_session):
    session = zmx_session(["sh", "-c", "read x; printf end"], size=(9, 50))
    assert (session.history(), session.screen().cursor) == ("", (0, 0))
    session.sendline()
    assert b"".join(event.data for event in session.events(Output)) == b"\r\nend"


@only_builtin
def test_1_0_reports_focus_and_answers_again_once_the_person_has_left(start, person):
    session = start(raw(r"""
        os.write(1, b"\x1b[?1004h"); say("on")
        say(read(3)); say(read(3)); os.write(1, b"\x1b[c"); say(read_until(b"c"))
    """))  # fmt: skip
    session.expect("on")
    human = person(session.name, command=OWN_COMMAND)
    session.expect(r"b'\x1b[I'")
    human.leaves()
    session.expect(r"b'\x1b[O'" "\n" r"b'\x1b[?62;22c'")


@only_builtin
def test_the_built_in_daemon_drops_a_client_that_stops_reading(start, script):
    session = start(
        raw("read(1); [os.write(1, bytes(1 << 20)) for _ in range(120)]; say('end'); read(1)")
    )
    source = """
        from zmxsession import Gap
        gaps = Session.connect(sys.argv[1]).events(Gap); print(flush=True)
        print(next(gaps))
    """
    client, daemon = script(source, session.name), wire.daemon_of(session)
    client.stdout.readline()
    before = daemon.memory_info().rss
    with wire.frozen(psutil.Process(client.pid)):
        session.send("x")
        session.wait_for("end", timeout=100)
        assert daemon.memory_info().rss - before < 80 << 20
    assert client.stdout.read().startswith("Gap(")
