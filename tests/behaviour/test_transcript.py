"""The session remembers what it printed, for any handle in any process."""

import os
import pickle
import random
import textwrap
import time
from pathlib import Path

import psutil
import pytest

from harness import contents_of, eventually, files_of, running, wire
from harness.programs import PRINTS, printed, python, raw
from zmxsession import (
    Exited,
    ExitStatus,
    Gap,
    InvalidArgument,
    Osc,
    Output,
    OutputLost,
    Resized,
    Session,
    SessionExited,
    State,
    WaitTimeout,
)
from zmxsession._output.osc import OscScanner


def stored_bytes(zmx):
    return sum(map(len, contents_of(zmx.socket_dir)))


def first_position(session):
    event = next(session.events(Output, since=0))
    return event.position - len(event.data)


def test_text_from_the_middle_of_a_line_is_read_from_its_true_column(start, connect):
    session = start(PRINTS)
    printed(session, "Building: ")
    position, column = session.position, session.screen(fresh=True).cursor[1]
    printed(session, f"working\x1b[{column + 1}G\x1b[Kdone")
    session.resize(10, 12)
    for handle in session, connect(session.name):
        assert handle.transcript(position) == "done<done>"


@pytest.mark.parametrize(("region", "bar"), [("1;23", 24), ("2;24", 1)])
def test_text_from_the_middle_of_a_run_keeps_clear_of_a_pinned_bar(start, region, bar):
    source = rf"""
        os.write(1, b"\033[{region}r\033[5H")
        for n in range(3000):
            os.write(1, b"log %d\r\n\0337\033[{bar}H[#####%d#####]\0338" % (n, n))
            n == 2900 and (say("half"), read(1))
    """
    session = start(raw(source))
    session.expect("half\n")
    position = session.position
    session.send("x")
    session.wait(30)
    lines = [line for line in session.transcript(position).splitlines() if line]
    lines.remove("[#####2999#####]")
    assert lines == [f"log {n}" for n in range(2901, 3000)]


def test_a_resize_ends_the_region_that_an_editor_has_left(start):
    session = start(PRINTS, size=(5, 40))
    printed(session, "\r\n" * 20 + "\x1b[1;5r\x1b[5H")
    session.resize(20, 40)
    printed(session, "\x1b[12H")
    position = session.position
    printed(session, "\r\none\r\ntwo\r\n" * 9)
    assert session.transcript(position) == "\none\ntwo\n" * 9 + "<done>"


def test_a_bad_position_creates_no_session(zmx):
    with pytest.raises(InvalidArgument):
        Session.open("a", ["cat"], since="5")
    assert zmx.list() == []


def test_a_position_is_the_same_in_every_handle(start, connect):
    session = start(PRINTS)
    printed(session, "好")
    position = first_position(session) + len("ready\r\n好<done>".encode())
    assert [session.position, connect(session.name).position] == [position] * 2
    printed(session, "later")
    assert connect(session.name, since=position).expect("<done>", 0).before == "later"
    with Session.open(session.name, ["false"], since=0) as opened:
        assert next(opened.events(Output)).data.startswith(b"ready")
    with pytest.raises(WaitTimeout):
        connect(session.name).expect("later", 0)
    with pytest.raises(InvalidArgument):
        connect(session.name, since=-1)


@pytest.mark.one_dialect
def test_a_position_of_another_session_gives_a_gap_and_then_all_the_output(start, connect):
    earlier, beside = start(PRINTS, name="a"), start(PRINTS, name="b")
    stale = earlier.position
    earlier.kill()
    later = start(PRINTS, name="a")
    printed(later, "new")
    printed(beside, "new")
    # Of the last two, one position lies below the session's own, and one above.
    for name, position in ("a", stale), ("a", beside.position), ("b", later.position):
        session = connect(name, since=position)
        events = session.events(Output, Gap, timeout=10)
        assert (next(events), next(events).data[:5]) == (Gap(), b"ready")
        match = session.expect("new")
        assert (match.before, match.dropped) == ("ready\n", True)
        assert [type(event) for _, event in session.replay(position)][:3] == [Gap, Resized, Output]
        with pytest.raises(OutputLost, match="another session") as caught:
            session.transcript(position)
        assert session.transcript(caught.value.position) == "ready\nnew<done>"


