"""Each way in which a login can fail, and what a far host cannot make us do."""

import os
import socket
import subprocess
import sys
import tracemalloc
import venv

import execnet
import pytest

from harness import eventually, programs, sshd
from zmxsession import (
    InvalidArgument,
    OutputLost,
    Session,
    SessionUnreachable,
    State,
    Zmx,
    ZmxUnavailable,
    botmux,
)
from zmxsession._remote import link, ssh


def executable(path, source):
    path.write_text(source)
    path.chmod(0o755)
    return str(path)


def test_a_closed_port_is_named_and_the_state_is_unknown(server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        far = Zmx(host=server.host, ssh=[*server.ssh, "-p", str(unused.getsockname()[1])])
        with pytest.raises(SessionUnreachable, match="'testhost'.*Connection refused"):
            far.list()
        assert far.state("any") is State.UNKNOWN
        assert "Connection refused" in far.info("any").problem
        assert botmux.restore(["abc"], zmx=far) == {"abc": State.UNKNOWN}


def test_no_route(tmp_path):
    said = "ssh: connect to host devbox port 22: No route to host"
    mock = executable(tmp_path / "ssh", f"#!/bin/sh\necho '{said}' >&2; exit 255")
    with pytest.raises(SessionUnreachable, match="could not connect.*No route to host"):
        Session.create("a", ["cat"], zmx=Zmx(host="devbox", ssh=[mock]))


def test_no_ssh(tmp_path):
    with pytest.raises(ZmxUnavailable, match="could not be started"):
        Zmx(host="devbox", ssh=[tmp_path / "ssh"]).list()


def test_a_host_that_never_answers(server, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        silent = [*server.ssh, "-p", str(mute.getsockname()[1])]
        far = Zmx(host=server.host, ssh=silent)
        with pytest.raises(SessionUnreachable, match="did not answer in 1 s"):
            Session.connect("a", zmx=far, timeout=1)
        monkeypatch.setattr(link, "LOGIN", 1)
        with pytest.raises(SessionUnreachable, match="login did not finish"):
            Zmx(host="another", ssh=silent).list()


def test_a_refused_key_asks_for_no_password(server, far, tmp_path, monkeypatch):
    asked = tmp_path / "asked"
    monkeypatch.setenv("SSH_ASKPASS", executable(tmp_path / "ask", f"#!/bin/sh\ntouch {asked}"))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    config = server.folder / "sshd_config"
    config.write_text("PasswordAuthentication yes\n" + config.read_text())
    (server.folder / "authorized_keys").write_text("")
    with pytest.raises(SessionUnreachable, match="refused the key"):
        far.list()
    assert not asked.exists()


def test_the_cause_is_named_though_the_user_keeps_ssh_quiet(server, far):
    config = server.folder / "ssh_config"
    config.write_text(config.read_text() + "LogLevel QUIET\n")
    (server.folder / "authorized_keys").write_text("")
    with pytest.raises(SessionUnreachable, match="refused the key"):
        far.list()


def test_an_unknown_host_key_is_refused_unless_the_user_accepts_new_ones(server, far):
    (known := server.folder / "known_hosts").write_text("")
    with pytest.raises(SessionUnreachable, match="host key is unknown"):
        far.list()
    assert known.read_text() == ""
    lenient = [*server.ssh, "-o", "StrictHostKeyChecking=accept-new"]
    assert Zmx(**server.options | {"ssh": lenient}).list() == []


def test_a_changed_host_key(server, far, tmp_path):
    (server.folder / "known_hosts").write_text(f"testhost {sshd.new_key(tmp_path / 'other')}")
    with pytest.raises(SessionUnreachable, match="host key has changed"):
        far.list()


def test_a_jump_host_is_used_and_cannot_prompt_either(hosts, tmp_path):
    jump, target = hosts("jump"), hosts("target")
    config = tmp_path / "config"
    config.write_text(
        f"Host jump\nInclude {jump.ssh[-1]}\nHost target\nProxyJump jump\nInclude {target.ssh[-1]}\n"
    )
    options = target.options | {"ssh": ["ssh", "-F", config]}
    (known := jump.folder / "known_hosts").rename(tmp_path / "saved")
    with pytest.raises(SessionUnreachable, match="host key is unknown"):
        Zmx(**options).list()
    (tmp_path / "saved").rename(known)
    assert Zmx(**options).list() == []
    assert (jump.connections, target.connections) == (2, 1)


def test_no_python(server):
    with pytest.raises(ZmxUnavailable, match="has no python9"):
        Zmx(**server.options | {"python": "python9"}).list()


def test_zmxsession_is_missing_or_too_old(hosts, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    server = hosts(PYTHONPATH=tmp_path / "path")
    far = Zmx(**server.options | {"python": tmp_path / "bare/bin/python"})
    with pytest.raises(ZmxUnavailable, match="zmxsession is not installed"):
        far.list()
    (tmp_path / "path/zmxsession").mkdir(parents=True)
    (tmp_path / "path/zmxsession/__init__.py").touch()
    with pytest.raises(ZmxUnavailable, match="too old"):
        far.list()


def test_an_incompatible_zmxsession(far, monkeypatch):
    monkeypatch.setattr(ssh, "PROTOCOL", "9.9/1")
    with pytest.raises(ZmxUnavailable, match="incompatible"):
        far.list()


def test_a_login_script_may_print(server, far):
    (server.folder / ".bashrc").write_text("echo Welcome; printf 'no newline'; echo oh >&2")
    assert far.list() == []


def test_a_login_script_that_never_lets_us_in_is_quoted(server, tmp_path, monkeypatch):
    monkeypatch.setattr(link, "LOGIN", 5)
    for ending, cause in [("read answer", "has not finished"), ("exit 1", "login scripts")]:
        script = executable(tmp_path / "login", f"#!/bin/sh\necho Accept the terms; {ending}")
        with pytest.raises(OSError, match=f"{cause}.*Accept the terms"):
            Zmx(**server.options | {"python": script}).list()


def test_a_path_to_python_stays_text(server):
    executable(server.folder / "it's $(a) python", f'#!/bin/sh\nexec {sys.executable} "$@"')
    assert Zmx(**server.options | {"python": "~/it's $(a) python"}).list() == []


@pytest.mark.parametrize("host", ["", "-oProxyCommand=true", "a b", "a;b", "$(a)", "a\n", 5])
def test_a_host_that_could_be_more_than_a_name_is_refused(host, tmp_path):
    with pytest.raises(InvalidArgument):
        Zmx(host=host, ssh=[tmp_path / "never run"])


def test_the_far_side_cannot_run_code_here(tmp_path):
    """A false far end asks to execute, or answers with a type that is not on the list."""
    proof = tmp_path / "ran"
    execute = execnet.dumps((f"open({str(proof)!r}, 'w')", None, None, {}))[1:]
    value = ("value", "os.system", ("str", f"touch {proof}".encode()))
    for reply in (f"message({execute!r}, kind=3)", f"returned({value!r})"):
        with pytest.raises(SessionUnreachable, match="no reply"):
            false_host(reply).list()
    assert not proof.exists()


def false_host(reply):
    """A far end that answers the first request with the bytes of the expression `reply`."""
    program = f"""if True:
        import os, struct, sys, zlib
        from zmxsession._remote import replies, ssh
        def message(data, kind=4): return struct.pack("!bii", kind, 3, len(data)) + data
        def whole(data): return message(b"A" + struct.pack("!i", len(data)) + data + b"Q")
        def returned(value): return whole(replies.seal(("tuple", ("str", b"returned"), value, None, None)))
        os.write(1, ssh.greeting()); heard = b""
        while b"list" not in heard: heard += os.read(0, 9999)
        sys.stdout.buffer.write({reply}); sys.stdout.flush()
        while os.read(0, 9999): os.write(1, struct.pack("!bii", 4, 1, 2) + b"LQ")
    """
    return Zmx(host="false", ssh=[sys.executable, "-c", program])


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param("struct.pack('!bii', 4, 3, 2**31 - 1)", id="endless message"),
        pytest.param("message(b'K' + struct.pack('!i', 50 << 20) + b'Q')", id="long list"),
        pytest.param("whole(b'-\\x02K' + struct.pack('!i', 50 << 20) + b'Q')", id="inner list"),
        pytest.param("whole(b'z' + zlib.compress(bytes(50 << 20), 1))", id="compressed"),
        pytest.param("returned(('pattern', ('str', b'a'), 0))", id="pattern"),
        pytest.param(
            "returned(('value', 'Result', ('str', b''), 0, b'', ('tuple', 60000, 60000)))",
            id="huge terminal",
        ),
        pytest.param("message(b'N\\0\\0\\0\\1xQ', kind=6)", id="warning for stderr"),
    ],
)
def test_a_false_reply_is_refused_and_takes_no_memory(reply):
    far = false_host(reply)
    tracemalloc.start()
    try:
        with pytest.raises(SessionUnreachable, match="no reply"):
            far.list()
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


def test_a_login_script_that_prints_later_is_named(server, far, create, meanwhile, tmp_path):
    os.mkfifo(later := tmp_path / "later")
    (server.folder / ".bashrc").write_text(f"cat {later} &")
    session = create(["cat"])
    waiting = meanwhile(session.wait)
    eventually(lambda: any(each.sent for each in [*session._calls]))
    (server.folder / ".bashrc").unlink()
    later.write_text("An update is available\n")
    assert "login script" in str(waiting.exception(30))
    assert session.screen().text == ""


def test_a_reply_that_is_too_long_is_an_error_of_that_call_alone(server, far, tmp_path):
    (tmp_path / "python").write_text(f"""#!{sys.executable}
import sys
from zmxsession._remote import far, replies
replies.LONGEST = 1000
far.serve(*sys.argv[5:])""")
    (tmp_path / "python").chmod(0o755)
    far = Zmx(**server.options | {"python": tmp_path / "python"})
    with Session.create("a", programs.raw("say('x' * 2000); read(1)"), zmx=far) as session:
        [session.expect("x" * 500) for _ in range(4)]
        with pytest.raises(OutputLost, match="too long"):
            session.transcript()
    assert server.connections == 1


def test_a_caller_on_this_machine_imports_none_of_it():
    source = "import sys, zmxsession as z; z.Session, z.wait_any, z.Zmx(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", source], text=True).split()
    assert [name for name in loaded if "execnet" in name or "_remote" in name] == []
