import contextlib
import errno
import hashlib
import os
import pty
import random
import re
import shutil
import signal
import struct
import tty
from pathlib import Path

import pytest

from harness import contents_of, eventually, wire
from harness.calls import AMPLE, refused
from harness.programs import BASH, NAPS, python, raw
from zmxsession import DeliveryUnknown, InputRefused, InvalidArgument
from zmxsession._deadline import Deadline
from zmxsession._host import device, processes
from zmxsession._host.device import LINE_LIMIT
from zmxsession._input import turn
from zmxsession._input.ledger import Ledger
from zmxsession._protocol.frames import PING, Tag

START, END = b"\x1b[200~", b"\x1b[201~"


def hashing(size, before="", between=""):
    return raw(f"""
        {before}
        digest, left = hashlib.sha256(), {size}
        while left:
            data = os.read(0, min(left, 4096)); digest.update(data); left -= len(data); {between}
        say(digest.hexdigest())
    """)


@contextlib.contextmanager
def stopped(session):
    with wire.frozen(wire.psutil.Process(session.pid)):
        yield


def test_a_terminal_holds_twice_the_credit_of_a_round():
    master, slave = pty.openpty()
    with open(master, "wb", 0) as keyboard, open(slave, "rb", 0):
        tty.setraw(slave)
        os.set_blocking(master, False)
        assert sum(iter(lambda: keyboard.write(bytes(100)), None)) >= 2 * turn._CREDIT


def test_the_daemon_drops_what_is_not_paced(recorded, zmx, tmp_path):
    session, so_far = recorded()
    with stopped(session), wire.client(zmx, session.name) as client:
        for _ in range(32):
            client.request((Tag.SEND, bytes(32 << 10)), PING, deadline=Deadline(10))
    eventually(lambda: (tmp_path / "input").stat().st_size > 200 << 10)
    assert len(so_far()) < 400 << 10


@pytest.mark.parametrize(
    ("size", "before", "between"),
    [(1 << 20, "time.sleep(2)", ""), (1 << 20, "", "time.sleep(0.001)"), (16 << 20, "", "")],
    ids=["late reader", "slow reader", "the limit"],
)
def test_a_large_input_arrives_whole(start, size, before, between):
    data = random.Random(size).randbytes(size)
    session = start(hashing(size, before, between))
    session.send(data, timeout=100)
    session.expect(hashlib.sha256(data).hexdigest())


def test_many_small_inputs_from_many_handles_do_not_overflow(start, connect):
    pieces = [random.Random(n).randbytes(1000) for n in range(600)]
    session = start(hashing(600_000, "time.sleep(0.5)"))
    handles = [connect(session.name) for _ in range(4)]
    for number, piece in enumerate(pieces):
        handles[number % 4].send(piece)
    session.expect(hashlib.sha256(b"".join(pieces)).hexdigest())


def test_inputs_from_threads_and_processes_never_interleave(recorded, script, meanwhile):
    session, so_far = recorded()
    source = "s = Session.connect(sys.argv[1]); [s.send(sys.argv[2] * 70_000) for _ in range(8)]"
    others = [script(source, session.name, letter) for letter in "ab"]
    sends = [meanwhile(session.send, letter * 70_000) for letter in "cd" * 8]
    assert [each.result() for each in sends] + [each.wait() for each in others] == [None] * 16 + [
        0,
        0,
    ]
    runs = [len(run[0]) for run in re.finditer(rb"a+|b+|c+|d+", so_far())]
    assert (sum(runs), {run % 70_000 for run in runs}) == (32 * 70_000, {0})


def test_input_over_the_limit_is_not_written(recorded, connect, monkeypatch):
    session, so_far = recorded()
    with pytest.raises(InputRefused, match="limit"):
        session.send(bytes((16 << 20) + 1))
    monkeypatch.setattr(processes, "prove", lambda *_: "")
    blind = connect(session.name)
    with pytest.raises(InputRefused, match="cannot be inspected"):
        blind.send(bytes((64 << 10) + 1))
    blind.send(bytes(64 << 10))
    assert so_far() == bytes(64 << 10)


def test_a_line_that_would_be_cut_is_refused_whole(start, connect):
    session = start(python("say('ready')\nwhile True: say('length', len(input()))"))
    with pytest.raises(InputRefused, match="canonical"):
        session.sendline("short\r" + "x" * 5000, timeout=0.1)
    session.send("x" * (LINE_LIMIT - 1))
    with pytest.raises(InputRefused, match="already typed"):
        connect(session.name).sendline("yy", timeout=0.1)
    session.sendline("y")
    assert session.expect(re.compile(r"length (\d+)\n")).groups == (str(LINE_LIMIT),)


