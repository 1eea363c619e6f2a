import io
import json
import time

from harness import eventually
from harness.programs import raw
from zmxsession import write_asciicast


def parsed(file):
    header, *events = map(json.loads, file.getvalue().splitlines())
    return header, events


def cast_of(session, **options):
    write_asciicast(session, file := io.StringIO(), **options)
    return parsed(file)


def shown(events):
    return "".join(text if kind == "o" else f"<{kind} {text}>" for _, kind, text in events)


def test_a_finished_session_is_written_with_its_timing_and_sizes(start, connect):
    began = time.time()
    session = start(raw("read(1); say('你好')"), size=(10, 50))
    session.transcript()  # so the recorder has seen the first line
    time.sleep(0.3)  # the pause that the recording must show
    session.resize(12, 60)
    session.send("x")
    session.wait(10)
    header, events = cast_of(connect(session.name))
    took = time.time() - began
    assert (header["height"], header["width"]) == (10, 50)
    assert int(began) <= header["timestamp"] <= began + took
    assert shown(events) == "ready\r\n<r 60x12>你好\r\n"
    assert 0.25 < events[-1][0] < took


def test_following_joins_the_past_and_the_present_without_a_seam(start, connect, meanwhile):
    session = start(raw("for n in range(3000): say(n); n % 1000 or read(1)"))
    session.send("x")
    file = io.StringIO()
    writing = meanwhile(write_asciicast, connect(session.name), file, follow=True)
    eventually(lambda: "ready" in file.getvalue())
    session.send("xx")
    writing.result(30)
    assert shown(parsed(file)[1]).split() == ["ready", *map(str, range(3000))]


def test_following_ends_quietly_when_the_handle_is_closed_just_as_output_comes(start):
    session = start(raw("read(1); say('last'); read(1)"))
    events = session.events

    def closing(*kinds, since):
        session.send("x")
        for event in events(*kinds, since=since):
            session.close()
            yield event

    session.events = closing
    write_asciicast(session, file := io.StringIO(), follow=True)
    assert shown(parsed(file)[1]).split() == ["ready", "last"]


def test_with_nothing_kept_there_is_a_marker_and_a_picture(start):
    _, events = cast_of(start(raw("read(1)"), keep=0))
    assert [kind for _, kind, _ in events] == ["m", "o"]
    assert "ready" in events[1][2]


def test_a_silent_session_gives_only_a_header(zmx, zmx_session):
    header, events = cast_of(zmx_session(["cat"], size=(9, 40)))
    assert (header["height"], header["width"], events) == (9, 40, [])