@pytest.mark.one_dialect
def test_open_tells_that_it_replaced_the_session_of_a_position(zmx, zmx_session):
    earlier = zmx_session(["cat"], name="a")
    position = earlier.position
    earlier.kill()
    with Session.open("a", ["printf", "new"], since=position) as session:
        assert list(session.events(Output, Gap, timeout=10)) == [Gap(), Output(b"new")]


def test_handles_that_join_a_flood_agree_on_positions(start, connect, meanwhile):
    session = start(
        raw(
            "read(1); n = 0\nwhile True: os.write(1, b''.join(b'%015d,' % (n + i) for i in range(64))); n += 64; time.sleep(0.00005)"
        ),
        keep=1 << 20,
    )
    first = session.position
    session.send("x")

    def check():
        with Session.connect(session.name) as handle:
            since = handle.position  # which waits longer for a slow recorder than events do
            event = next(handle.events(Output, since=since, timeout=30))
        start = event.position - len(event.data) - first
        numbers = range(start // 16, start // 16 + len(event.data) // 16 + 2)
        assert b"".join(b"%015d," % n for n in numbers)[start % 16 :].startswith(event.data)

    for each in [meanwhile(check) for _ in range(4)]:
        each.result()


CONSUMER = """
    import pickle
    from zmxsession import Exited, Gap, Osc, Output
    events = Session.connect("a").events(Output, Osc, Gap, Exited, since=int(sys.argv[1]))
    with open(sys.argv[2], "wb", 0) as file:
        for event, _ in zip(events, range(int(sys.argv[3]))): file.write(pickle.dumps(event))
    os.kill(os.getpid(), 9)
"""


def test_a_consumer_that_is_killed_gets_every_byte_and_event_once(zmx_session, script, tmp_path):
    source = r"""
        import random
        chance = random.Random(1)
        for n in range(400):
            emit(b"x" * chance.choice([0, 9, 9000]) + b"\x1b]777;%d;%s%s" % (n, b"y" * chance.choice([0, 70000]), chance.choice([b"\a", b"\x1b\\"])))
    """
    pieces = []
    exec(textwrap.dedent(source), {"emit": pieces.append})
    zmx_session(
        python(
            "emit = lambda data: (sys.stdout.buffer.write(data), time.sleep(0.002))\n"
            + textwrap.dedent(source)
        ),
        name="a",
    ).close()
    chance, events = random.Random(0), [Gap()]
    while not isinstance(events[-1], Exited):
        script(CONSUMER, events[-1].position, tmp_path / "events", chance.randint(50, 250)).wait()
        with open(tmp_path / "events", "rb") as file:
            while file.peek():
                events.append(pickle.load(file))
    assert b"".join(each.data for each in events if isinstance(each, Output)) == b"".join(pieces)
    assert [int(each.payload.split(";")[0]) for each in events if isinstance(each, Osc)] == [
        *range(400)
    ]
    assert events.count(Gap()) == 1


@pytest.mark.one_dialect
def test_ctrl_c_in_a_consumer_loses_no_event(start, monkeypatch):
    def interrupted(*arguments):
        monkeypatch.setattr(OscScanner, "feed", feed)
        feed(*arguments)
        raise KeyboardInterrupt

    session, feed = start(PRINTS), OscScanner.feed
    events = session.events(Osc, Gap)
    printed(session, "\x1b]7;a\a")
    session.send("\x1b]7;be.")
    assert events.get(10) == Osc(7, "a")
    eventually(lambda: next(session.events(Output)).data.endswith(b"be"))
    with pytest.raises(WaitTimeout):
        events.get(0)
    printed(session, "gun\a")
    monkeypatch.setattr(OscScanner, "feed", interrupted)
    with pytest.raises(KeyboardInterrupt):
        events.get(10)
    assert events.get(10) == Osc(7, "begun")


def test_the_transcript_is_what_a_person_read(start, connect):
    session = start(PRINTS, size=(5, 20))
    printed(session, "10%\r99%\r\n" + "w" * 50 + "\r\n\x1b[?1049hfull")
    inside = session.position
    printed(session, "screen\x1b[?1049l")
    middle = session.position
    printed(session, "\r\nlast")
    other = connect(session.name)
    assert other.transcript() == f"ready\n99%\n{'w' * 50}\n<done>\nlast<done>"
    assert (other.transcript(middle), other.transcript(inside, middle)) == (
        "\nlast<done>",
        "<done>",
    )
    assert b"full" in next(other.events(Output, since=0)).data


@pytest.mark.one_dialect
def test_a_transcript_can_be_cut_at_any_position(start):
    session = start(PRINTS)
    first = session.position
    printed(session, "a好\x1b[31mb\x1b]777;x\x1b\\c\x1b[?25;1049hfull\x1b[?1049l")
    for cut in range(first, session.position):
        assert session.transcript(first, cut) + session.transcript(cut) == "a好bc<done>"
    printed(session, "\x1b]777;" + "x" * 9000 + "\a")
    assert session.transcript(session.position - 100) == "<done>"


def test_what_is_no_longer_kept_is_a_gap_and_never_a_shorter_answer(zmx_session, connect, zmx):
    session = zmx_session(["sh", "-c", "seq 200000; cat"], keep=100_000)
    session.expect("200000\n")
    later = connect(session.name)
    with pytest.raises(OutputLost, match="since=") as caught:
        later.transcript()
    kept = later.position - caught.value.position
    assert 100_000 <= kept < 400_000
    assert later.transcript(caught.value.position).endswith("199999\n200000\n")
    gap = next(later.events(Output, Gap, since=0))
    assert (gap, gap.position) == (Gap(), caught.value.position)
    assert next(later.events(Output, Gap, since=later.position + 10**9)) == Gap()
    assert stored_bytes(zmx) < 500_000


def test_a_slow_consumer_loses_nothing_that_is_kept(zmx_session):
    session = zmx_session(
        python("tty.setraw(0); [os.write(1, b'%09d,' % n * 1000) for n in range(1200)]")
    )
    session.wait(60)
    output = b"".join(event.data for event in session.events(Output, Gap, since=0))
    assert output == b"".join(b"%09d," % n * 1000 for n in range(1200))


def test_a_finished_session_is_read_whole_and_stored_compactly(zmx_session, connect, zmx):
    zmx_session(["seq", "140000"], name="a").close()
    eventually(
        lambda: zmx.state("a") is State.EXITED and not os.path.exists(f"{zmx.socket_dir}/a"), 60
    )
    session = connect("a")
    assert session.transcript().split() == [str(n) for n in range(1, 140001)]
    assert stored_bytes(zmx) < (session.position - first_position(session)) / 2
    assert list(session.events(Output, Exited, since=session.position)) == [Exited(ExitStatus(0))]
    modes = {path.stat().st_mode & 0o777 for path in Path(zmx.socket_dir, ".zmxsession").rglob("*")}
    assert modes == {0o600, 0o700}


def test_a_replay_has_times_sizes_and_gaps(start, connect, zmx):
    began, session = time.time(), start(PRINTS, size=(5, 20))
    session.resize(9, 30)
    printed(session, "")
    between = time.time()
    wire.detach_all(zmx, session.name)
    position = session.position
    printed(session, "")
    times, events = zip(*connect(session.name).replay(), strict=True)
    assert [each for each in events if not isinstance(each, Output)] == [
        Resized((5, 20)),
        Resized((9, 30)),
        Gap(),
    ]
    assert began <= times[0] <= between <= times[-1] <= time.time()
    assert session.transcript(position) == "<done>"


@pytest.mark.one_dialect
@pytest.mark.parametrize(("ending", "keep"), [("exit", 32 << 20), ("crash", 32 << 20), ("exit", 1)])
def test_a_handle_that_was_stopped_at_the_end_gets_what_is_kept(start, script, zmx, ending, keep):
    source = """
        import zmxsession
        session = Session.connect(sys.argv[1])
        while session._tape.known_position() is None: time.sleep(0.005)  # which asks nobody
        print(flush=True)
        try: session.wait()
        except zmxsession.SessionExited: pass
        events, end = session.events(zmxsession.Output, zmxsession.Gap), 0
        while end < session.position:
            event = next(events); end = event.position
            sys.stdout.buffer.write(getattr(event, "data", b"<gap>"))
    """
    program = raw("read(1); [os.write(1, b'%09d,' % n * 100) for n in range(2000)]; read(1)")
    session, whole = start(program, keep=keep), b"".join(b"%09d," % n * 100 for n in range(2000))
    other, daemon = script(source, session.name), wire.daemon_of(session)
    other.stdout.readline()
    with wire.frozen(psutil.Process(other.pid)):
        session.send("x")
        session.expect("000001999," * 100)
        session.transcript(session.position)
        if ending == "exit":
            session.send("x")
        else:
            daemon.kill()
        eventually(lambda: not running(daemon.pid), 30)
    first, gap, last = other.stdout.read().encode().partition(b"<gap>")
    assert (whole.startswith(first), whole.endswith(last)) == (True, True)
    assert (bool(gap), bool(last), first == whole) == (keep == 1, keep == 1, keep > 1)


def test_an_old_handle_names_the_first_output_that_follows_a_gap(start, connect, zmx, monkeypatch):
    session = start(PRINTS)
    session.transcript()
    monkeypatch.setattr(session._reader, "rescue", None)
    with session._reader.lock:  # so it misses what the recorder, which is back sooner, does not
        wire.detach_all(zmx, session.name)
        other = connect(session.name)
        other.transcript(other.position)
        printed(other, "missed")
    with pytest.raises(OutputLost) as caught:
        session.transcript()
    assert session.transcript(caught.value.position) == "missed<done>"


def test_a_connection_that_drops_alone_costs_no_output(start):
    session = start(
        raw("read(1); [(os.write(1, b'%d,' % n), time.sleep(0.001)) for n in range(500)]; read(1)")
    )
    session.send("x")
    for number in 50, 150, 250:
        session.expect(f",{number}")
        session._reader._drop()  # as Ctrl-C in the middle of a read does
    assert not session.expect(",499,").dropped
    output = b"ready\r\n" + b"".join(b"%d," % n for n in range(500))
    assert next(session.events(Output, Gap)) == Output(output)
    assert session.position == first_position(session) + len(output)


def test_with_keep_0_no_output_reaches_a_disk(zmx_session, connect, zmx):
    session = zmx_session(["sh", "-c", r"printf '\033]2;secret\007secret'; read x"], keep=0)
    session.expect("secret")
    other = connect(session.name, since=0)
    assert (other.screen().text, next(other.events(Output, Gap))) == ("secret", Gap())
    assert session.transcript() == "secret"
    session.sendline()
    assert (other.wait(10).code, other.history(), other.screen().title) == (0, "secret", "secret")
    eventually(lambda: files_of(zmx) == [f".zmxsession/{session.name}.exit"])
    assert not any(
        b"secret" in stored or b".z " in stored for stored in contents_of(zmx.socket_dir)
    )
    with pytest.raises(SessionExited, match="not kept"):
        connect(session.name).screen()


@pytest.mark.one_dialect
def test_output_that_follows_what_is_not_kept_comes_whole(start, connect):
    other = connect(start(PRINTS, keep=0).name)
    printed(other, "a")
    events = other.events(Output, Osc, since=other.position)
    printed(other, "b")
    assert events.get(10) == Output(b"b<done>")
