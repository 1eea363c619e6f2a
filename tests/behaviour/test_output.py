import re
import time
import tracemalloc

import pytest

from harness import eventually, wire
from harness.programs import python, raw
from zmxsession import (
    Exited,
    ExitStatus,
    Gap,
    InvalidArgument,
    Osc,
    Output,
    ScreenAppended,
    ScreenReset,
    SessionExited,
    WaitTimeout,
)
from zmxsession._daemon.connection import Connection
from zmxsession._protocol.frames import Tag

FLOOD = "[os.write(1, (b'x' * 99 + b'\\n') * 1000) for _ in range(250)]; say('the end'); read(1)"


def printing(text):
    return python(f"os.write(1, {text!r}.encode()); read(1)")


def test_text_printed_a_byte_at_a_time_is_intact(zmx_session):
    source = (
        r"for b in '你好\x1b[31m😀'.encode() + b'\xff!': os.write(1, bytes([b])); time.sleep(0.002)"
    )
    assert zmx_session(python(source)).expect("!").before == "你好😀\ufffd"


def test_a_timeout_shows_what_was_awaited_and_consumes_nothing(zmx_session):
    session = zmx_session(printing("one (y/n)"))
    session.wait_for("one")
    with pytest.raises(WaitTimeout, match=r"(?s)'two' did not appear.*one \(y/n\)"):
        session.expect("two", timeout=0.05)
    assert session.expect(["nothing", "(y/n)"]).index == 1
    with pytest.raises(InvalidArgument):
        session.expect(b"bytes")


def test_a_timeout_on_old_text_points_to_wait_for(start, connect):
    later = connect(start(printing("ready\n")).name)
    with pytest.raises(WaitTimeout, match="wait_for"):
        later.expect("ready", timeout=0.05)


def test_a_timeout_points_to_wait_for_though_the_screen_is_slow_to_come(start, connect):
    later = connect(start(printing("ready\n")).name)
    with wire.frozen(wire.daemon_of(later)), pytest.raises(WaitTimeout, match="slow.*wait_for"):
        later.expect("ready", timeout=0.05)


def test_a_wait_blocks_neither_a_send_nor_another_wait(zmx_session, meanwhile):
    session = zmx_session(["cat"])
    second = meanwhile(session.expect, "two")
    session.sendline("one")
    session.expect("one\none\n")
    session.sendline("two")
    assert second.result().before == ""


def test_a_flood_is_searched_in_bounded_memory(zmx_session):
    session = zmx_session(python("read(1); " + FLOOD))
    tracemalloc.start()
    try:
        session.sendline()
        match = session.expect(re.compile(r"the (end)"), timeout=100)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (match.groups, match.dropped) == (("end",), True)
    assert peak < 48 << 20  # two buffers of 8 MiB, and copies of `before`


def test_a_flood_with_nobody_waiting_is_drained_and_the_loss_is_told(zmx_session):
    session = zmx_session(python("say('early'); " + FLOOD), keep=1 << 20)
    slow = session.events(Output, Gap)
    session.wait_for("the end", timeout=100)
    assert wire.daemon_of(session).memory_info().rss < 100 << 20
    assert next(slow) == Gap()
    with pytest.raises(WaitTimeout, match="dropped unsearched"):
        session.expect("early", timeout=0)
    assert session.expect("the end").dropped


@pytest.mark.parametrize(
    ("printed", "lines", "cursor"),
    [
        ("a\n\n\x1b[31m好\x1b[m\n$ ", ("a", "", "好", "$"), (3, 2)),
        ("1\n2\n3\n4\n5\n6\n7\n$ ", ("4", "5", "6", "7", "$"), (4, 2)),
        ("1\n2\n3\n4\n5\n6\n7\n$\n\n", ("6", "7", "$"), (4, 0)),
        ("1\n2\n3\n4\n5\n6\n7\n\x1b[H\x1b[2Jnew\n$ ", ("new", "$"), (1, 2)),
        ("1\n2\n3\n4\n5\n6\n7\n\x1b[2J\x1b[H$\n", ("$",), (1, 0)),
        ("1\n2\n3\n4\n5\n6\n7\n\x1b[H\x1b[2J> hi\n$\x1b[1;5H", ("> hi", "$"), (0, 4)),
        ("top\nmiddle\n$\x1b[H", ("top", "middle", "$"), (0, 0)),
        ("old\n\x1b[?1049h\x1b[3;2H$\x1b[H", ("", "", " $"), (0, 0)),
        ("x" * 25 + "$", ("x" * 20, "xxxxx$"), (1, 6)),
        ("x" * 19 + "$", ("x" * 19 + "$",), (0, 19)),
    ],
    ids=[
        "short",
        "scrolled",
        "blank-end",
        "cleared",
        "cleared-line",
        "status-line",
        "homed",
        "alternate",
        "wrapped",
        "full-row",
    ],
)
def test_the_screen_is_the_last_screenful(zmx_session, printed, lines, cursor):
    session = zmx_session(printing(printed + "\x1b]2;drawn\a"), size=(5, 20))
    screen = session.wait_until(lambda screen: screen.title == "drawn")
    assert (screen.lines, screen.cursor, screen.size) == (lines, cursor, (5, 20))


