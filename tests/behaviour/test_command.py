import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys

import pexpect
import pytest

from harness import eventually, files_of, wire
from harness.faulty import zmx_that_ignores
from harness.person import OWN_COMMAND
from harness.programs import BASH, COMPOSER, SIZES, python, raw
from zmxsession._deadline import Deadline
from zmxsession._protocol.frames import Tag


def command(*words, code=0, **options):
    done = subprocess.run([*OWN_COMMAND, *words], capture_output=True, **options)
    assert done.returncode == code, done.stderr
    assert b"Traceback" not in done.stderr
    return (done.stdout or done.stderr).decode()


@contextlib.contextmanager
def running_command(*words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*OWN_COMMAND, *words], **pipes) as process:
        try:
            yield process
        finally:
            process.kill()  # else a failing test would wait for it for ever


def test_a_session_from_new_to_kill(zmx):
    options = [
        "--cwd",
        "/",
        "--env",
        "A=b=c",
        "--size",
        "10x50",
        "--owner",
        "me",
        "--label",
        "k=v",
        "--json",
    ]
    pid = json.loads(command("new", "a", *options, "--", *BASH))["pid"]
    assert (
        command("run", "a", "echo 好 $A $PWD $(stty size); (exit 3)", code=3) == "好 b=c / 10 50\n"
    )
    assert json.loads(command("run", "a", "echo", "--json")) == {"output": "\n", "exit_code": 0}
    (row,) = json.loads(command("list", "--json"))
    assert (
        row.items() >= {"state": "alive", "pid": pid, "owner": "me", "labels": {"k": "v"}}.items()
    )
    assert command("list").splitlines()[1].split()[:4] == ["a", "alive", str(pid), "0"]
    assert "belongs to" in command("kill", "a", "--owner", "you", code=104)
    assert "no session 'b'" in command("kill", "b", "a", code=102)
    assert zmx.list() == []


@pytest.mark.one_dialect
def test_send_and_keys(recorded):
    session, so_far = recorded("\x1b[?2004h")
    command("send", session.name, "--enter", "--", "-好")
    command("send", session.name, input=b"\xff\n")
    command("send", session.name, "--paste", input=b"\xef\xbb\xbfa\r\nb")
    command("keys", session.name, "C-a", "Up")
    assert "unknown key" in command("keys", session.name, "a", "Nope", code=2)
    assert so_far() == "-好\r".encode() + b"\xff\n\x1b[200~a\nb\x1b[201~\x01\x1b[A"


def test_submit_wait_and_screen(start):
    name = start([*COMPOSER, "0"]).name
    command("send", name, "--submit", input=b"hi\n")
    assert json.loads(command("wait", name, "--regex", "^submitted (.*)$", "--json"))["groups"] == [
        "b'hi'"
    ]
    command("wait", name, "--idle", "0.2")
    assert command("screen", name).endswith("submitted b'hi'\ndraft: 0 bytes\n")
    assert "did not leave" in command(
        "wait", name, "--text", "ready", "--gone", "--timeout", "0", code=108
    )


@pytest.mark.one_dialect
def test_wait_exits_with_the_programs_code(zmx, zmx_session):
    assert command("wait", zmx_session(["sh", "-c", "exit 9"]).name, code=9) == ""


@pytest.mark.one_dialect
def test_session_text_cannot_inject_into_the_table_or_the_page(start, zmx):
    text = r"\x1b]8;;javascript:alert(1)\a<script>\x1b]8;;\a\x1b[1m好\x1b[m"
    session = start(python(f"say('{text}'); say('ready'); read(1)"), name="<b>")
    with wire.client(zmx, "<b>") as client:
        client.request((Tag.LABEL_SET, b"k=\x1b[2J"), deadline=Deadline(10))
    assert r"k=\x1b[2J" in command("list")
    page = command("history", session.name, "--format", "html")
    assert page.startswith("<!DOCTYPE html>")
    assert "&lt;script&gt;" in page
    assert not any(markup in page for markup in ("<script", "javascript:", "<b>"))
    assert command("history", session.name) == "<script>好\nready\n"


@pytest.mark.parametrize("ending", ["exit", "ctrl-c", "closed pipe"])
def test_tail_keeps_utf8_and_ends_quietly(start, zmx, ending):
    session = start(raw("while read(1) == b'x': say('你好😀')"))
    with running_command("tail", session.name) as tail:
        eventually(lambda: len(session._store.handles()) == 2)
        session.send("x")
        assert tail.stdout.readline().decode() == "你好😀\r\n"
        if ending == "closed pipe":
            tail.stdout.close()
        else:
            tail.send_signal(signal.SIGINT) if ending == "ctrl-c" else session.send("xq")
        assert (tail.wait(), tail.stderr.read()) == (
            {"exit": 0, "ctrl-c": 130}.get(ending, 141),
            b"",
        )


@pytest.mark.one_dialect
def test_tail_resumes_from_a_position_even_inside_a_character(start):
    session = start(raw(r"os.write(1, b'a\xe5'); read(1); os.write(1, b'\xa5\xbdb')"))
    with running_command("tail", session.name, "--since", "0", "--json") as tail:
        text = ""
        while not text.endswith("\na"):
            event = json.loads(tail.stdout.readline())
            text += event["text"]
    session.send("x")
    session.wait(10)
    assert text == "ready\r\na"
    assert command("tail", session.name, "--since", str(event["position"])) == "好b"


