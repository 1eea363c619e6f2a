"""`ask`: text to a REPL, and its reply without the echo.

The text is typed only once the program is ready, so nothing that it printed earlier can pass for
the reply. Enter is held back until a line editor has drawn the text, so nothing that it draws
meanwhile can either. An editor that merely echoes gets both at once, unless a person may be typing.
"""

import re

import attrs

from .._deadline import Deadline
from .._errors import InputRefused, OutputLost
from .._host.device import Device
from .._input.sender import Sender
from .._input.turn import Turn
from .._output.matching import Pattern, find
from .._output.reader import Reader
from .._output.stream import LIMIT, Stream
from .._output.tape import Tape
from .._values import Match
from .echo import Echo, characters, last_line_feed, reply_start
from .exclusion import DialogueLock
from .front import Front
from .prompts import MARK_AND_ROWS, Prompts, without_end_mark
from .submit import as_input, await_reading
from .view import View

_QUICK_ECHO = 0.002  # of silence, before looking at whether the program has read the text
_ECHO_WAIT = 0.1  # of silence after the program has read the text
_DAEMON_WAIT = 1.0  # for its answers once text is typed, however little of the timeout is left
_DRAW_WAIT = 2.0  # at most, for an editor to draw the text
_REDRAW = 16 << 10  # how much output an editor may spend on redrawing, besides the text
_DRAWN_PER_BYTE = 16  # and how much on each byte of the text, with its colours
_LAST_ROW_REACH = 1024  # how far from the end of a drawing its last line feed can be
_ZSH_EXTRA = 2  # zsh draws the first character, goes back, and draws it again
_ONE_PIECE = 1000  # so short a line arrives whole or not at all
_IPYTHON_PROMPT = re.compile(r"In \[\d+\]: ")
_PYTHON_ASKS_FOR_MORE = "...     \n   ...:     "


@attrs.define
class _Prompt:
    """A prompt at which the program was found ready."""

    view: View
    #: Its last line, without output that it followed on the same row.
    text: str
    #: Whether a text was echoed there exactly as it was typed.
    echoes_plainly: bool = False


@attrs.frozen
class _Entered:
    """Where the output that a line brought on begins."""

    offset: int
    #: The line, if its echo goes on from there.
    echo: bytes | None
    #: Whether that echo ends at the first line feed.
    plain: bool = False
    #: Whether bracketed paste was on.
    bracketed: bool = False