def test_a_long_line_waits_for_the_program_to_leave_canonical_mode(start):
    session = start(
        python(
            "say('ready'); time.sleep(0.2); tty.setraw(0, termios.TCSANOW); say(len(read(9000)))"
        )
    )
    session.send("x" * 9000)
    session.expect("9000")


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_stalled_paste_says_how_far_it_got_and_is_closed(recorded, by_hand):
    session, so_far = recorded("\x1b[?2004h")
    with stopped(session):
        with pytest.raises(DeliveryUnknown) as caught:
            if by_hand:
                session.send(START + b"x" * 500_000 + END, timeout=AMPLE)
            else:
                session.paste("x" * 500_000, timeout=AMPLE)
        with pytest.raises(InputRefused, match="nothing was sent"):
            session.send("y" * 5000, timeout=0.1)
    assert so_far() == START + b"x" * (caught.value.acknowledged - len(START)) + END
    assert "xxx" not in str(caught.value)


def test_a_failed_input_outside_a_paste_gets_no_marker(recorded):
    session, so_far = recorded()
    data = START + b"a" + END + b"x" * 500_000 + START
    with stopped(session), pytest.raises(DeliveryUnknown) as caught:
        session.send(data, timeout=AMPLE)
    assert so_far() == data[: caught.value.acknowledged]


def test_a_paste_that_the_caller_keeps_open_stays_open(recorded):
    session, so_far = recorded()
    for piece in (START, b"a", END):
        session.send(piece)
    assert so_far() == START + b"a" + END


def test_a_process_that_dies_in_a_paste_blocks_nobody(recorded, script):
    session, so_far = recorded("\x1b[?2004h")
    with stopped(session):
        other = script("Session.connect(sys.argv[1]).paste('x' * 500_000)", session.name)
        eventually(session._device.unread)
        other.kill()
        other.wait()
    session.send("after")
    assert re.fullmatch(re.escape(START) + b"x+" + re.escape(END) + b"after", so_far())


def test_a_send_to_a_frozen_daemon_is_unknown_and_never_repeated(recorded):
    session, so_far = recorded()
    with wire.frozen(wire.daemon_of(session)), pytest.raises(DeliveryUnknown) as caught:
        session.send("once", timeout=0.1)
    assert (caught.value.acknowledged, so_far()) == (0, b"once")


def test_interrupt_works_behind_a_backlog_and_stops_a_stalled_send(start, connect, meanwhile):
    session = start(python(f"""
        try:
            tty.setcbreak(0); say("ready")
            {NAPS}
        except KeyboardInterrupt: say("interrupted"); say("next", read(4))
    """))  # fmt: skip
    stalled = meanwhile(connect(session.name).send, "x" * 1_000_000, timeout=None)
    eventually(session._device.unread)
    session.interrupt()
    assert isinstance(stalled.exception(), DeliveryUnknown)
    session.expect("interrupted")
    session.send("more")
    session.expect("next b'more'")


def test_interrupt_is_retried_once(recorded, proxy, connect):
    session, so_far = recorded()
    handle = connect(session.name)
    proxy.cut_when(lambda data: 0 if data[0] == Tag.SEND else None)
    handle.interrupt()
    assert (proxy.has_cut, so_far()) == (True, b"\x03")


def test_interrupt_raises_if_it_cannot_deliver(zmx_session):
    session = zmx_session(["cat"])
    with wire.frozen(wire.daemon_of(session)), pytest.raises(InputRefused):
        session.interrupt(timeout=0.1)
    session.interrupt()
    assert session.wait(10).signal == signal.SIGINT


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        ("", b"\x1b[Aa"),
        ("\x1b[?1;2004h", b"\x1bOA" + START + b"a" + END),
        ("\x1b[?1h\x1b[?1l", b"\x1b[Aa"),
    ],
)
def test_keys_and_pastes_follow_the_programs_modes(recorded, connect, zmx, setup, expected):
    session, so_far = recorded(setup)
    for handle in (session, connect(session.name), None):
        if handle is None:
            wire.detach_all(zmx, session.name)
            session.history()
        (handle or session).press("Up")
        (handle or session).paste("a")
        assert so_far() == expected


def test_an_unknown_key_sends_nothing(recorded):
    session, so_far = recorded()
    with pytest.raises(InvalidArgument):
        session.press("a", "Entre")
    assert so_far() == b""


def test_pasted_text_cannot_close_the_bracket(recorded):
    session, so_far = recorded("\x1b[?2004h")
    session.paste("a\x1b[201~\x03\r\nb")
    assert so_far() == START + "a␛[201~␃\nb".encode() + END