def test_a_new_handle_does_not_see_lines_from_before_a_clear(zmx_session, connect):
    session = zmx_session(printing("old\n" * 50 + "\x1b[H\x1b[2Jnew\n$ "))
    session.expect("$ ")
    assert connect(session.name).screen().text == "new\n$"


def test_history_has_the_scrollback(zmx_session):
    session = zmx_session(["sh", "-c", "seq 700; cat"])
    session.expect("700\n")
    assert session.history().split() == [str(n) for n in range(1, 701)]


def test_the_screen_costs_the_daemon_no_capture(start, connect, monkeypatch):
    session, tags, write = start(printing("ready\n")), [], Connection.write
    monkeypatch.setattr(
        Connection, "write", lambda self, data: tags.append(data[0]) or write(self, data)
    )
    session.send("x")
    session.expect("x")
    assert session.screen() is session.screen()
    assert connect(session.name).screen() == session.screen()
    assert {Tag.CAPTURE, Tag.HISTORY}.isdisjoint(tags)


def test_wait_for_matches_a_trailing_space_and_can_wait_for_text_to_go(zmx_session):
    session = zmx_session(
        python(r"os.write(1, b'busy $ '); read(1); os.write(1, b'\x1b[H\x1b[2Jok')")
    )
    assert session.wait_for("$ ").before == "busy "
    assert session.wait_for(re.compile(r"(\w+) \$$")).groups == ("busy",)
    with pytest.raises(WaitTimeout, match="(?s)did not leave.*busy"):
        session.wait_for("busy", timeout=0.05, gone=True)
    session.sendline()
    session.wait_for("busy", gone=True)
    with pytest.raises(SessionExited, match="(?s)'never'.*ok"):
        session.wait_for("never")


def test_an_endless_spinner_is_never_idle_unless_ignored(start):
    session = start(raw(r"""
        for n in range(10**9):
            if select.select([0], [], [], 0.01)[0]: say("\rgot", read(1))
            os.write(1, b"\rspin %d" % n)
    """))  # fmt: skip
    with pytest.raises(WaitTimeout, match=r"(?s)kept changing.*spin \d"):
        session.wait_idle(1, timeout=1.3)
    session.send("x")
    assert "got b'x'" in session.wait_idle(0.3, ignore=re.compile(r"spin \d+")).text


@pytest.mark.parametrize("delay", ["time.sleep(0.6); read(1)", "read(1); time.sleep(0.6)"])
def test_wait_idle_lets_the_program_react_to_an_input(start, delay):
    session = start(raw(f"{delay}; say('answer'); read(1)"))
    session.send("x")
    assert "answer" in session.wait_idle(0.1).text


def test_wait_idle_waits_out_the_quiet_period(start):
    session = start(raw("[(say(n), time.sleep(0.05)) for n in range(10)]; read(1)"))
    began = time.monotonic()
    assert session.wait_idle(1).lines[-1] == "9"
    assert time.monotonic() - began >= 1


def test_events_start_with_the_first_byte_and_end_with_the_exit(zmx_session):
    session = zmx_session(python(r"os.write(1, b'a\x1b]0;t\a\xff\x1b'); sys.exit(5)"))
    session.wait(10)
    events = list(session.events())
    assert b"".join(e.data for e in events if isinstance(e, Output)) == b"a\x1b]0;t\a\xff\x1b"
    assert Osc(0, "t") in events
    assert events[-1] == Exited(ExitStatus(5))


def test_output_that_looks_like_the_start_of_the_exit_marker_is_not_withheld(zmx_session):
    events = zmx_session(printing("\x1b")).events(Output, timeout=10)
    assert next(events) == Output(b"\x1b")


def test_a_4_mib_osc_comes_whole_and_a_longer_one_is_a_gap(zmx_session):
    source = r"[sys.stdout.write('\x1b]777;' + 'x' * ((4 << 20) + n) + '\x1b\\') for n in (0, 1)]"
    first, second = zmx_session(python(source)).events(Osc, Gap)
    assert (first.code, first.payload == "x" * (4 << 20), second) == (777, True, Gap())


def test_screen_events_tell_growth_from_rewriting(start):
    session = start(raw("while True: os.write(1, read_until(b'.')[:-1])"))
    events = session.events(ScreenAppended, ScreenReset, timeout=10)
    assert next(events) == ScreenReset("ready")
    with pytest.raises(WaitTimeout):
        events.get(0.01)
    session.send("more.")
    assert next(events) == ScreenAppended("\nmore")
    session.send("\rless.")
    assert next(events) == ScreenReset("ready\nless")
    session.close()
    assert list(events) == []


def test_screen_events_tell_of_repeated_output_when_the_scrollback_is_full(start):
    run = "".join(f"test_{n} PASSED\r\n" for n in range(100))
    source = f"for n in [200, *[1] * 20]: read(1); print({run!r} * n, end='', flush=True)"
    session = start(raw(source))
    position = session.position + len(run) * 200
    session.send("x")
    eventually(lambda: session.position == position)
    events = session.events(ScreenAppended, ScreenReset, since=position, timeout=10)
    assert isinstance(next(events), ScreenReset)
    for _ in range(15):
        session.send("x")
        gained = ""
        while not gained.endswith("test_99 PASSED"):
            gained += next(events).text
        assert gained.split() == run.split()
