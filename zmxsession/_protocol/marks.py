"""What a shell's marks say: where the shell stands, and where each job's output lies.

A mark is `ESC ] 7770 ; 1 ; letter ; shell ; job ; value BEL`, and docs/shells.md lists them. Both
the recorder and each handle follow them with a `MarkLog`, so this does no input or output, and
does not import `re`, which would slow every session's start.
"""

import struct

from .lifecycle import CODE

PREFIX = f"\x1b]{CODE};1;".encode()
#: These shells print no mark when a line is entered. A line feed behind the prompt stands for it.
_SILENT_KINDS = ("sh", "oldbash")
_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-;"
_LONGEST_MARK = len(PREFIX) + 73  # up to the end of its value; a command may follow that
_INTERRUPTED = "130"
_DEEPEST = 8  # nested shells that are remembered
_RECORD = struct.Struct("<6sqqqh4s")  # id, command, start, end, code, flags; -1 stands for None
RECORD_SIZE = _RECORD.size


class JobRecord:
    """Where a job's marks were printed. Each position is None until its mark has been seen."""

    __slots__ = ("code", "command_at", "end", "flags", "id", "start")

    def __init__(self, id: str, command_at: int | None = None, flags: str = "") -> None:
        self.id = id
        self.command_at = command_at
        #: "f": the shell is fish. "p": its output goes through a pipe. "l": the end was marked
        #: late, behind the next prompt.
        self.flags = flags
        self.start: int | None = None
        self.end: int | None = None
        self.code: int | None = None

    def pack(self) -> bytes:
        numbers = (self.command_at, self.start, self.end, self.code)
        known = (-1 if each is None else each for each in numbers)
        return _RECORD.pack(bytes.fromhex(self.id), *known, self.flags.encode())

    def unpack(self, packed: bytes) -> "JobRecord":
        id, *numbers, flags = _RECORD.unpack(packed)
        self.id, self.flags = id.hex(), flags.rstrip(b"\0").decode()
        self.command_at, self.start, self.end, self.code = (
            None if each < 0 else each for each in numbers
        )
        return self


def is_id(text: str) -> bool:
    return len(text) == 12 and not text.strip("0123456789abcdef")


def search(records: bytes | bytearray, id: str | None) -> bytes:
    """Of packed records, the last one with this id, or the last of all; empty if there is none."""
    if id is None:
        return bytes(records[-RECORD_SIZE:])
    if not is_id(id):
        return b""
    at = len(records)  # the same bytes may also occur inside a record, where they are no id
    while (at := records.rfind(bytes.fromhex(id), 0, at)) > 0 and at % RECORD_SIZE:
        pass
    return bytes(records[at : at + RECORD_SIZE]) if at >= 0 else b""


def _fields(text: bytes) -> list[str] | None:
    """The letter, shell, job and value that follow the prefix, if they are whole and valid."""
    text, bell, _rest = text.partition(b"\a")
    parts = text.split(b";", 4)
    head = b";".join(parts[:4])
    if len(parts) < (4 if bell else 5) or head.translate(None, _ALPHABET):
        return None
    letter, shell, id, _ = fields = head.decode().split(";")
    return fields if len(letter) == 1 and shell and (not id or is_id(id)) else None


class MarkLog:
    """Follows the marks in output that may be split anywhere."""

    def __init__(self, position: int = 0) -> None:
        #: The letter of the last mark that counted; empty if there was none.
        self.letter = ""
        #: The position behind that mark.
        self.marked = position
        #: The shells that have printed marks and may still be there, the innermost last.
        self.shells: list[str] = []
        self.running: JobRecord | None = None
        self.position = position
        self._carry = b""

    @property
    def kind(self) -> str:
        return self.shells[-1].partition("-")[0] if self.shells else ""

    @property
    def scanned(self) -> int:
        """The position before which every mark has been seen whole."""
        return self.position - len(self._carry)

    def feed(self, data: bytes) -> list[JobRecord]:
        """Take in the output at `position`. Returns the jobs that began or ended in it."""
        base, data = self.scanned, self._carry + data
        changed: list[JobRecord] = []
        at, start = 0, -1
        while (start := data.find(PREFIX, start + 1)) >= 0:
            if fields := _fields(data[start + len(PREFIX) : start + _LONGEST_MARK]):
                self._note_line_feed(data, at, start, base)
                at = start + len(PREFIX) + sum(map(len, fields)) + len(fields)
                if job := self._take(fields, base + start, base + at):
                    changed.append(job)
        self._note_line_feed(data, at, len(data), base)
        escape = data.rfind(b"\x1b", max(at, len(data) - _LONGEST_MARK))
        begun = escape >= 0 and PREFIX.startswith(data[escape : escape + len(PREFIX)])
        self._carry, self.position = data[escape:] if begun else b"", base + len(data)
        return changed

    def save(self) -> bytes:
        """The state, for `load`: the running job, then four lines of text, then half a mark."""
        text = f"{self.letter}\n{self.marked}\n{self.position}\n{' '.join(self.shells)}\n"
        job = self.running.pack() if self.running else bytes(RECORD_SIZE)
        return job + text.encode() + self._carry

    @classmethod
    def load(cls, saved: bytes) -> "MarkLog":
        letter, marked, position, shells, carry = saved[RECORD_SIZE:].split(b"\n", 4)
        log = cls(int(position))
        log.letter, log.marked, log._carry = letter.decode(), int(marked), carry
        log.shells = shells.decode().split()
        if any(saved[:RECORD_SIZE]):
            log.running = JobRecord("").unpack(saved[:RECORD_SIZE])
        return log

    def _note_line_feed(self, data: bytes, start: int, end: int, base: int) -> None:
        counts = self.letter == "R" and self.kind in _SILENT_KINDS
        if counts and (at := data.find(b"\n", start, end)) >= 0:
            self.letter, self.marked = "S", base + at + 1

    def _take(self, fields: list[str], start: int, end: int) -> JobRecord | None:
        (letter, shell, id, value), job = fields, self.running
        code, _, length = value.partition("_")
        has_code = code.isdigit() and len(code) < 5
        if job:
            # A job may print old marks, so only its own count, or the prompt of an outer shell.
            if letter == "S" and id == job.id and job.start is None:
                job.start = end
            ends = id == job.id or (letter == "P" and shell in self.shells[:-1])
            # Ctrl-C discards output, marks too, so each later prompt repeats the job's end.
            if not (ends and letter in "PEHR" and has_code):
                return None
            if job.start is None:  # Ctrl-C came first, and $? may be the last command's
                job.start, code = start, _INTERRUPTED
            job.flags += "l" if letter in "ER" else ""
            job.end = min(start, job.start + int(length)) if length.isdigit() else start
            job.code, self.running = int(code), None
        elif letter == "A" and id:
            job = self.running = JobRecord(id, end, value[:3])
        elif letter == "S" and id and self.letter in ("", "L"):  # its first mark was missed
            job = self.running = JobRecord(id, None, "f" * shell.startswith("fish"))
            job.start, letter = end, "A"
        elif letter == "L" and self.letter in ("S", "C") and self.kind not in _SILENT_KINDS:
            return None  # the key was read by somebody's command, or at the second prompt
        elif letter in "PE" and id and self.letter in ("", "L") and has_code:
            job = JobRecord(id)  # its beginning was missed
            job.end, job.code = start, int(code)
        self.letter, self.marked = letter, end
        if shell in self.shells:
            del self.shells[self.shells.index(shell) + 1 :]
        else:
            self.shells = [*self.shells[1 - _DEEPEST :], shell]
        return job
