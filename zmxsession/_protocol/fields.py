"""Named values as bytes, for exit records and the recorder's replies.

Each is `<key> <length>\\n<bytes>\\n`. A reader skips the keys that it does not know.
"""

from io import BufferedIOBase

Fields = dict[str, bytes]


def encode(**fields: bytes | int) -> bytes:
    values = {key: b"%d" % each if isinstance(each, int) else each for key, each in fields.items()}
    return b"".join(b"%s %d\n%s\n" % (key.encode(), len(v), v) for key, v in values.items())


def read(file: BufferedIOBase, into: Fields, until: str | None = None) -> Fields:
    """Read up to the key `until`, or to the end. Raises ValueError if these are no fields."""
    while until not in into and (line := file.readline(64)):
        key, length = line.decode().split()
        value = file.read(int(length) + 1)
        if len(value) > int(length):  # a writer that was killed leaves a short last field
            into[key] = value[:-1]
    return into