class Asker:
    """Its state is guarded by the dialogue lock."""

    def __init__(
        self,
        reader: Reader,
        tape: Tape,
        device: Device,
        sender: Sender,
        front: Front,
        dialogue: DialogueLock,
    ) -> None:
        self._reader, self._tape, self._device = reader, tape, device
        self._sender, self._front, self._dialogue = sender, front, dialogue
        self._prompts = Prompts(tape)
        self._prompt: _Prompt | None = None
        self._replied = False  # the last question has had its reply

    def ask(self, text: bytes, until: tuple[Pattern, ...], deadline: Deadline) -> tuple[str, int]:
        """The reply, and the offset of the output that follows the match."""
        with self._dialogue.file() as file, self._dialogue.hold(file, deadline):
            return self._ask(text, until, deadline)

    def _ask(self, text: bytes, until: tuple[Pattern, ...], deadline: Deadline) -> tuple[str, int]:
        earlier = ""
        with self._sender.file() as file, self._sender.turn(file, deadline) as turn:
            prompt = self._await_prompt(turn, until, deadline)
            self._replied = False
            self._prompts.note_question(text)
            view = prompt.view
            lines = [_closed(text, view, until)] if _pastes(text, view) else text.split(b"\n")
            # A text that must be refused is refused here, before its first line has run.
            as_input(text, view, paste=len(lines) == 1)
            entered = self._enter(turn, lines[0], prompt, until, deadline)
            for line in lines[1:]:
                asking = self._await_prompt(turn, until, deadline)
                earlier += self._reply_so_far(entered, asking)
                entered = self._enter(turn, line, asking, until, deadline)
        match, offset = self._reply(entered, until, deadline)
        self._front.answered(turn, offset)
        self._replied = True
        if match.dropped:
            raise OutputLost(
                "part of the reply was dropped, since it was too long or was not kept: "
                "history() has its end"
            )
        reply = match.before
        # A prompt that fills its row leaves the cursor on an empty one.
        if match.text and (prompt.text.endswith(match.text) or not prompt.text):
            whole = self._without_prompt(reply + match.text, offset, entered, prompt)
            reply = min(reply, whole, key=len)
        return (earlier + without_end_mark(reply)).strip("\n"), offset

    def _await_prompt(self, turn: Turn, until: tuple[Pattern, ...], deadline: Deadline) -> _Prompt:
        known = self._prompt
        # A program that has printed the same prompt again, and nothing since, is ready again.
        if (
            known
            and self._replied
            and self._front.settled(turn)
            and self._prompts.ends_output(known.text)
            and known.view.modes == self._device.modes()
        ):
            return known
        view = self._front.await_line(turn, deadline, prompts=until)
        prompt = _Prompt(view, self._prompts.text_of(view, turn.ledger))
        self._prompt = prompt if view.prompt and view.prompt == prompt.text else None
        if view.line and view.prompt:
            prompt.view = attrs.evolve(view, line=attrs.evolve(view.line, prompt=prompt.text))
        return prompt

    def _without_prompt(self, text: str, end: int, entered: _Entered, prompt: _Prompt) -> str:
        offsets = range(entered.offset, end)
        return self._prompts.remove(text, offsets, prompt.text, bracketed=entered.bracketed)

    def _enter(
        self,
        turn: Turn,
        text: bytes,
        prompt: _Prompt,
        until: tuple[Pattern, ...],
        deadline: Deadline,
    ) -> _Entered:
        """Enter one line. It gives way to a person who begins to type at the same moment."""
        has_begun = turn.touched
        while not (entered := self._try(turn, text, prompt, deadline)):
            turn.touched = has_begun
            prompt = self._await_prompt(turn, until, deadline)
        return entered

    def _try(self, turn: Turn, text: bytes, prompt: _Prompt, deadline: Deadline) -> _Entered | None:
        reader, device, view = self._reader, self._device, prompt.view
        data = as_input(text, view, paste=_pastes(text, view))
        start = offset = reader.output.end
        shared = device.may_have_had_person()
        is_short = data == text and len(text) < _ONE_PIECE
        at_once = not shared and (view.canonical or (prompt.echoes_plainly and is_short))
        # zsh's themes can draw the prompt again on Enter, and busybox never does.
        plain = view.canonical or (at_once and view.program != "zsh") or _is_busybox(view)
        if at_once:
            turn.write(data + b"\r")
        else:
            turn.type_draft(data)
            offset = self._await_drawing(turn, text, start, view, deadline)
            if len(text) >= _ONE_PIECE and self._was_cut(turn, text, start, view, deadline):
                raise InputRefused(f"the line is too long for the editor of {view.name}: use run()")
            echo, _ = self._tape.read(start, len(text) + _ZSH_EXTRA + 1)
            prompt.echoes_plainly = _is_plain_echo(echo or b"", text, view)
            # fish and busybox go to the next row when the line fills one, and not again on Enter.
            reach = offset - start if text or not view.shell else _LAST_ROW_REACH
            drawn = self._tape.recent(offset, min(reach, _LAST_ROW_REACH))
            if (at := last_line_feed(drawn)) is not None:
                offset -= len(drawn) - at
            if shared and not self._front.drafts.guard(
                turn, text, view, 0, deadline.at_least(_DAEMON_WAIT)
            ):
                return None
            turn.enter_draft(b"\r")
            turn.ledger.draft_gone()
        if not view.modes or not view.modes.canonical:
            is_echoed = at_once or offset > start or not data
            return _Entered(offset, text if is_echoed else None, plain, view.bracketed)
        unread_at = None if view.watching else await_reading(turn, view, reader, device, deadline)
        if unread_at is not None:  # the terminal echoed it long before
            return _Entered(unread_at, None)
        return _Entered(offset, text if view.modes.echo else None, plain)

    def _await_drawing(
        self, turn: Turn, text: bytes, offset: int, view: View, deadline: Deadline
    ) -> int:
        """Wait until the editor has drawn the text, if it does. Returns the offset after that."""
        reader, device, echo = self._reader, self._device, Echo(text)

        def follow(silence: float) -> None:
            nonlocal offset
            drawing = deadline.within(_DRAW_WAIT)
            while not echo.complete and not reader.over and not drawing.expired:
                if not reader.wait_for_output(offset, drawing.within(silence)):
                    break
                output, offset = self._tape.read(offset, LIMIT)
                echo.feed(output or b"")

        follow(_QUICK_ECHO)
        if not echo.complete:
            turn.drain()
            device.await_sleep(deadline.within(_ECHO_WAIT))
            if view.relayed or not device.has_reader():  # else it has drawn all that it will
                # Behind a relay, a silence may be no more than the way there and back.
                follow(_DRAW_WAIT if view.relayed and view.prompt else _ECHO_WAIT)
        device.await_sleep(deadline.within(_ECHO_WAIT))
        reader.sync(deadline.at_least(_DAEMON_WAIT))
        return reader.output.end

    def _was_cut(
        self, turn: Turn, text: bytes, offset: int, view: View, deadline: Deadline
    ) -> bool:
        """Whether a shell draws less than the text. busybox drops what does not fit."""
        if not view.shell or view.bracketed or view.quotes or view.canonical:
            return False
        turn.drain()
        self._device.await_sleep(deadline)
        self._reader.sync(deadline.at_least(_DAEMON_WAIT))
        drawn, _ = self._tape.read(offset, LIMIT)
        return 0 < characters(drawn or b"") < characters(text)

    def _reply(
        self, entered: _Entered, until: tuple[Pattern, ...], deadline: Deadline
    ) -> tuple[Match, int]:
        """The first match after the echo, and the offset after that match."""
        reader = self._reader
        start, final, stream = None, False, None
        while True:
            over, end = reader.over, reader.output.end
            if end > entered.offset or entered.echo is None:
                found, final = self._reply_start(entered)
                start, stream = found, stream if found == start else None
            if start is not None or over or deadline.expired:
                stream = stream or Stream(
                    reader, self._tape, entered.offset if start is None else start
                )
                with stream.searching(until) as search:
                    look = stream.wait if final else stream.look
                    if (match := look(search, deadline)) and start is not None:
                        return match, stream.consumed
                    if final or over or deadline.expired:
                        raise stream.failure(search, deadline)
            reader.wait_for_output(end, deadline)

    def _reply_start(self, entered: _Entered) -> tuple[int | None, bool]:
        """The offset at which the echo has ended, and whether more output cannot change that."""
        offset, echo = entered.offset, entered.echo
        if echo is None:
            return offset, True
        window = _REDRAW + _DRAWN_PER_BYTE * len(echo)
        head, stop = self._tape.read(offset, window)
        if head is None:
            return offset, True
        if entered.plain:
            found = head.find(b"\n") + 1 or None
        else:
            found = reply_start(head, echo, bracketed=entered.bracketed)
        if len(head) >= window or self._tape.read(stop, 1)[0] is None:
            return offset + (found or 0), True
        return (None, False) if found is None else (offset + found, entered.plain)

    def _reply_so_far(self, entered: _Entered, prompt: _Prompt) -> str:
        """The reply to a line that is not the last, without the prompt after it."""
        start, _ = self._reply_start(entered)
        text = "" if start is None else Stream(self._reader, self._tape, start).rest()
        if text is None:
            raise OutputLost("part of the reply to an earlier line was dropped: see history()")
        view, (drawn, comes_back, blanks) = prompt.view, text.rpartition("\r")
        if comes_back and not blanks.strip(" "):  # fish moves over its prompt once it has drawn it
            text = drawn
        if prompt.text and (view.prompt or view.shell) and text.endswith(prompt.text):
            end = self._reader.output.end
            return without_end_mark(self._without_prompt(text, end, entered, prompt))
        if (reply := without_end_mark(text, MARK_AND_ROWS)) != text:
            return reply
        has_prompt = view.prompt or view.quotes or view.program == "fish"  # its second is blank
        return text[: text.rfind("\n") + 1] if has_prompt else text


