"""`ask`: one line to a REPL, and its reply without the echo."""

from .._deadline import Deadline
from .._errors import OutputLost
from .._pure import escapes, keys
from .._pure.echo import Echo, reply_start
from .._pure.matching import Pattern, Search
from .._pure.ring import LIMIT
from .._values import Match
from .parts import Parts, encode
from .sender import Turn
from .submit import enter_draft, erase_draft, type_draft
from .waits import Stream

_READY_WAIT = 2.0  # for a program to start reading
_ECHO_WAIT = 0.1  # of silence after the program has read the text
_PROMPT_WAIT = 0.25
_ECHO_LONGEST = 2.0
_REDRAW = 16 << 10  # how much output an editor may spend on redrawing, besides the text


class Asker:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._line_reader: int | None = None  # a process group that reads without showing it

    def ask(self, text: str, until: tuple[Pattern, ...], deadline: Deadline) -> tuple[str, Stream]:
        """The reply, and the output that follows the match."""
        parts = self._parts
        text = keys.as_text(text)
        with parts.dialogue(deadline):
            ready = self._await_ready(deadline)
            pastes = ("\n" in text or "\t" in text) and parts.mode(
                escapes.BRACKETED_PASTE, deadline
            )
            *earlier, line = [text] if pastes else text.split("\n")
            with parts.sender.turn(deadline) as turn:
                erase_draft(parts, turn, deadline)
                for each in earlier:
                    offset, _ = self._enter(turn, encode(each), encode(each), deadline)
                    turn.drain()
                    self._await_prompt(offset, deadline)
                    ready = self._await_ready(deadline)
                parts.reader.sync(deadline)
                prompt = _last_line(parts.reader.recent(parts.reader.output.end, 1024))
                data = parts.pasted(line, deadline) if pastes else encode(line)
                offset, echoed = self._enter(turn, data, encode(line), deadline)
            if not ready:
                offset, echoed = self._await_reading(offset, echoed, deadline)
            match, stream = self._reply(offset, encode(line) if echoed else None, until, deadline)
        if match.dropped:
            raise OutputLost(
                f"part of the reply was dropped: it passed {LIMIT} bytes or the connection broke; "
                "history() has its end"
            )
        reply = match.before + match.text
        if len(prompt) > len(match.text) and reply.endswith(prompt):
            return reply.removesuffix(prompt).strip("\n"), stream
        return match.before.strip("\n"), stream

    def _await_ready(self, deadline: Deadline) -> bool:
        """Wait until the program reads. Text typed earlier is echoed twice if an editor starts."""
        device = self._parts.device
        for _ in deadline.within(min(_READY_WAIT, deadline.left / 2)).polls():
            modes = device.modes()
            if not modes or (not device.unread() and (not modes.canonical or device.has_reader())):
                return True
            if self._line_reader is not None and self._line_reader == device.foreground():
                break
        return False

    def _await_prompt(self, offset: int, deadline: Deadline) -> None:
        """Wait for text on a new line after `offset`, or for silence where there is no prompt."""
        reader = self._parts.reader
        while not reader.over and not deadline.expired:
            end = reader.output.end
            output = reader.recent(end, min(end - offset, _REDRAW))
            if b"\n" in output and _last_line(output):
                return
            if not reader.wait_for_output(end, deadline.within(_PROMPT_WAIT)):
                return

    def _enter(self, turn: Turn, data: bytes, text: bytes, deadline: Deadline) -> tuple[int, bool]:
        """Type a line. Returns the offset at Enter, and whether the echo runs on from there."""
        reader, modes = self._parts.reader, self._parts.device.modes()
        offset = reader.output.end
        if modes and modes.canonical:
            turn.write(data + b"\r")
            return offset, modes.echo
        if not data:
            turn.write(b"\r")
            return offset, True
        # What is printed before Enter cannot be the reply, however the editor draws it.
        type_draft(turn, data)
        echo, start, longest = Echo(text), offset, None
        while not echo.complete and not reader.over and not deadline.expired:
            if reader.wait_for_output(offset, deadline.within(_ECHO_WAIT if longest else 0.005)):
                output, offset = reader.read(offset, LIMIT)
                echo.feed(output or b"")
                if longest and longest.expired:
                    break
            elif longest:
                break
            else:
                turn.drain()
                longest = Deadline(_ECHO_LONGEST)
        offset = reader.output.end
        enter_draft(turn, b"\r")
        return offset, offset > start

    def _await_reading(self, offset: int, echoed: bool, deadline: Deadline) -> tuple[int, bool]:
        """After typing ahead: skip what the program printed before it read the line."""
        reader, device = self._parts.reader, self._parts.device
        reader.sync(deadline)
        start = offset
        for _ in deadline.polls():
            end = reader.output.end
            if not device.unread() or reader.over:
                break
            start = end
        modes = device.modes()
        if not reader.over:
            reader.sync(deadline.at_least(1))
        since = reader.recent(reader.output.end, min(reader.output.end - offset, _REDRAW))
        if (modes and not modes.canonical) or b"\x1b[?2004" in since:
            # An editor has taken the line, and has echoed it again behind its prompt.
            editor = since.find(b"\x1b[?2004h")
            if editor >= 0:
                return reader.output.end - len(since) + editor, echoed
            return max(start, offset + since.find(b"\n") + 1) if echoed else start, echoed
        self._line_reader = device.foreground()
        typed_end = offset + since.find(b"\n") + 1 if echoed else offset
        return max(start, typed_end), False

    def _reply(
        self, offset: int, echo: bytes | None, until: tuple[Pattern, ...], deadline: Deadline
    ) -> tuple[Match, Stream]:
        reader = self._parts.reader
        window = _REDRAW + 16 * len(echo or b"")
        start: int | None = 0 if echo is None else None
        stream, search, examined = Stream(reader, offset), Search(until), 0
        while True:
            over, end = reader.over, reader.output.end
            if echo is not None and examined < window:
                head, stop = reader.read(offset, window)
                cut_short = head is None or (stop < end and len(head) < window)
                examined = window if cut_short else stop - offset
                found = reply_start(head or b"", echo)
                found = 0 if found is None and examined >= window else found
                if found != start:
                    start, stream, search = (
                        found,
                        Stream(reader, offset + (found or 0)),
                        Search(until),
                    )
            stream.transcript.spaces = True
            if start is not None and (match := stream.look(search)):
                stream.transcript.spaces = False
                return match, stream
            if over or deadline.expired:
                stream.look(search)
                raise stream.failure(until, deadline)
            reader.wait_for_output(end, deadline)


def _last_line(output: bytes) -> str:
    return escapes.strip(output).replace(b"\r", b"\n").rpartition(b"\n")[2].decode(errors="replace")
