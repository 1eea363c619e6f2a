import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.splitting import splits
from zmxsession import UnsupportedDaemon
from zmxsession._protocol import frames
from zmxsession._protocol.frames import Decoder, Detector, Dialect, Info, Tag

OLD_INFO = struct.pack("<QiHH256s256sQQB7x", 2, 4321, 0, 0, b"", b"", 1700000000, 0, 0)
V1_INFO = OLD_INFO[:545] + b"\x01" + OLD_INFO[546:]
OLD_REPLY = bytes.fromhex("06 28 02 00 00 aa bb cc") + OLD_INFO
V1_REPLY = bytes.fromhex("06 01 00 00 28 02 00 00") + V1_INFO


def test_requests_are_the_documented_bytes():
    assert bytes.fromhex("06 01 00 00 00 00 00 00 00") == frames.DETECT
    assert frames.encode(Dialect.OLD, (Tag.SEND, b"hi")) == bytes.fromhex("12 02000000 000000 6869")
    assert frames.encode(Dialect.V1, (Tag.SEND, b"hi")) == bytes.fromhex("12 01 0000 02000000 6869")
    capture = frames.encode(Dialect.V1, frames.screen_request(Dialect.V1))
    assert capture == bytes.fromhex("16 01 0000 08000000 01 000000 00000000")


@pytest.mark.parametrize(("dialect", "reply"), [(Dialect.OLD, OLD_REPLY), (Dialect.V1, V1_REPLY)])
def test_the_documented_info_reply_is_read(dialect, reply):
    ((tag, payload),) = Decoder(dialect).feed(reply)
    info = Info(dialect, payload)
    assert (tag, info.clients, info.identity) == (6, 2, (4321, 1700000000))


@given(st.sampled_from(Dialect), st.lists(st.tuples(st.integers(0, 255), st.binary())), st.data())
def test_frames_survive_any_splitting(dialect, sent, data):
    decoder = Decoder(dialect)
    pieces = data.draw(splits(frames.encode(dialect, *sent)))
    assert [frame for piece in pieces for frame in decoder.feed(piece)] == sent


@given(st.lists(st.tuples(st.binary(min_size=1), st.binary(min_size=3, max_size=3))), st.data())
def test_an_old_daemon_is_detected_behind_output_with_garbage_padding(outputs, data):
    stream = b"".join(struct.pack("<BI3s", 1, len(text), pad) + text for text, pad in outputs)
    assert detect(data.draw(splits(stream + OLD_REPLY))) is Dialect.OLD


@given(st.lists(st.binary(min_size=1)), st.data())
def test_a_new_daemon_is_detected_behind_output(outputs, data):
    stream = b"".join(struct.pack("<BBHI", 1, 1, 0, len(text)) + text for text in outputs)
    assert detect(data.draw(splits(stream + V1_REPLY))) is Dialect.V1


def test_a_frame_that_is_valid_both_ways_decides_nothing():
    assert Detector().feed(bytes.fromhex("01 01 00 00 01 00 00 00 78")) is None


@pytest.mark.parametrize(
    "reply",
    [
        bytes.fromhex("06 02 00 00 28 02 00 00"),
        bytes.fromhex("06 01 00 00 30 02 00 00"),
        bytes.fromhex("06 01 00 00 28 02 00 00") + OLD_INFO,
        bytes.fromhex("06 20 02 00 00 00 00 00"),
        bytes.fromhex("ff 01 00 00 00 00 00 00"),
        b"HTTP/1.1 400 Bad Request",
    ],
    ids=["version 2", "longer", "no version byte", "shorter", "unknown tag", "not zmx"],
)
def test_any_other_reply_is_unsupported(reply):
    with pytest.raises(UnsupportedDaemon):
        Detector().feed(reply)


def detect(pieces):
    return next(filter(None, map(Detector().feed, pieces)))
