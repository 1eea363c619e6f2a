"""Each way in which a login can fail, and what a far host cannot make us do."""

import socket
import struct
import subprocess
import sys
import venv

import execnet
import pytest

from harness import sshd
from zmxsession import (
    InvalidArgument,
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
        far = Zmx(host=server.host, ssh=[*server.ssh, "-p", str(mute.getsockname()[1])])
        monkeypatch.setattr(link, "LOGIN", 2)
        with pytest.raises(SessionUnreachable, match="did not answer in 1 s"):
            Session.connect("a", zmx=far, timeout=1)
        with pytest.raises(SessionUnreachable, match="login did not finish"):
            far.list()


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
    monkeypatch.setattr(link, "LOGIN", 3)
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
    """A false far end asks to execute, and then answers with a type that is not on the list."""
    proof, heard = tmp_path / "ran", tmp_path / "heard"
    source = f"open({str(proof)!r}, 'w')"

    def message(kind, channel, value):
        data = execnet.dumps(value)[1:]
        return struct.pack("!bii", kind, channel, len(data)) + data

    execute = ssh.greeting() + message(3, 100, (source, None, None, {}))
    reply = message(4, 3, ("value", "os.system", ("str", f"touch {proof}".encode())))
    program = f"""if True:
        import os
        os.write(1, {execute!r}); heard = b""
        while b"disallowed" not in heard or b"list" not in heard: heard += os.read(0, 9999)
        open({str(heard)!r}, "w"); os.write(1, {reply!r}); os.read(0, 1)
    """
    with pytest.raises(SessionUnreachable, match="no reply"):
        Zmx(host="false", ssh=[sys.executable, "-c", program]).list()
    assert (heard.exists(), proof.exists()) == (True, False)


def test_a_caller_on_this_machine_imports_none_of_it():
    source = "import sys, zmxsession as z; z.Session, z.wait_any, z.Zmx(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", source], text=True).split()
    assert [name for name in loaded if "execnet" in name or "_remote" in name] == []
