"""What is particular to a session on another host while its link holds."""

import errno
import functools
import os
import pickle
import re
import shlex
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from harness import eventually, programs, running
from harness.person import OWN_COMMAND
from zmxsession import (
    InvalidArgument,
    Match,
    Session,
    SessionNotFound,
    Startup,
    WaitTimeout,
    Zmx,
    ZmxError,
    spawn,
    wait_any,
)
from zmxsession._remote import link
from zmxsession.botmux import Worker

ROOT = Path(__file__).parents[2]


def command_for(server):
    options = ["--host", server.host, "--ssh", shlex.join(server.ssh), "--python", sys.executable]
    return [*OWN_COMMAND, *options]


def test_one_link_serves_every_session_and_ends_with_its_last_user(server):
    sessions = [Session.create(name, ["cat"], zmx=Zmx(**server.options)) for name in "abc"]
    far_process = int(sessions[0]._host.current._far[0])
    assert server.connections == 1
    del sessions
    eventually(lambda: not running(far_process))


def test_the_program_gets_the_far_environment_and_only_what_is_passed(hosts, monkeypatch):
    far = Zmx(**hosts(THEIRS="there", GH_TOKEN="far secret").options)
    monkeypatch.setenv("OURS", "here")
    argv = ["sh", "-c", 'echo "$THEIRS,$OURS,$GIVEN,$GH_TOKEN."; cat']
    with Session.create("a", argv, extra_env={"GIVEN": "yes"}, zmx=far) as session:
        assert session.expect(".").before == "there,,yes,far secret"
    with Worker.start("abc", argv, zmx=far) as worker:
        assert worker.session.expect(".").before == "there,,,"
    with Worker.reattach("abc", zmx=far) as again:
        assert again.pid == worker.pid


def test_spawn_finds_its_program_on_the_far_path(hosts, tmp_path):
    (tmp_path / "only-there").write_text("#!/bin/sh\nkill -HUP $$; echo found")
    (tmp_path / "only-there").chmod(0o755)
    far = Zmx(**hosts(PATH=f"{tmp_path}:{os.environ['PATH']}").options)
    with spawn("only-there", zmx=far, ignore_sighup=True) as child:
        assert child.read() == b"found\r\n"


def test_a_spawned_child_ends_with_its_script_also_on_a_second_link(server, script, zmx):
    source = f"""
        from zmxsession import Zmx, spawn
        child = spawn("cat", zmx=(far := Zmx(**{server.options!r})))
        far._host.current.drop()
        print(child.session.screen().size)
    """
    process = script(source)
    assert (process.stdout.read(), process.wait(), zmx.list()) == ("(24, 80)\n", 0, [])


def test_a_function_for_the_far_host_is_refused(far):
    with pytest.raises(InvalidArgument, match="preexec_fn"):
        Session.create("a", ["cat"], startup=Startup(preexec_fn=print), zmx=far)
    assert far.list() == []


def test_a_query_looks_at_the_host(server, far):
    assert far.query(os.path.expanduser, "~") == str(server.folder)
    with pytest.raises(FileNotFoundError, match="No such file.*missing") as caught:
        far.query(os.listdir, "missing")
    with pytest.raises(ZmxError, match="SystemExit"):
        far.query(sys.exit, 3)
    assert (caught.value.errno, server.connections) == (errno.ENOENT, 1)
    for function in (lambda: None, "text".upper, functools.partial(print)):
        with pytest.raises(InvalidArgument, match="import"):
            far.query(function)
    with pytest.raises(InvalidArgument, match="compiled pattern"):
        far.query(re.compile, "a")


def test_callbacks_run_in_the_callers_thread_and_their_errors_come_back(create):
    session, threads = create(["cat"]), set()
    session.submit("hi", pause=0, confirm=lambda: session.wait_for("hi\nhi"))
    assert session.wait_until(lambda screen: threads.add(threading.get_ident()) or screen.text)
    assert threads == {threading.get_ident()}
    with pytest.raises(ZeroDivisionError):
        session.wait_until(lambda screen: 1 / 0)
    with pytest.raises(WaitTimeout, match="'never' did not appear"):
        session.wait_until(lambda screen: session.expect("never", 0))