def test_a_password_reaches_no_disk(start, zmx):
    program = [
        "bash",
        "-c",
        'stty -echo; echo ready; read -s p; echo "${#p} letters"; stty raw; echo raw; head -c 6000000 >/dev/null',
    ]
    session = start(program)
    session.sendline("hunter2-hunter2")
    session.expect("15 letters\nraw")
    session.send("hunter2-" * 750_000)  # more than zmx logs before it starts a new file
    session.wait(30)
    session.history()
    for stored in contents_of(zmx.socket_dir) + contents_of(Path.home()):
        assert b"hunter2" not in stored
        assert b"hunter2".hex().encode() not in stored


def test_a_long_line_reaches_a_line_editor(zmx_session):
    session = zmx_session(BASH, extra_env={"PS1": "$ "})
    session.expect("$ ")
    session.sendline(f"x={'a' * 9000}; echo ${{#x}}")
    session.expect("9000\n")


def test_interrupt_closes_a_paste_whose_end_it_discards(recorded):
    session, so_far = recorded("\x1b[?2004h")
    with stopped(session):
        session.paste("x" * 50_000)
        session.press("Enter")
        session.interrupt()
    assert so_far() == END + b"\x03"


def test_a_shell_does_not_miss_an_interrupt_right_after_its_prompt(zmx_session):
    session = zmx_session(BASH, extra_env={"PS1": "first:", "PS2": "more:"})
    for _ in range(20):
        session.expect("first:", timeout=10)
        session.sendline("echo 'open")
        session.expect("more:")
        session.interrupt()


def test_a_line_is_counted_from_where_a_failed_input_stopped(start):
    session = start(python("say('ready'); time.sleep(100)"))
    session.echo = False
    with pytest.raises(DeliveryUnknown) as caught:
        session.send(("a" * 999 + "\r") * 500, timeout=AMPLE)
    typed = caught.value.acknowledged % 1000
    refused(f"({typed} are already typed", session.sendline, "b" * LINE_LIMIT)


def test_lines_are_counted_where_cr_does_not_end_them(start):
    session = start(["sh", "-c", "stty -icrnl; echo ready; cat"])
    session.sendline("a" * (LINE_LIMIT - 10))
    with pytest.raises(InputRefused, match="canonical"):
        session.sendline("b" * 20, timeout=0.1)


def test_a_lack_of_descriptors_does_not_switch_pacing_off(recorded, monkeypatch):
    session, so_far = recorded()
    opened = []

    def run_out(descriptor):
        opened.append(descriptor)
        if len(opened) > 1:
            raise OSError(errno.EMFILE, "Too many open files")
        return 0

    with stopped(session), monkeypatch.context() as patch, pytest.raises(DeliveryUnknown) as caught:
        patch.setattr(device, "_unread", run_out)
        session.send(bytes(1 << 20))
    assert so_far() == bytes(caught.value.acknowledged)


KEY_DECODER = """
const readline = require("readline");
readline.emitKeypressEvents(process.stdin, {escapeCodeTimeout: Number(process.argv[1])});
process.stdin.setRawMode(true).on("keypress", (_, key) => console.log(key.name, key.sequence.length));
console.log("ready");
"""


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
@pytest.mark.parametrize("wait", ["25", "150"])
def test_a_key_after_escape_is_a_key_of_its_own(start, connect, wait):
    session = start(["node", "-e", KEY_DECODER, wait])
    session.press("Escape", "j")
    session.expect("escape 1\nj 1\n", 10)
    for handle in (session, connect(session.name)):
        session.press("Escape")
        handle.send("k")
        session.expect("escape 1\nk 1\n", 10)


def test_the_ledger_of_version_0_1_0_is_read(tmp_path):
    state = struct.pack("<IIIII????", 1, 2, 3, 4, 5, True, False, True, False)
    (tmp_path / "input").write_bytes(state + bytes(8) + b"a token.")
    with open(tmp_path / "input", "rb+", 0) as file:
        ledger = Ledger(file)
        assert (ledger.queued, ledger.draft_lines, ledger.paste_open) == (1, 5, True)
        assert ledger.interrupt == b"a token."
        ledger.escape_pressed()
    assert (tmp_path / "input").read_bytes().startswith(state)


@pytest.mark.one_dialect
def test_a_shell_loses_no_key_right_after_an_interrupt(zmx_session):
    session = zmx_session(BASH, extra_env={"PS1": "$ "})
    for number in range(20):
        session.expect("$ ", 10)
        session.sendline("read -s -p 'Pass''word:' x")
        session.expect("Password:", 10)
        session.interrupt()
        session.sendline(f"echo $(({number} + 100))")
        session.expect(f"{number + 100}\n", 10)