def _pastes(text: bytes, view: View) -> bool:
    """Whether to paste the text whole, rather than type it line by line."""
    if not view.bracketed or view.canonical:
        return False
    if b"\n" in text:
        # readline hands a paste over as one line, which gdb and its like cannot take apart.
        return view.shell or not (view.quotes or view.prompt.startswith("("))
    return b"\t" in text


def _closed(text: bytes, view: View, until: tuple[Pattern, ...]) -> bytes:
    """A paste with the blank line that Python's editors want, unless the caller has more lines."""
    is_python = view.is_python_repl or _IPYTHON_PROMPT.fullmatch(view.prompt)
    if not is_python or b"\n" not in text or find(until, _PYTHON_ASKS_FOR_MORE):
        return text
    end = b"\n\n" if text.startswith(b"%%") else b"\n"  # a cell magic wants two
    return text if text.endswith(end) else text.removesuffix(b"\n") + end


def _is_busybox(view: View) -> bool:
    return view.program in ("sh", "ash") and view.shell and not (view.bracketed or view.quotes)


def _is_plain_echo(echo: bytes, text: bytes, view: View) -> bool:
    """Whether the editor draws nothing but the text, if it gets the text and Enter together."""
    if len(text) < 2:
        return False
    if view.program == "node" and len(view.argv) == 1:  # its REPL shows no hint in that case
        return echo.startswith(text)
    return view.quotes and echo in (text, text[:1] + b"\b" + text)