def test_values_are_those_of_a_handle_on_this_machine(create, connect):
    printed = "\x1b]0;title\x07\x1b[1;38;2;1;2;3m好\x1b]8;;http://a\x07b" + "x" * 20_000 + "."
    session = create(programs.python(f"os.write(1, {printed!r}.encode()); read(1)"))
    match, beside = session.expect("."), connect("far", since=0)
    assert beside.expect(".") == match == pickle.loads(pickle.dumps(match))
    assert isinstance(match, Match)
    assert session.screen() == beside.screen()


def test_remote_objects_have_every_public_attribute(far, zmx, shell, connect):
    beside = connect("far")
    pairs = [(far, zmx), (shell, beside), (shell.job(), beside.job())]
    for remote, local in [*pairs, (shell.events(), beside.events())]:
        assert [key for key in dir(local) if key[0] != "_" and not hasattr(remote, key)] == []


def test_a_timeout_may_be_any_float(create):
    class Seconds(float):
        """As numpy's float64 is."""

    assert create(["cat"]).screen(timeout=Seconds(30)).text == ""


def test_subclasses_keep_their_methods(far):
    class Mine(Session):
        def sendline(self, text):
            super().sendline(text.upper())

    with Mine.create("a", ["cat"], zmx=far) as session:
        session.sendline("loud")
        assert isinstance(session, Mine)
        assert session.expect("LOUD")


def test_a_zmx_can_be_pickled_for_a_pool_of_processes(server, far):
    assert far.list() == pickle.loads(pickle.dumps(far)).list() == []
    assert server.connections == 1


def test_a_forked_child_makes_its_own_link(server, script, create):
    create(["cat"])
    source = f"""
        from zmxsession import Zmx
        session = Session.connect("far", zmx=Zmx(**{server.options!r}))
        if not os.fork():
            session.sendline("child"); sys.exit()
        os.wait(); print(session.expect("child").text)
    """
    assert script(source).stdout.read() == "child\n"
    assert server.connections == 3


def test_wait_any_takes_things_from_several_hosts_and_this_one(
    hosts, create, zmx_session, monkeypatch
):
    monkeypatch.setattr(link, "LOOK_WAIT", 60)
    servers = [hosts("one"), hosts("two")]
    sessions = [create(["cat"], each.host, Zmx(**each.options)) for each in servers]
    things = [(session, "word") for session in (*sessions, zmx_session(["cat"]))]
    with pytest.raises(WaitTimeout):
        wait_any(things, 0.1)
    for count, (session, _) in enumerate(things, 1):
        session.sendline("word")
        session.wait_for("word")
        assert wait_any(things, 30) == things[:count]
    servers[0].reachable = False
    servers[0].cut()
    assert wait_any(things, 30) == things[1:]


def test_a_silent_host_holds_no_other_thing_up(server, create, zmx_session, monkeypatch):
    silent, ended = create(["cat"]), zmx_session(["true"])
    ended.wait()
    monkeypatch.setattr(link, "SUSPECT", 3600)  # so a wait for the host would outlast its link
    used = silent._host.current
    server.stall()
    assert [wait_any([silent, ended]) for _ in range(20)] == [[ended]] * 20
    assert used.up


def test_a_slow_host_is_not_left_out_for_good(server, create, zmx_session):
    things = [(create(["echo", "word"]), "word"), (zmx_session(["echo", "word"]), "word")]
    server.delay = 3 * link.LOOK_WAIT
    eventually(lambda: wait_any(things) == things)


def test_wait_any_leaves_nothing_in_the_far_process(far, shell):
    job = shell.start("true")
    assert wait_any([job], 30) == [job]
    left = "[each for each in __import__('gc').get_objects() if type(each).__name__ == 'Waiter']"
    eventually(lambda: far.query(eval, f"len({left})") == 0)


