"""The far side's messages as bytes, and the limits on what they can cost here.

execnet trusts its peer: five bytes can ask it for a list of any length, and an error is printed on
our terminal. So it is given only messages that hold one string of bytes, which is opened here.
"""

import io
import struct
import zlib
from typing import Any

import execnet
from execnet.gateway_base import Message, Unserializer, opcode

from .._errors import OutputLost

LONGEST = 256 << 20

_COMPRESSED = range(1 << 10, 256 << 10)  # for screens; longer ones would slow a fast link down
_HEADER = struct.Struct("!bii")
_FRAMING = 7  # execnet's six bytes around a string, and the byte that says if it is compressed
_ENDS = (Message.CHANNEL_CLOSE, Message.CHANNEL_LAST_MESSAGE)
_PLAIN = (
    opcode.NONE, opcode.TRUE, opcode.FALSE, opcode.INT, opcode.LONGINT, opcode.FLOAT,
    opcode.BYTES, opcode.PY3STRING, opcode.BUILDTUPLE, opcode.STOP,
)  # fmt: skip


class _Loader(Unserializer):
    """Loads what `codec.pack` gives, and nothing else."""

    num2func = {code: Unserializer.num2func[code] for code in _PLAIN}  # noqa: RUF012


def seal(packed: Any) -> bytes:
    data = execnet.dumps(packed)
    if len(data) > LONGEST:
        raise OutputLost(f"the result is too long to send to another host: over {LONGEST} bytes")
    return b"z" + zlib.compress(data, 1) if len(data) in _COMPRESSED else b"-" + data


def unseal(sealed: bytes) -> Any:
    data = sealed[1:]
    if sealed.startswith(b"z"):
        data = zlib.decompressobj().decompress(data, _COMPRESSED.stop)
    return _Loader(io.BytesIO(data), strconfig=(False, False)).load(versioned=True)


class Checker:
    """Is given each header and then its payload, and says whether execnet may have them."""

    def __init__(self) -> None:
        self._kind: int | None = None  # of the message whose payload comes next

    def __call__(self, data: bytes) -> bool:
        if self._kind is None:
            self._kind, _, size = _HEADER.unpack(data)
            if self._kind in _ENDS:
                return bool(size == 0)
            return bool(self._kind == Message.CHANNEL_DATA and 0 < size <= LONGEST + _FRAMING)
        self._kind = None
        start = opcode.BYTES + struct.pack("!i", len(data) - 6)
        is_bytes = data.startswith(start) and data.endswith(opcode.STOP)
        return is_bytes or data in (b"", opcode.NONE + opcode.STOP)
