"""zmx's rules about input, which the built-in daemon must not relax."""

import re

QUEUE_LIMIT = 256 << 10

_ATTRIBUTE_QUERY = re.compile(rb"\x1b\[(>?)0?c")
_TOKEN = re.compile(rb"\x1b\[([ -?]*)([@-~]?)|\x1b[\]PX^_][^\a\x1b]*\a?|\x1b[ -/]*[0-~]?|([^\x1b])")


def attribute_answers(output: bytes) -> bytes:
    """The answers to the device-attribute queries in one read from the terminal."""
    queries = _ATTRIBUTE_QUERY.findall(output)
    return b"".join(b"\x1b[>1;10;0c" if secondary else b"\x1b[?62;22c" for secondary in queries)


def is_typing(data: bytes) -> bool:
    """Whether Input takes the lead: keys do, and a terminal's own reports do not."""
    for token in _TOKEN.finditer(data):
        parameters, final, byte = token.groups()
        if byte and (byte in b"\r\n\t\b" or b" " <= byte <= b"\x7f"):
            return True
        if final in (b"M", b"I", b"O"):
            return False
        released = final == b"u" and re.match(rb"[\d:]+;\d+:3", parameters)
        if final in (b"u", b"~") and not released:
            return True
        if final in (b"A", b"B", b"C", b"D") and b";" in parameters:
            return True
    return False
