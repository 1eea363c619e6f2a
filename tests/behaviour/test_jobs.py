"""Jobs: followed while they run, and collected from any handle in any process."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest

from harness import contents_of, eventually, shells
from harness.programs import BASH, RELAY
from zmxsession import DeliveryUnknown, InputRefused, OutputLost, Result, WaitTimeout
from zmxsession._dialogue import job as job_module
from zmxsession._dialogue.shell import job_token
from zmxsession._input.sender import Sender

pytestmark = pytest.mark.one_dialect


@pytest.fixture
def shell(zmx, zmx_session, tmp_path):
    return zmx_session(BASH, cwd=tmp_path)


def test_a_job_is_answered_and_waited_for(shell):
    job = shell.start("read -sp 'Password: ' x; echo \"[$x]\"; (exit 4)")
    assert job.expect("Password: ").before == ""
    assert (job.done, job.exit_code) == (False, None)
    shell.sendline("secret")
    assert job.wait(10) == job.wait(0) == Result("Password: [secret]\n", 4)
    assert (job.done, job.exit_code) == (True, 4)
    assert job.expect("[secret]").before == ""
    with pytest.raises(WaitTimeout, match="before its end, with code 4"):
        job.expect("bash", timeout=None)


@shells.each()
def test_a_job_yields_its_output_as_it_comes(argv, zmx_session):
    shell = zmx_session(argv)
    job = shell.start("sh -c 'printf first; read x; echo second'")
    pieces = iter(job)
    assert next(pieces) == "first"
    shell.sendline()
    assert "".join(pieces) == "\nsecond\n"
    assert "".join(job) == job.wait().output


@shells.each()
def test_an_interrupted_job_ends(argv, zmx_session):
    shell = zmx_session(argv)
    job = shell.start("sh -c 'echo begun\nexec sleep 100'")
    job.expect("begun")
    job.interrupt()
    assert (job.wait(10).exit_code, job.wait().output.strip("^C\n")) == (130, "begun")
    later = shell.start("sh -c 'read x'")
    job.interrupt()
    shell.sendline()
    assert later.wait(10).exit_code == 0


def test_a_job_may_end_the_session_just_before_it_is_interrupted(shell, monkeypatch):
    job, interrupt = shell.start("read x; exit 3"), Sender.interrupt

    def once_ended(*arguments):
        shell.sendline()
        shell.wait(30)
        interrupt(*arguments)

    monkeypatch.setattr(Sender, "interrupt", once_ended)
    job.interrupt()
    assert job.wait(10).exit_code == 3


def test_text_is_the_output_as_a_person_saw_it(shell):
    result = shell.run(r"printf '\033[1m10%%\r100%%\033[m\ndone\n'", 10)
    assert (result.output, result.text) == ("10%\r100%\ndone\n", "100%\ndone\n")
    assert shell.run("echo plain", 10).text == Result("plain\n", 0).text == "plain\n"


def test_a_timeout_gives_the_job_and_says_that_it_waits_for_input(shell):
    shell.run("true")
    with pytest.raises(WaitTimeout, match="left running") as timeout:
        shell.run("printf 'Continue? '; read x", 0)
    job = timeout.value.job
    job.expect("Continue? ")

    def message():
        with pytest.raises(WaitTimeout) as again:
            job.wait(0)
        return str(again.value)

    eventually(lambda: "waiting for input.\nLast output:\nContinue? " in message())
    shell.sendline()
    assert job.wait(10).exit_code == 0
    with pytest.raises(WaitTimeout) as timeout:
        shell.run("sleep 100", 0.2)
    assert "for input" not in str(timeout.value)


@pytest.mark.parametrize("relay", [[], RELAY], ids=["here", "relayed"])
@pytest.mark.parametrize("reads", ["read -e -p 'Price in $ ' x", "printf '^C\\n50%%'; read x"])
def test_run_types_nothing_into_an_earlier_job(zmx_session, connect, relay, reads):
    shell = zmx_session(relay + BASH)
    job = shell.start(reads)
    job.expect(["$ ", "%"])
    for handle in (shell, connect(shell.name)):
        with pytest.raises(WaitTimeout, match=f"still busy with job {job.id}") as timeout:
            handle.run("echo early", 0.2)
        assert timeout.value.job is None
    shell.sendline("answer")
    assert shell.run("echo $x", 10).output == "answer\n"


def test_runs_from_several_handles_keep_their_own_output(shell, connect, meanwhile):
    runs = [meanwhile(connect(shell.name).run, f"sleep 0.02; echo {n}", 30) for n in range(6)]
    assert [run.result().output for run in runs] == [f"{n}\n" for n in range(6)]


def test_a_job_is_collected_after_its_process_has_gone(zmx, script, connect, tmp_path):
    command = f"echo 你好; until [ -e {tmp_path}/go ]; do sleep 0.01; done\n(exit 7)"
    source = "print(Session.create('a', sys.argv[2:]).start(sys.argv[1]).id)"
    id = script(source, command, *BASH).communicate()[0].strip()
    with connect("a") as shell:
        assert (shell.job().id, shell.job().command, shell.job().done) == (id, command, False)
    (tmp_path / "go").touch()
    assert connect("a").job().wait(10) == Result("你好\n", 7)
    later = connect("a").run("echo later; exit 3", 10)
    connect("a").wait(10)
    ended = connect("a")
    assert (ended.job(id).wait(), ended.job(id).command) == (Result("你好\n", 7), command)
    assert ended.job().wait() == later


def test_a_handle_that_is_closed_as_it_looks_does_not_deny_the_job(shell, connect, monkeypatch):
    shell.start("read x")
    other = connect(shell.name)
    catch_up = other._marks._catch_up
    monkeypatch.setattr(other._marks, "_catch_up", lambda: other.close() or catch_up())
    with pytest.raises(ConnectionError, match="closed"):
        other.job()


def test_there_may_be_no_such_job(shell):
    assert shell.job() is None
    shell.run("true")
    assert [shell.job(id) for id in ("0" * 12, "", "no id\n")] == [None] * 3


@pytest.mark.parametrize("keep", [0, 1 << 16])
def test_the_code_outlasts_the_output(zmx, zmx_session, connect, keep):
    with zmx_session(BASH, keep=keep) as shell:
        id = shell.start("echo sec''ret; (exit 7)").id
        shell.run("seq 200000", 30)
    for ended in (False, True):
        job = connect(shell.name).job(id)
        assert (job.done, job.exit_code, job.command) == (True, 7, None)
        with pytest.raises(OutputLost, match="code 7"):
            job.wait()
        if not keep:
            assert not any(b"''ret" in each for each in contents_of(zmx.socket_dir))
        if not ended:
            last = connect(shell.name)
            assert last.run("exit 0", 10).exit_code == 0


def test_a_dropped_connection_costs_a_job_nothing(proxy, zmx_session):
    shell = zmx_session(BASH)
    job = shell.start("stty -echo; echo ready; read x; stty echo; seq 20000")
    job.expect("ready\n")
    proxy.cut_when(lambda data: 0 if b"\n777\r" in data else None)
    with contextlib.suppress(DeliveryUnknown):  # its acknowledgement can be in the read that is cut
        shell.sendline()
    assert job.wait(20).output.split() == ["ready", *map(str, range(1, 20001))]
    assert proxy.has_cut
    assert shell.run("echo next", 10) == Result("next\n", 0)


def test_run_works_while_the_recorder_is_stopped(shell, connect):
    shell.run("true")
    recorder = shell._reader.identity[0]
    os.kill(recorder, signal.SIGSTOP)
    try:
        assert connect(shell.name).run("echo ok", 20) == Result("ok\n", 0)
    finally:
        os.kill(recorder, signal.SIGCONT)
    assert connect(shell.name).job().wait(10) == Result("ok\n", 0)


@pytest.mark.local("the link chooses the token")
def test_a_job_with_a_token_runs_once(shell, connect):
    reset = job_token.set("0123456789ab")
    try:
        results = [each.run("echo $((++n))", 10) for each in (shell, connect(shell.name))]
    finally:
        job_token.reset(reset)
    assert results == [Result("1\n", 0)] * 2


def test_run_has_limits(shell, monkeypatch):
    for command in ("x" * (2 << 20), "a\0b"):
        with pytest.raises(InputRefused):
            shell.run(command)
    monkeypatch.setattr(job_module, "OUTPUT_LIMIT", 100_000)
    with pytest.raises(OutputLost, match="over 100000 bytes") as lost:
        shell.run("seq 50000", 10)
    assert "".join(lost.value.job).endswith("\n50000\n")
    assert shell.run("echo next", 10).output == "next\n"


def command(*words):
    argv = [sys.executable, "-m", "zmxsession", *words]
    done = subprocess.run(argv, capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


def test_the_command_detaches_and_collects(shell):
    assert command("wait", shell.name, "--job")[0] == 2
    code, id, _ = command("run", shell.name, "--detach", "read -sp $'first\\n'; (exit 5)")
    assert (code, id) == (0, shell.job().id + "\n")
    shell.job().expect("first\n")
    code, printed, error = command("wait", shell.name, "--job", id.strip(), "--timeout", "0.1")
    assert (code, printed) == (WaitTimeout.exit_code, "first\n")
    assert f"--job {id.strip()}" in error
    shell.sendline()
    assert command("wait", shell.name, "--job") == (5, "first\n", "")


def test_the_command_prints_output_as_it_comes(shell):
    argv = [sys.executable, "-m", "zmxsession", "run", shell.name, "echo first; read x; false"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "first\n"
        shell.sendline("typed")
        assert (process.stdout.read(), process.wait()) == ("typed\n", 1)
