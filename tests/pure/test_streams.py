"""Escape scanning gives one answer however the output is split."""

from hypothesis import given
from hypothesis import strategies as st

from harness.splitting import splits
from zmxsession._output.escapes import ModeScanner
from zmxsession._output.osc import OscScanner
from zmxsession._output.received import ReceivedOutput
from zmxsession._output.ring import Ring
from zmxsession._protocol.lifecycle import exit_marker

SEQUENCES = [
    b"\x1b[1;31m", b"\x1b[?2004h", b"\x1b[?1;25l", b"\x1b[6n", b"\x1b(B", b"\x1b7", b"\x1b[2 q",
    b"\x1b]0;title\x07", b"\x1b]777;a;\xe4\xbd\xa0\x1b\\", b"\x1bPq\x07#0\x1b\\", b"\x1bc",
]  # fmt: skip
FRAGMENTS = [b"\x1b", b"[", b"]", b"\r", b"\n", b"\xff", b"\xe4", b"\x07", b"\x18", b"\\", b"7;"]
WORDS = ["a", " ", "你好", "😀", "\n"]
noise = st.lists(st.sampled_from(SEQUENCES + FRAGMENTS + [w.encode() for w in WORDS])).map(b"".join)


@given(noise, st.data())
def test_modes_do_not_depend_on_splitting(stream, data):
    whole, split = ModeScanner(), ModeScanner()
    whole.feed(stream)
    for piece in data.draw(splits(stream)):
        split.feed(piece)
    assert split.modes == whole.modes


@given(noise, st.data())
def test_osc_sequences_do_not_depend_on_splitting(stream, data):
    scanner = OscScanner()
    found = [each[1:] for piece in data.draw(splits(stream)) for each in scanner.feed(piece)]
    assert found == [each[1:] for each in OscScanner().feed(stream)]


def test_osc_sequences_end_with_bel_or_st_and_are_limited():
    stream = b"\x1b]1;abcd\x07\x1b]2;a;b\x1b\\\x1b]3;abcde\x07\x1b]4;cut\x1b[m"
    assert OscScanner(limit=4).feed(stream) == [(9, 1, "abcd"), (18, 2, "a;b"), (28, 3, None)]


@given(st.lists(st.binary(max_size=40)))
def test_a_ring_holds_the_end_of_the_stream(pieces):
    ring, whole = Ring(16), b"".join(pieces)
    for piece in pieces:
        ring.append(piece)
    assert ring.read(ring.start, ring.end) == whole[-16:]


@given(noise, st.data())
def test_output_ends_exactly_at_the_exit_marker(stream, data):
    stream += exit_marker(12)[:-2] + exit_marker(123)
    log = ReceivedOutput(exit_marker(12))
    pieces = data.draw(splits(stream + exit_marker(12) + b"late"))
    assert any(log.feed(piece, lambda: True) for piece in pieces)
    assert log.after(0, len(stream) + 99) == (stream, len(stream))


def test_a_gap_is_passed_once():
    log = ReceivedOutput(exit_marker(1))
    log.feed(b"ab\x1b", bool)
    log.note_drop()
    log.add_gap()
    log.feed(b"c", bool)
    assert [log.after(at, 9) for at in (0, 3, 4)] == [(b"ab\x1b", 3), (None, 4), (b"c", 5)]
    assert [log.stretch(at) for at in (0, 3, 4)] == [range(3), range(3), range(4, 5)]
