import contextlib
import os
import socket
import struct
import subprocess
import time

import pytest

from harness import wire
from harness.calls import AMPLE
from harness.programs import python
from zmxsession import (
    InvalidArgument,
    NotOwner,
    Session,
    SessionUnreachable,
    State,
    UnsupportedDaemon,
    WaitTimeout,
    Zmx,
    ZmxUnavailable,
)

INFO = struct.pack("<QiHH256s256sQQB7x", 0, 4321, 0, 0, b"", b"", 1, 0, 0)
needs_root = pytest.mark.skipif(os.geteuid(), reason="only root can give a file away")


def false_daemon(zmx, name, *answer):
    return wire.FalseDaemon(os.path.join(zmx.socket_dir, name), *answer)


def as_zmx_06(_request):
    return struct.pack("<BI3x", 6, len(INFO)) + INFO


def false_zmx(folder, text):
    path = folder / "zmx"
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_probe_gives_the_version_and_directory(zmx):
    probe = zmx.probe()
    assert probe.version >= "0.7.0"
    assert probe.socket_dir == zmx.socket_dir


def test_the_directory_is_chosen_as_zmx_does_and_read_once(monkeypatch):
    chosen = []
    for name in ("TMPDIR", "XDG_RUNTIME_DIR", "ZMX_DIR"):
        monkeypatch.delenv(name, raising=False)
    for name in ("UNRELATED", "TMPDIR", "XDG_RUNTIME_DIR", "ZMX_DIR"):
        monkeypatch.setenv(name, "/x/")
        chosen.append(Zmx())
    uid = os.getuid()
    assert [z.socket_dir for z in chosen] == [f"/tmp/zmx-{uid}", f"/x/zmx-{uid}", "/x/zmx", "/x"]


def test_a_missing_zmx_names_both_ways_out(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ZmxUnavailable, match="not on PATH.*install zmx.*ZMXSESSION_BUILTIN=1"):
        Session.create("a", ["cat"], zmx=Zmx("/tmp/zmx-never-made"))
    assert not os.path.exists("/tmp/zmx-never-made")


@pytest.mark.parametrize(
    ("text", "mode", "cause"),
    [
        ("printf 'zmx\\t0.6.0\\n'", 0o755, "is zmx 0.6.0.*upgrade"),
        ("echo broken >&2; exit 3", 0o755, "status 3: 'broken'"),
        ("", 0o644, "cannot be run .Permission denied"),
    ],
)
def test_an_unusable_zmx_gives_its_true_cause(tmp_path, monkeypatch, text, mode, cause):
    false_zmx(tmp_path, text).chmod(mode)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ZmxUnavailable, match=cause):
        Zmx(tmp_path).probe()


def test_a_forks_version_is_accepted(tmp_path):
    binary = false_zmx(tmp_path, "printf 'zmx\\t\\t1.0.1+build\\nghostty_vt\\tx\\n'")
    assert Zmx(tmp_path, binary).probe().version == "1.0.1+build"


@pytest.mark.parametrize("variable", ["ZMX_DIR", "XDG_RUNTIME_DIR"])
@pytest.mark.local("it sets this process's variables")
def test_an_unusable_directory_names_its_variable(zmx_options, monkeypatch, variable):
    monkeypatch.delenv("ZMX_DIR")
    monkeypatch.setenv(variable, "/dev/null/d")
    with pytest.raises(ZmxUnavailable, match=f"/dev/null/d.*from {variable}"):
        Session.create("a", ["cat"], zmx=Zmx(**zmx_options))


@pytest.mark.parametrize("name", ["", "../x", "logs", "--help", "a*", "a\x1b[m", ".zmxsession"])
def test_a_bad_name_is_refused(zmx, name):
    with pytest.raises(InvalidArgument, match="a name cannot"):
        Session.create(name, ["cat"])
    assert os.listdir(zmx.socket_dir) == []


def test_a_name_may_fill_the_socket_path_and_no_more(zmx, zmx_session):
    budget = (107 if os.uname().sysname == "Linux" else 103) - len(zmx.socket_dir) - 1
    name = "好 ." + "x" * (budget - 5)
    with pytest.raises(InvalidArgument, match=f"leaves {budget} bytes.*ZMX_DIR"):
        Session.create(name + "x", ["cat"])
    assert zmx_session(["sh", "-c", "exit 4"], name=name).wait(10).code == 4


