"""zmx's rules about input, which the built-in daemon must not relax."""

QUEUE_LIMIT = 256 << 10

_ANSWERS = dict.fromkeys((b"\x1b[c", b"\x1b[0c"), b"\x1b[?62;22c")
_ANSWERS |= dict.fromkeys((b"\x1b[>c", b"\x1b[>0c"), b"\x1b[>1;10;0c")
_TOKEN = rb"\x1b\[([ -?]*)([@-~]?)|\x1b[\]PX^_][^\a\x1b]*\a?|\x1b[ -/]*[0-~]?|([^\x1b])"


def attribute_answers(output: bytes) -> bytes:
    """The answers to the device-attribute queries in one read from the terminal."""
    if b"\x1b" not in output or not any(query in output for query in _ANSWERS):
        return b""
    import re  # which would slow the start of every session

    return b"".join(_ANSWERS[query] for query in re.findall(rb"\x1b\[>?0?c", output))


def is_typing(data: bytes) -> bool:
    """Whether Input takes the lead: keys do, and a terminal's own reports do not."""
    import re

    for token in re.finditer(_TOKEN, data):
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
