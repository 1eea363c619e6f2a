import json
import os
import re
import time

import psutil
import pytest

from harness import eventually, running, wire
from harness.programs import COMPOSER, python, raw
from zmxsession import (
    Exited,
    ExitStatus,
    Gap,
    NotOwner,
    ScreenAppended,
    ScreenReset,
    SessionExists,
    SessionExited,
    SessionNotFound,
    State,
    botmux,
)
from zmxsession._daemon import launch
from zmxsession._protocol.frames import Tag
from zmxsession.botmux import Bot, RunnerEvent, Worker

ID, TWIN = "12345678-aaaa", "12345678-bbbb"


def start_cat(session_id):
    return Worker.start(session_id, ["cat"])


def test_the_labels_and_gate_are_what_botmux_expects(zmx, monkeypatch):
    held, release = [], launch.Gate.release

    def look(gate, *arguments):
        (program,) = psutil.Process(gate.root).children()
        held.extend([program.pid, program.cmdline(), zmx.info("bmx-12345678").labels])
        release(gate, *arguments)

    monkeypatch.setattr(launch.Gate, "release", look)
    with Worker.start(ID, ["cat"], zmx=zmx) as worker:
        pid, command, labels = held
        nonce = labels.pop("botmux.gate_nonce")
        assert re.fullmatch("[0-9a-f]{32}", nonce)
        assert f"botmux-zmx-private-release-gate-v1:{nonce}" in command
        assert labels == {
            "botmux.transport": "tail-send-v1",
            "botmux.session": ID,
            "botmux.launch_pid": str(pid),
        }
        assert (worker.pid, psutil.Process(pid).cmdline()) == (pid, ["cat"])
        assert worker.row == {"backendType": "zmx", "backendSessionName": "bmx-12345678"}


def test_suspend_reattach_and_close(zmx):
    with pytest.raises(SessionNotFound):
        Worker.reattach(ID)
    with Worker.start(ID, ["cat"]) as first:
        first.submit("kept", pause=0)
        first.session.expect("kept\nkept")
    with pytest.raises(SessionExists):
        Worker.start(ID, ["cat"])
    second = Worker.reattach(ID)
    updates = second.updates(10)
    assert [next(updates), next(updates)] == [Gap(), ScreenReset("kept\nkept")]
    second.close()
    assert (running(first.pid), zmx.list()) == (False, [])


def test_a_session_is_never_taken_by_name_alone(zmx, zmx_session):
    Worker.start(ID, ["cat"]).suspend()
    zmx_session(["cat"], name="bmx-stranger")
    for other in (TWIN, "stranger"):
        for action in (Worker.reattach, botmux.close, botmux.attach):
            with pytest.raises(NotOwner):
                action(other)
        with pytest.raises(SessionExists):
            start_cat(other)
    assert [row.state for row in zmx.list()] == [State.ALIVE] * 2
    botmux.close(ID)
    botmux.close(ID)
    assert len(zmx.list()) == 1


@pytest.mark.parametrize("lingers", [True, False])
@pytest.mark.one_dialect
def test_a_finished_session_is_replaced_only_by_its_own_conversation(zmx, lingers):
    with Worker.start(ID, ["echo", "reply"]) as worker:
        worker.session.wait(30)
    eventually(lambda: lingers or not os.path.exists(f"{zmx.socket_dir}/bmx-12345678"))
    with pytest.raises(NotOwner):
        start_cat(TWIN)
    with Worker.reattach(ID, since=0) as worker:
        assert worker.session.transcript(0) == "reply\n"
    start_cat(ID).close()


@pytest.mark.one_dialect
def test_a_conversation_starts_again_after_its_daemon_crashed(zmx):
    with start_cat(ID) as worker:
        wire.daemon_of(worker.session).kill()
    eventually(lambda: botmux.restore([ID])[ID] is State.EXITED)
    start_cat(ID).close()


@pytest.mark.one_dialect
def test_the_daemon_stays_for_3_seconds_after_the_program(zmx):
    began = time.monotonic()
    with Worker.start(ID, ["sh", "-c", "exit 2"]) as worker:
        assert list(worker.updates(10))[-1] == Exited(ExitStatus(2))
    with pytest.raises(SessionExited):
        Worker.reattach(ID)
    eventually(lambda: not os.path.exists(f"{zmx.socket_dir}/bmx-12345678"))
    assert time.monotonic() - began >= 3


