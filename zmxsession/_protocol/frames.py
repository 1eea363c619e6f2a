"""zmx's frames, in both of its dialects."""

import enum
import struct

from .._errors import UnsupportedDaemon


class Tag(enum.IntEnum):
    INPUT = 0
    OUTPUT = 1
    RESIZE = 2
    DETACH = 3
    DETACH_ALL = 4
    KILL = 5
    INFO = 6
    INIT = 7
    HISTORY = 8
    ACK = 10
    SWITCH = 11
    WRITE = 12
    TASK_COMPLETE = 13
    LABEL_GET = 14
    LABEL_SET = 15
    LABEL_CLEAR = 16
    LABEL_DATA = 17
    SEND = 18
    CAPTURE = 22
    TAIL = 23
    UNKNOWN = 255


class Dialect(enum.Enum):
    OLD = "0.7"
    V1 = "1.0"


Frame = tuple[int, bytes]

REPLY_TO: dict[int, Tag] = {
    Tag.INFO: Tag.INFO,
    Tag.HISTORY: Tag.HISTORY,
    Tag.CAPTURE: Tag.CAPTURE,
    Tag.LABEL_GET: Tag.LABEL_DATA,
    Tag.LABEL_SET: Tag.ACK,
    Tag.WRITE: Tag.ACK,
}
REPLIES = frozenset({*REPLY_TO.values(), Tag.UNKNOWN})
DEFAULT_SIZE = (24, 120)  # of a session that was made without a terminal
FORMATS = {"plain": 0, "vt": 1, "html": 2}

INFO = struct.Struct("<QiHH256s256sQQBB6x")
SIZE = struct.Struct("<HH4x")
WINDOW = struct.Struct("<HHHH")  # the same with the width and height in pixels, as in the kernel
#: What no terminal reports. The device keeps these pixels until a person's terminal first leads.
UNLED_PIXELS = (0, 1)
#: Nor these. They say that a terminal has led, but that none has since this size was set.
VACATED_PIXELS = (0, 2)
CAPTURE = struct.Struct("<B3xI")

# The daemon handles a client's frames in order, so the reply to this proves all before it.
PING: Frame = (Tag.INFO, b"")
# An Info request in either dialect. A 1.0 daemon keeps the last byte, which spends the connection.
DETECT = bytes.fromhex("06 01 00 00 00 00 00 00 00")

_OLD_HEADER = struct.Struct("<BI3x")
_V1_HEADER = struct.Struct("<BBHI")
_HEADER_SIZE = 8
_MOST_CELLS = 2000 * 2000  # the largest size that can be asked for
_LONGEST_FRAME = 1 << 28
_LONGEST_UNASKED = 1 << 20  # a longer length comes from reading a header in the wrong dialect
_UNASKED = frozenset({Tag.OUTPUT, Tag.RESIZE, Tag.SWITCH, Tag.TASK_COMPLETE})


def is_drawable(size: tuple[int, int]) -> bool:
    """Whether to follow a size. With `stty`, a program can claim any, which no daemon takes up."""
    return 0 < size[0] * size[1] <= _MOST_CELLS


def unsupported(reason: str) -> UnsupportedDaemon:
    return UnsupportedDaemon(
        f"the daemon speaks neither zmx 0.7's protocol nor 1.0's ({reason}): "
        "upgrade zmxsession, or recreate the session with one of those versions"
    )


def encode(dialect: Dialect, *frames: Frame) -> bytes:
    data = b""
    for tag, payload in frames:
        if dialect is Dialect.OLD:
            data += _OLD_HEADER.pack(tag, len(payload)) + payload
        else:
            data += _V1_HEADER.pack(tag, 1, 0, len(payload)) + payload
    return data


def subscription(dialect: Dialect) -> list[Frame]:
    """What a connection sends to get output, which from zmx 1.0.2 it otherwise does not.

    1.0.0 and 1.0.1 answer UNKNOWN, and send output anyway. Before 1.0 the tag may be a fork's own.
    """
    return [(Tag.TAIL, b"")] if dialect is Dialect.V1 else []


