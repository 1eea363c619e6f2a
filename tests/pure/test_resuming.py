"""A consumer can resume after any event, however the output was split before and after."""

from hypothesis import given
from hypothesis import strategies as st

from harness.splitting import splits
from zmxsession import Osc, Output
from zmxsession._output.splitter import Splitter

PARTS = [
    b"a",
    b"\x1b",
    b"]",
    b"\a",
    b"\\",
    b"\x1b]1;x\a",
    b"\x1b]2;\x1b\\",
    b"\x1b]7770;E\a",
    b"\x1b]3;",
]


def events_after(stream, position, pieces, output):
    splitter, events = Splitter(output=output, osc=True), []
    splitter.resume(stream[:position], cut_short=False)
    for piece in filter(None, pieces):
        events += splitter.feed(piece, position)
        position += len(piece)
    return events + splitter.interrupt(position)


def contents(events):
    output = b"".join(each.data for each in events if isinstance(each, Output))
    return output, [each for each in events if isinstance(each, Osc)]


@given(st.lists(st.sampled_from(PARTS)).map(b"".join), st.booleans(), st.data())
def test_resuming_gives_exactly_the_rest(stream, output, data):
    first = events_after(stream, 0, data.draw(splits(stream)), output)
    assert contents(first)[0] == (stream if output else b"")
    positions = [each.position for each in first]
    assert positions == sorted(set(positions))
    for count, position in enumerate(positions, 1):
        rest = events_after(stream, position, data.draw(splits(stream[position:])), output)
        assert contents(first[:count] + rest) == contents(first)