def test_restore_classifies_every_session(zmx):
    Worker.start(ID, ["cat"]).suspend()
    with Worker.start("finished", ["true"]) as worker:
        worker.session.wait(10)
    with wire.FalseDaemon(f"{zmx.socket_dir}/bmx-stuck"):
        states = botmux.restore([ID, TWIN, "finished", "stuck", "gone"])
    assert [state.value for state in states.values()] == [
        "alive",
        "missing",
        "exited",
        "unknown",
        "missing",
    ]


def test_updates_carry_text_hidden_events_and_gaps(zmx):
    program = raw(r"""
        import base64
        read(1); say("more"); read(1)
        event = b"\x1b]777;botmux:final:" + base64.b64encode('{"text": "好"}'.encode()) + b"\a"
        for byte in b"\x1b]777;notify;x\a" + event + b"\x1b]777;botmux:x:!\a": os.write(1, bytes([byte]))
        read(1)
    """)
    with Worker.start(
        ID, program, bot=Bot("mira", backend_type="zmx"), hidden_events=True
    ) as worker:
        worker.session.expect("ready")
        assert next(worker.updates(10)) == ScreenReset("ready")
        worker.session.send("x")
        assert next(worker.updates(10)) == ScreenAppended("\nmore")
        worker.session.send("x")
        updates = worker.updates(10)
        assert [next(updates), next(updates)] == [RunnerEvent("final", {"text": "好"}), Gap()]
        wire.detach_all(zmx, worker.session.name)
        assert [next(updates), next(updates)] == [Gap(), ScreenReset("ready\nmore")]


EVENTS = raw(r"""
    import base64
    for batch in range(3):
        read(1)
        for number in range(batch * 200, batch * 200 + 200):
            data = base64.b64encode(b'{"n": %d, "pad": "%s"}' % (number, b"x" * number * 9))
            sys.stdout.buffer.write(b"text\x1b]777;botmux:thread:%s\a\r\n" % data)
        sys.stdout.flush()
""")


def test_a_killed_worker_resumes_with_every_hidden_event_once(zmx, script):
    consumer = """
        from zmxsession.botmux import RunnerEvent, Worker
        for update in Worker.reattach(sys.argv[1], since=int(sys.argv[2])).updates(30):
            number = update.data["n"] if isinstance(update, RunnerEvent) else type(update).__name__
            print(update.position, number, flush=True)
            if number == int(sys.argv[3]):
                os.kill(os.getpid(), 9)
    """
    position, seen = 0, []
    with Worker.start(ID, EVENTS) as worker:
        worker.session.expect("ready")
        for last in (150, 399, -1):
            worker.session.send("x")
            if last < 0:
                worker.session.wait(30)
            lines = [line.split() for line in script(consumer, ID, position, last).stdout]
            position = lines[-1][0]
            seen += [what for _, what in lines if not what.startswith("Screen")]
    assert seen == [*map(str, range(600)), "Exited"]


def test_the_gap_of_a_plain_reattach_is_a_place_to_resume_from(zmx):
    with Worker.start(ID, EVENTS) as first:
        first.session.expect("ready")
        first.session.send("x")
        next(each for each in first.updates(10) if getattr(each, "data", {}).get("n") == 199)
        with Worker.reattach(ID) as second:
            gap = next(second.updates(10))
        first.session.send("x")
    with Worker.reattach(ID, since=gap.position) as third:
        event = next(each for each in third.updates(10) if isinstance(each, RunnerEvent | Gap))
    assert (gap, event.data["n"]) == (Gap(), 200)


def test_events_that_were_not_kept_are_a_gap(zmx):
    with Worker.start(ID, EVENTS, keep=0) as first:
        first.session.expect("ready")
        first.session.send("x")
        first.session.expect("text")
    with Worker.reattach(ID, since=0) as second:
        assert next(u for u in second.updates(10) if isinstance(u, RunnerEvent | Gap)) == Gap()


def test_settle_captures_anew_or_gives_the_last_good_screen(zmx):
    with Worker.start(ID, raw("read(1)")) as worker:
        worker.session.wait_for("ready")
        before = worker.session.screen()
        after = worker.settle()
        assert after is not before
        with wire.frozen(wire.daemon_of(worker.session)):
            assert worker.settle(timeout=0.05) is after


def test_two_ctrl_cs_stay_apart_and_a_failed_escape_is_retried(zmx, proxy):
    with Worker.start(ID, raw("while True: say(read(1))")) as worker:
        worker.session.expect("ready")
        began = time.monotonic()
        for _ in range(2):
            worker.interrupt()
            worker.session.expect(r"b'\x03'")
        assert time.monotonic() - began >= 0.55
        proxy.cut_when(lambda data: 0 if data[0] == Tag.SEND else None)
        worker.escape()
        assert worker.session.wait_for(r"b'\x1b'")
        assert proxy.has_cut