def test_stuck_daemons_are_asked_at_once_and_left_alone(zmx, zmx_session):
    live = zmx_session(["cat"], name="live")
    with contextlib.ExitStack() as stack:
        stuck = [stack.enter_context(false_daemon(zmx, f"stuck{n}")) for n in range(10)]
        began = time.monotonic()
        rows = zmx.list(timeout=AMPLE)
        assert time.monotonic() - began < 9 * AMPLE  # one after another, they would take ten
    assert [row.state for row in rows] == [State.ALIVE] + [State.UNKNOWN] * 10
    assert (rows[0].pid, rows[0].clients) == (live.pid, 1)
    assert {len(each.received) for each in stuck} == {9}


def test_a_frozen_daemon_is_unknown_and_recovers(zmx, zmx_session, tmp_path):
    session = zmx_session(["cat"], name="a", labels={"k": "v"})
    with wire.frozen(wire.daemon_of(session)):
        assert zmx.state("a", timeout=0.1) is State.UNKNOWN
        with pytest.raises(SessionUnreachable):
            Session.open("a", ["touch", tmp_path / "ran"], timeout=0.2)
        with pytest.raises(SessionUnreachable):
            session.kill(timeout=0.1)
        with pytest.raises(WaitTimeout):
            session.history("html", timeout=0.1)
    assert (session.history(), session.labels) == ("", {"k": "v"})  # not the late HTML reply
    session.sendline("x")
    session.expect("x\nx\n")
    assert not (tmp_path / "ran").exists()


def test_a_stale_socket_is_missing_and_is_replaced(zmx, zmx_session):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(os.path.join(zmx.socket_dir, "a"))
    assert (zmx.state("a"), zmx.list()) == (State.MISSING, [])
    assert zmx_session(["true"], name="a").wait(10).code == 0


def test_every_version_is_told_apart_in_one_folder_under_a_flood(zmx, zmx_session):
    flood = python("while True: os.write(1, b'x'); time.sleep(0.0001)")
    zmx_session(flood, name="a")
    for name, dialect in (("b", "0.7"), ("c", "1.0")):
        Session.create(name, flood, zmx=Zmx(builtin=dialect)).close()
    with (
        false_daemon(zmx, "d", as_zmx_06) as old,
        false_daemon(zmx, "e", lambda _: b"\x06\x02" + bytes(6)),
    ):
        for _ in range(20):
            rows = zmx.list(timeout=10)
            assert [row.state for row in rows] == [State.ALIVE] * 4 + [State.UNKNOWN]
            assert [bool(row.problem) for row in rows] == [False] * 3 + [True] * 2
        with pytest.raises(UnsupportedDaemon, match="0.6 or older.*zmx kill d.*recreate"):
            Session.open("d", ["cat"])
        with pytest.raises(UnsupportedDaemon, match="neither"):
            Session.connect("e")
        assert b"\x12" not in old.received


def test_a_real_06_daemon_is_refused(zmx, real_zmx):
    if not (old := os.environ.get("ZMXSESSION_OLD_ZMX")):
        pytest.skip("set ZMXSESSION_OLD_ZMX to a zmx 0.6 binary")
    with pytest.raises(ZmxUnavailable, match="upgrade"):
        Zmx(binary=old).probe()
    subprocess.run([old, "attach", "a", "cat"], input=b"", capture_output=True)
    try:
        assert "0.6" in zmx.info("a").problem
        with pytest.raises(UnsupportedDaemon, match="recreate"):
            Session.connect("a")
    finally:
        subprocess.run([old, "kill", "a"], capture_output=True)


@needs_root
def test_another_users_directory_is_refused(tmp_path):
    os.chown(tmp_path, 12345, -1)
    with pytest.raises(ZmxUnavailable, match="another user"):
        Zmx(tmp_path).list()


@needs_root
def test_another_users_daemon_is_sent_nothing(zmx):
    path = os.path.join(zmx.socket_dir, "a")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path)
        os.seteuid(12345)
        try:
            server.listen()
        finally:
            os.seteuid(0)
        with pytest.raises(NotOwner, match="another user"):
            Session.connect("a")
        with server.accept()[0] as accepted:
            assert accepted.recv(1) == b""