def test_wait_any_looks_where_expect_will(server, shell):
    things = [(shell, word) for word in ("skipped", "one", "two")]
    shell.run("echo skip''ped")
    shell.sendline("echo o''ne t''wo")
    shell.wait_for("one two")
    assert wait_any(things, 30) == things[1:]
    shell.expect("one")
    server.cut()
    assert wait_any(things, 30) == things[2:]
    assert shell.expect("two").before == " "


def test_the_command_acts_on_the_host(server, zmx):
    def command(*words):
        return subprocess.run([*command_for(server), *words], capture_output=True, text=True)

    assert command("new", "a", "--", *programs.BASH).returncode == 0
    done = command("run", "a", "echo $HOME; (exit 5)")
    assert (done.stdout, done.returncode) == (f"{server.folder}\n", 5)
    assert command("screen", "b").returncode == SessionNotFound.exit_code
    assert command("doctor").returncode == 0


def test_the_commands_timeout_is_not_spent_on_the_login(server, start):
    name = start(programs.PRINTS).name
    (server.folder / ".bashrc").write_text("sleep 1.1")
    subprocess.run(
        [*command_for(server), "wait", name, "--text", "ready", "--timeout", "1"], check=True
    )


def test_a_person_attaches_and_leads_whatever_the_name_holds(server, create, person):
    session = create(programs.SIZES, name="it's $(a) `b`;\\")
    attached = person(session.name, command=command_for(server))
    assert attached.leads(session)
    attached.types("\r~.")
    session.expect("~.")
    attached.leaves()
    assert attached.terminal.exitstatus == 0
    missing = person("none", command=command_for(server), sees="could not attach")
    assert missing.terminal.wait() == SessionNotFound.exit_code


def test_attach_opens_no_port_and_notices_a_dead_link(server, far):
    config = server.folder / "ssh_config"
    config.write_text(config.read_text() + "LocalForward 127.0.0.1:1 127.0.0.1:1\n")
    ssh, *words = far._host.destination.terminal_command()
    settings = subprocess.check_output([ssh, "-G", *words], text=True).splitlines()
    assert not [line for line in settings if line.startswith("localforward")]
    assert "serveraliveinterval 15" in settings


@pytest.fixture
def fleet(hosts, tmp_path, monkeypatch, zmx):
    """Three hosts with sessions of their own, which plain `ssh NAME` reaches."""
    folders = {name: os.path.join(zmx.socket_dir, name) for name in ("devbox", "two", "three")}
    servers = [hosts(name, ZMX_DIR=folder) for name, folder in folders.items()]
    config = "".join(f"Host {each.host}\nInclude {each.ssh[-1]}\n" for each in servers)
    (tmp_path / "config").write_text(config + "Host * !devbox !two !three\nProxyCommand false\n")
    (tmp_path / "ssh").write_text(
        f'#!/bin/sh\nexec {shutil.which("ssh")} -F {tmp_path}/config "$@"'
    )
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    yield servers
    for each in map(Zmx, folders.values()):
        for row in each.list():
            with Session.connect(row.name, zmx=each) as session:
                session.kill()


def test_the_example_loses_its_links_is_killed_and_then_collects_every_job(fleet, tmp_path):
    job = (
        f"echo ran >> ~/log; until test -e {tmp_path}/go; do sleep 0.05; done; basename ~; (exit 3)"
    )
    example = [sys.executable, "-u", ROOT / "examples/many_hosts.py", job, *(s.host for s in fleet)]
    with subprocess.Popen(example, stdout=subprocess.PIPE, text=True) as first:
        try:
            assert all("started" in first.stdout.readline() for _ in fleet)
            for each in fleet:
                each.cut()
            eventually(lambda: all(each.connections == 2 for each in fleet), 30)
        finally:
            first.kill()
    (tmp_path / "go").touch()
    second = subprocess.run(example, capture_output=True, text=True)
    assert (second.stderr, "started" in second.stdout) == ("", False)
    for each in fleet:
        assert f"{each.host}: exit code 3\n{each.host}\n" in second.stdout
        assert (each.folder / "log").read_text() == "ran\n"


def test_the_manual(fleet, tmp_path):
    page = (ROOT / "docs/remote.md").read_text()
    source = "\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", page))
    assert subprocess.run([sys.executable, "-c", source]).returncode == 0