@pytest.mark.parametrize(
    ("tool", "pastes"), [("codex", True), ("claude-code", False), ("cursor", False)]
)
@pytest.mark.one_dialect
def test_each_tool_is_submitted_to_in_its_own_way(zmx, tool, pastes):
    program = raw(r"os.write(1, b'\x1b[?2004h>'); say(read_until(b'\r'))")
    with Worker.start(ID, program, bot=Bot(tool, backend_type="zmx")) as worker:
        worker.session.expect(">")
        worker.submit("hi")
        worker.session.expect(r"b'\x1b[200~hi\x1b[201~\r'" if pastes else r"b'hi\r'")


@pytest.mark.one_dialect
def test_a_confirmation_repeats_only_enter(zmx):
    with Worker.start(ID, [*COMPOSER, "1"]) as worker:
        worker.session.expect("ready")
        worker.submit("hi", confirm=lambda: "submitted" in worker.session.wait_idle(0.2).text)
        assert re.findall("submitted .*", worker.settle().text) == ["submitted b'hi'"]


def test_a_bots_credentials_reach_only_its_program(zmx, tmp_path):
    bot = Bot("codex", backend_type="zmx", env={"TOKEN": "s3cret"}, working_dir=str(tmp_path))
    with Worker.start(
        ID, python("say(os.environ['TOKEN'], os.getcwd()); read(1)"), bot=bot
    ) as worker:
        worker.session.expect(f"s3cret {tmp_path.resolve()}")
        assert "s3cret" not in f"{bot!r}{os.environ}{wire.daemon_of(worker.session).environ()}"


@pytest.mark.one_dialect
def test_what_botmux_removes_reaches_no_process(zmx, monkeypatch):
    removed = ["LARK_APP_SECRET", "GITHUB_TOKEN", "BOTMUX_DASHBOARD_FEISHU_H5_NEW", "CODEX_HOME"]
    removed += ["CLAUDE_CODE_CHILD_SESSION", "BOTMUX_CHAT_ID", "BOTMUX_LARK_APP_ID", "NO_COLOR"]
    for name in [*removed, "GH_TOKEN"]:
        monkeypatch.setenv(name, "s3cret")
    bot = Bot(backend_type="zmx", env={"GH_TOKEN": "the bot's"})
    with Worker.start(ID, ["cat"], bot=bot) as worker:
        program = psutil.Process(worker.pid)
        assert program.environ()["GH_TOKEN"] == "the bot's"
        for process in (program, program.parent(), wire.daemon_of(worker.session)):
            assert [name for name, value in process.environ().items() if value == "s3cret"] == []


@pytest.mark.one_dialect
def test_the_program_gets_what_botmux_sets(zmx, monkeypatch, tmp_path):
    entry = {"backendType": "zmx", "larkAppId": "cli_a", "env": {"B": "bot", "C": "bot"}}
    (tmp_path / "bots.json").write_text(json.dumps([entry]))
    (tmp_path / ".env").write_text("FILE=file\nA=file\nB=file\nLARK_APP_SECRET=file")
    monkeypatch.setenv("A", "inherited")
    monkeypatch.setenv("TERM", "dumb")
    (bot,) = botmux.load_bots(tmp_path)
    with Worker.start(ID, ["cat"], bot=bot, env={"C": "call", "CODEX_HOME": "/c"}) as worker:
        found = psutil.Process(worker.pid).environ()
    expected = {"FILE": "file", "A": "inherited", "B": "bot", "C": "call", "CODEX_HOME": "/c"}
    expected |= {"BOTMUX_SESSION_ID": ID, "BOTMUX_LARK_APP_ID": "cli_a", "LARK_APP_SECRET": None}
    expected |= {"TERM": "xterm-256color", "BOTS_CONFIG": str(tmp_path / "bots.json")}
    assert {name: found.get(name) for name in expected} == expected


@pytest.mark.one_dialect
def test_a_refusal_starts_nothing(zmx, monkeypatch):
    monkeypatch.setenv("BOTMUX_SANDBOX", "1")
    with pytest.raises(botmux.Refused, match="BOTMUX_SANDBOX in the environment"):
        Worker.start(ID, ["cat"])
    assert os.listdir(zmx.socket_dir) == []