def resize_request(size: tuple[int, int], *, was_led: bool) -> tuple[Frame, Frame]:
    """Sets the size unless somebody leads. In one write, Detach gives the lead straight back."""
    pixels = VACATED_PIXELS if was_led else UNLED_PIXELS
    return (Tag.RESIZE, WINDOW.pack(*size, *pixels)), (Tag.DETACH, b"")


def history_request(format: str) -> Frame:
    return Tag.HISTORY, bytes([FORMATS[format]])


def screen_request(dialect: Dialect) -> Frame:
    """Ask for the least VT text that holds the screen, the cursor and the modes."""
    if dialect is Dialect.OLD:
        return history_request("vt")
    return Tag.CAPTURE, CAPTURE.pack(FORMATS["vt"], 0)


class Decoder:
    """Cuts a stream into frames, however it was split."""

    def __init__(self, dialect: Dialect) -> None:
        self._old = dialect is Dialect.OLD
        self._data = bytearray()

    def feed(self, data: bytes) -> list[Frame]:
        self._data += data
        frames = []
        at = 0
        while len(self._data) - at >= _HEADER_SIZE:
            tag, length = self._header(at)
            end = at + _HEADER_SIZE + length
            if end > len(self._data):
                break
            frames.append((tag, bytes(self._data[at + _HEADER_SIZE : end])))
            at = end
        del self._data[:at]
        return frames

    @property
    def unfinished(self) -> tuple[int, int] | None:
        """The tag and length of a frame whose payload is still to come."""
        return self._header(0) if len(self._data) >= _HEADER_SIZE else None

    def _header(self, at: int) -> tuple[int, int]:
        if self._old:
            tag, length = _OLD_HEADER.unpack_from(self._data, at)
        else:
            tag, version, reserved, length = _V1_HEADER.unpack_from(self._data, at)
            if (version, reserved) != (1, 0):
                raise unsupported(f"a frame of protocol version {version}")
        if length > _LONGEST_FRAME:
            raise unsupported(f"a frame of {length} bytes")
        return tag, length


class Info:
    """An Info reply. `root` is the PID of the terminal's first process."""

    def __init__(self, dialect: Dialect, payload: bytes) -> None:
        if len(payload) != INFO.size:
            raise unsupported(f"an Info reply of {len(payload)} bytes")
        clients, root, _, _, _, _, created, _, _, version = INFO.unpack(payload)
        if dialect is Dialect.V1 and version != 1:
            raise unsupported(f"an Info reply of protocol version {version}")
        if root <= 0:
            raise unsupported("an Info reply without a process")
        self.clients: int = clients
        self.root: int = root
        self.created: int = created
        self.identity = (self.root, self.created)


class Detector:
    """Reads the answer to DETECT in both dialects at once, until one of them finds the reply.

    Output may come first, and one Output frame can be valid in both.
    """

    def __init__(self) -> None:
        self.decoders = {dialect: Decoder(dialect) for dialect in (Dialect.V1, Dialect.OLD)}

    def feed(self, data: bytes) -> Dialect | None:
        for dialect in list(self.decoders):
            try:
                if self._finds_reply(dialect, data):
                    return dialect
            except UnsupportedDaemon:
                del self.decoders[dialect]
        if not self.decoders:
            raise unsupported("an unknown version, or a reply of the wrong shape")
        return None

    def _finds_reply(self, dialect: Dialect, data: bytes) -> bool:
        decoder = self.decoders[dialect]
        for tag, payload in decoder.feed(data):
            if tag == Tag.INFO:
                Info(dialect, payload)
                return True
            self._check(tag, len(payload))
        if header := decoder.unfinished:
            self._check(*header)
        return False

    @staticmethod
    def _check(tag: int, length: int) -> None:
        may_come_first = tag in _UNASKED and length <= _LONGEST_UNASKED
        if (tag, length) != (Tag.INFO, INFO.size) and not may_come_first:
            raise unsupported("an unexpected frame")
