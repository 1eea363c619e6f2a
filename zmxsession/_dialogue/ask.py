"""`ask`: text to a REPL, and its reply without the echo."""

import re

from .._deadline import Deadline
from .._errors import OutputLost
from .._input import keys
from .._input.turn import Turn
from .._output import escapes
from .._output.matching import Pattern
from .._output.ring import LIMIT
from .._output.search import Search
from .._output.stream import Stream
from .._values import Match
from .echo import Echo, reply_start
from .parts import Parts, encode
from .submit import erase_draft

_READY_WAIT = 2.0  # for a program to start reading, if it has never been seen to
_BUSY_WAIT = 30.0  # and if it has
_ECHO_WAIT = 0.1  # of silence after the program has read the text
_DRAW_WAIT = 2.0
_REDRAW = 16 << 10  # how much output an editor may spend on redrawing, besides the text


class Asker:
    """Its state is guarded by the dialogue lock."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._seen_ready = False
        self._line_reader: int | None = None  # a process group that reads without showing it

    def ask(self, text: str, until: tuple[Pattern, ...], deadline: Deadline) -> tuple[str, int]:
        """The reply, and the offset of the output that follows the match."""
        parts, text, earlier = self._parts, keys.as_text(text), ""
        with parts.dialogue_file() as note, parts.dialogue(note, deadline):
            ready = self._await_ready(deadline)
            pastes = re.search("[\n\t]", text) and parts.mode(escapes.BRACKETED_PASTE, deadline)
            *lines, last = [encode(text)] if pastes else encode(text).split(b"\n")
            with parts.sender.file() as file, parts.sender.turn(file, deadline) as turn:
                erase_draft(parts, turn, deadline)
                prompt = self._prompt(deadline)
                for line in lines:
                    offset, echo = self._enter(turn, line, line, deadline)
                    turn.drain()
                    ready = self._await_ready(deadline)
                    earlier += self._reply_so_far(offset, echo, prompt)
                group = None if ready else parts.device.foreground()
                data = parts.pasted(text, deadline) if pastes else last
                offset, echo = self._enter(turn, data, last, deadline)
            if not ready:
                offset, echo = self._await_reading(offset, last, echo is not None, deadline)
                if echo is None:
                    self._line_reader, self._seen_ready = group, True
            match, stream = self._reply(offset, echo, until, deadline)
        if match.dropped:
            raise OutputLost(
                f"part of the reply was dropped: it passed {LIMIT} bytes or the connection broke; "
                "history() has its end"
            )
        whole = match.before + match.text
        is_prompt = len(prompt) > len(match.text) and whole.endswith(prompt)
        reply = whole.removesuffix(prompt) if is_prompt else match.before
        return (earlier + _without_zsh_mark(reply)).strip("\n"), stream.consumed

    def _await_ready(self, deadline: Deadline) -> bool:
        """Wait until the program reads, so that no earlier output can pass for the reply."""
        device, ready = self._parts.device, False
        patience = min(_BUSY_WAIT if self._seen_ready else _READY_WAIT, deadline.left / 2)
        for _ in Deadline(patience).polls():
            device.await_sleep(deadline.within(_ECHO_WAIT))
            modes = device.modes()
            ready = not modes or (
                not device.unread() and (not modes.canonical or device.has_reader())
            )
            if ready or self._parts.reader.over:
                break
            if self._line_reader is not None and self._line_reader == device.foreground():
                break
        self._seen_ready |= ready
        self._parts.reader.sync(deadline)
        return ready

    def _enter(
        self, turn: Turn, data: bytes, text: bytes, deadline: Deadline
    ) -> tuple[int, bytes | None]:
        """Type a line. Returns the offset at Enter, and the text if its echo runs on from there."""
        reader, device = self._parts.reader, self._parts.device
        start = offset = reader.output.end
        if (modes := device.modes()) and modes.canonical:
            turn.write(data + b"\r")
            return offset, text if modes.echo else None
        # What is printed before Enter cannot be the reply, however the editor draws it.
        turn.type_draft(data)
        turn.drain()
        echo, drawing = Echo(text), deadline.within(_DRAW_WAIT)
        while not echo.complete and not reader.over and not drawing.expired:
            if not reader.wait_for_output(offset, drawing.within(_ECHO_WAIT)):
                break
            output, offset = self._parts.tape.read(offset, LIMIT)
            echo.feed(output or b"")
        device.await_sleep(drawing.within(_ECHO_WAIT))
        reader.sync(deadline)
        offset = reader.output.end
        turn.enter_draft(b"\r")
        turn.ledger.draft_gone()
        return offset, text if offset > start or not data else None

    def _await_reading(
        self, offset: int, text: bytes, echoed: bool, deadline: Deadline
    ) -> tuple[int, bytes | None]:
        """After typing ahead: skip what the program printed before it read the line."""
        reader, device = self._parts.reader, self._parts.device
        reader.sync(deadline)
        unread_at = offset
        for _ in deadline.polls():
            end = reader.output.end
            if not device.unread() or reader.over:
                break
            unread_at = end
        if not reader.over:
            device.await_sleep(Deadline(_ECHO_WAIT))
            reader.sync(deadline.at_least(1))
        if echoed:
            offset += (self._parts.tape.read(offset, _REDRAW)[0] or b"").find(b"\n") + 1
        offset = max(offset, unread_at)
        since, modes = self._parts.tape.read(offset, LIMIT)[0] or b"", device.modes()
        if echoed and ((modes and not modes.canonical) or b"\x1b[?2004" in since):
            # An editor has taken the line, and has echoed it again behind its prompt.
            again = since.find(text[:8])
            return offset + max(again, 0), text if again >= 0 else None
        return offset, None

    def _reply(
        self, offset: int, echo: bytes | None, until: tuple[Pattern, ...], deadline: Deadline
    ) -> tuple[Match, Stream]:
        reader = self._parts.reader
        window = _REDRAW + 16 * len(echo or b"")
        start: int | None = 0 if echo is None else None
        stream, search, examined = Stream(reader, self._parts.tape, offset), Search(until), 0
        while True:
            over, end = reader.over, reader.output.end
            if echo is not None and examined < window:
                head, stop = self._parts.tape.read(offset, window)
                cut_short = head is None or (stop < end and len(head) < window)
                examined = window if cut_short else stop - offset
                found = reply_start(head or b"", echo)
                found = 0 if found is None and examined >= window else found
                if found != start:
                    start, stream, search = (
                        found,
                        Stream(reader, self._parts.tape, offset + (found or 0)),
                        Search(until),
                    )
            if start is not None and (match := stream.look(search, deadline)):
                return match, stream
            if over or deadline.expired:
                stream.look(search, deadline)
                raise stream.failure(search, deadline)
            reader.wait_for_output(end, deadline)

    def _reply_so_far(self, offset: int, echo: bytes | None, prompt: str) -> str:
        """The reply to a line that is not the last, without the prompt after it."""
        reader = self._parts.reader
        start = (
            0 if echo is None else reply_start(self._parts.tape.read(offset, LIMIT)[0] or b"", echo)
        )
        if start is None:
            return ""
        if (text := Stream(reader, self._parts.tape, offset + start).rest()) is None:
            raise OutputLost("part of the reply to an earlier line was dropped: see history()")
        if prompt and text.endswith(prompt):
            return _without_zsh_mark(text.removesuffix(prompt))
        return text[: text.rfind("\n") + 1]

    def _prompt(self, deadline: Deadline) -> str:
        """The line before the cursor."""
        reader = self._parts.reader
        if output := escapes.strip(self._parts.tape.recent(reader.output.end, 1024)):
            return output.replace(b"\r", b"\n").rpartition(b"\n")[2].decode(errors="replace")
        screen = self._parts.poller.screen(deadline)
        row, column = screen.cursor
        line = screen.lines[row] if row < len(screen.lines) else ""
        return line + " " * (column - len(line))


def _without_zsh_mark(reply: str) -> str:
    """Before each prompt, zsh prints a mark and a row of blanks, and then goes over them."""
    return reply[:-4096] + re.sub(r"[%#] {8,}\r(?: \r)?[^\n]*\Z", "", reply[-4096:])