@pytest.mark.one_dialect
def test_record_writes_the_past_of_a_live_session(start, tmp_path):
    name, cast = start(raw("read(1)")).name, tmp_path / "a.cast"
    command("record", name, cast, "--since", "0", "--no-follow")
    _, *events = map(json.loads, cast.read_text().splitlines())
    assert "".join(text for _, _, text in events) == "ready\r\n"


def test_record_makes_an_asciicast_with_gaps_marked(start, zmx, tmp_path):
    session, cast = start(raw("read(1); say('你好')")), tmp_path / "a.cast"
    with running_command("record", session.name, cast) as recorder:
        eventually(lambda: cast.exists() and "ready" in cast.read_text())
        wire.detach_all(zmx, session.name)
        eventually(lambda: cast.read_text().count("ready") == 2)
        session.history()
        session.send("x")
        assert recorder.wait() == 0
    header, *events = map(json.loads, cast.read_text().splitlines())
    assert (header["version"], header["width"], header["height"]) == (2, 120, 24)
    assert [kind for _, kind, _ in events[:3]] == ["o", "m", "o"]
    assert "你好" in "".join(text for _, _, text in events)
    assert "exists" in command("record", session.name, cast, code=2)
    if shutil.which("asciinema"):
        played, code = pexpect.run(f"asciinema play -s 100 {cast}", withexitstatus=True)
        assert (code, "你好" in played.decode()) == (0, True)


def test_doctor_reports_each_problem_with_its_remedy(zmx):
    report = json.loads(command("doctor", "--json"))
    assert (report["socket_dir"], report["socket_dir_source"], report["problems"]) == (
        zmx.socket_dir,
        "ZMX_DIR",
        [],
    )
    with wire.FalseDaemon(f"{zmx.socket_dir}/odd", lambda _: b"\x06\x02" + bytes(6)):
        assert "upgrade zmxsession" in command("doctor", code=1)
    bare = os.environ | {"PATH": "/nowhere", "ZMXSESSION_BUILTIN": ""}
    assert "not on PATH" in command("doctor", code=100, env=bare)
    assert "+builtin" in command("--builtin", "doctor", env=bare)


def test_doctor_tries_each_ability_and_leaves_nothing(zmx):
    abilities = json.loads(command("doctor", "--json"))["abilities"]
    names = ["output", "input", "screen", "labels", "resize", "exit status"]
    assert abilities == dict.fromkeys(names, "ok")
    assert files_of(zmx) == []


@pytest.mark.builtin("1.0")
def test_doctor_names_what_a_daemon_lacks(zmx, tmp_path):
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "ZMXSESSION_BUILTIN": "0"}
    zmx_that_ignores(Tag.TAIL, tmp_path)
    report = json.loads(command("doctor", "--json", code=101, env=env))
    assert set(report["abilities"].values()) == {"not tried"}
    assert "no output" in report["problems"][0]
    eventually(lambda: files_of(zmx) == [])


@pytest.mark.builtin("1.0")
def test_doctor_goes_on_past_an_ability_that_fails(zmx):
    source = "import zmxsession; zmxsession.Session.resize = lambda *_, **__: False"
    argv = [
        sys.executable,
        "-c",
        source + "; from zmxsession.__main__ import start; start()",
        "doctor",
    ]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.search("resize +failed\nexit status +ok\nproblem +resize: .*size", done.stdout)


@pytest.mark.builtin("1.0")
def test_output_that_cannot_be_written_is_a_failure(start, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # the limit on size would cut .pyc files
    start(python("say('x' * 2000); say('ready'); read(1)"), name="a")
    for script in (
        '"$@" --version >&-',
        '"$@" list >&-',
        'ulimit -f 0; "$@" list --help >out',
        'ulimit -f 1; PYTHONUNBUFFERED=1 "$@" history a >out',
        'ulimit -f 1; "$@" record a cast',
    ):
        argv = ["sh", "-c", script, "sh", *OWN_COMMAND]
        done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1), script
        assert done.stderr.startswith("zmxsession: "), script


def test_html_history_holds_only_web_links(start, connect):
    links = ["javascript:a()", " JaVaScRiPt:a()", "java&#115;cript:a()", "data:text/html,a()"]
    links += ["file:///a()", '"><a href="javascript:a()', "//a()", "https://example.org/?a&b"]
    text = "".join(f"\x1b]8;;{link}\alink\x1b]8;;\a " for link in links)
    session = start(python(f"say({text!r}); say('ready'); read(1)"))
    live = session.history("html")
    session.sendline()
    session.wait(10)
    for html in (live, connect(session.name).history("html")):
        assert html.count("link") == len(links)
        assert "a()" not in html
        assert re.findall('href="(.*?)"', html) in ([], ["https://example.org/?a&amp;b"])


def test_attach_offers_a_choice_and_never_creates(start, zmx):
    assert "no session" in command("attach", "a", code=102)
    start(SIZES, name="a")
    session = start(SIZES, name="b")
    assert "needs a terminal" in command("attach", "a", code=2, input=b"")
    with pexpect.spawn(OWN_COMMAND[0], [*OWN_COMMAND[1:], "attach"], dimensions=(11, 77)) as person:
        person.expect("Attach to")
        person.sendline("2")
        session.expect("size 11x77")


@pytest.mark.one_dialect
def test_names_complete_in_the_shell(zmx_session, zmx):
    for name in ("build", "other"):
        zmx_session(["cat"], name=name)
    env = {
        "_ZMXSESSION_COMPLETE": "bash_complete",
        "COMP_WORDS": "zmxsession screen b",
        "COMP_CWORD": "2",
    }
    assert command(env=os.environ | env) == "plain,build\n"
