"""Where a reply ends, and the program's next prompt begins."""

import re
from collections import deque

from .._input.ledger import Ledger
from .._output import escapes
from .._output.escapes import PASTE_OFF, PASTE_ON
from .._output.plain import Carry, decode
from .._output.tape import Tape
from .view import View

_END_MARK_REACH = 4096  # how far from the end of a reply the mark of zsh or fish can begin
_END_MARK = r"[%#⏎¶] {7,}\r[⏎¶]? \r"
_MARK_AND_ROW = re.compile(_END_MARK + r"[^\n]*\Z")
MARK_AND_ROWS = re.compile(_END_MARK + r"[^\r]*\Z")  # with the upper rows of a prompt
_LONGEST_PROMPT = 1024
_PROMPTS_KEPT = 16
_LOOK_BACK = 64 << 10  # of output, for an earlier prompt


class Prompts:
    """The prompts that one handle has seen. It is used under the dialogue lock."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._seen: deque[tuple[tuple[str, ...], str]] = deque(maxlen=_PROMPTS_KEPT)  # with argv
        # A row that had words before a known prompt. They are output, or the prompt has grown.
        self._doubtful: tuple[tuple[str, ...], str] | None = None
        self._question, self._is_repeated = b"", False

    def note_question(self, text: bytes) -> None:
        self._question, self._is_repeated = text, text == self._question

    def text_of(self, view: View, ledger: Ledger) -> str:
        """Output with no final line feed shares the prompt's row. Earlier prompts part the two."""
        row = view.line.left if view.line else ""
        unwrapped = _last_line(self._tape.before(self._tape.end, _LONGEST_PROMPT)[0])
        # The cursor stays on the last character of a full row.
        if row and (unwrapped.endswith(row) or unwrapped[:-1].endswith(row)):
            row = unwrapped
        if self._seen:
            ends = [text for argv, text in self._seen if argv == view.argv and row.endswith(text)]
            text = max(ends, key=len, default=row)
        else:  # other handles note rows, which may hold output too, or only a wrapped prompt's end
            ends = [row[-size:] for size in range(1, len(row))]
            known = filter(ledger.knows_prompt, ends)
            text = next(filter(self._has_begun_a_line, known), row)
        has_words = re.search(r"\w", row.removesuffix(text))
        self._doubtful = (view.argv, row) if has_words else None
        if text and (view.argv, text) not in self._seen:
            self._seen.append((view.argv, text))
        return text

    def ends_output(self, prompt: str) -> bool:
        """Whether the last line that was printed is this prompt, and nothing else."""
        return prompt == _last_line(self._tape.recent(self._tape.end, _LONGEST_PROMPT))

    def remove(self, text: str, offsets: range, prompt: str, *, bracketed: bool) -> str:
        """Take the prompt off the text of the output at `offsets`, if it is there."""
        if bracketed:  # most editors turn that mode on just before they draw their prompt
            output = self._tape.recent(offsets.stop, min(len(offsets), _END_MARK_REACH))
            _, paste_on, drawn = output.rpartition(PASTE_ON)
            # zsh turns it on after its prompt, so that of the last prompt can follow our text.
            shown = decode(drawn, Carry())[0] if paste_on and PASTE_OFF not in drawn else ""
            if shown.strip() and ("\n" not in shown or _last_line(drawn) == prompt):
                return text.removesuffix(shown)
        if (grown := self._doubtful) and not self._is_repeated and text.endswith("\n" + grown[1]):
            self._seen.append(grown)  # the reply to another question ends in the same row
            prompt = grown[1]
        if not prompt or not text.endswith(prompt):
            return text
        return without_end_mark(text.removesuffix(prompt), MARK_AND_ROWS)

    def _has_begun_a_line(self, text: str) -> bool:
        output, _ = self._tape.before(self._tape.end, _LOOK_BACK)
        return b"\n" + text.encode() in b"\n" + escapes.strip(output).replace(b"\r", b"\n")


def _last_line(output: bytes) -> str:
    line = output[max(output.rfind(b"\n"), output.rfind(b"\r")) + 1 :]
    return escapes.strip(line).decode(errors="replace")


def without_end_mark(reply: str, mark: re.Pattern[str] = _MARK_AND_ROW) -> str:
    """Before each prompt, zsh and fish print a mark and a row of blanks, and then go over them."""
    tail = reply[-_END_MARK_REACH:]
    if " \r" not in tail:
        return reply
    return reply[:-_END_MARK_REACH] + mark.sub("", tail)
