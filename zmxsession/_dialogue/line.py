"""The input line as the screen shows it: a prompt, and perhaps a draft behind it.

A screen does not say which of its characters were typed. So `read_line` is told whether anybody
can have typed at all. If not, only an unmistakable draft counts, such as one that the program put
back by itself. If so, whatever is not clearly a prompt counts as a draft.
"""

import itertools
import re
from collections.abc import Callable, Sequence

import attrs

from .._screen.cells import Cell
from .._screen.screen import Screen, cells_of

_SIGNS = "$#%>❯›»λ"
# Themes also end a prompt with arrows, line ends, triangles, dingbats and private glyphs.
_ORNAMENTS = r"\u2190-\u21ff\u2500\u2574-\u257f\u25b6-\u25bb\u2700-\u27ff\ue000-\uf8ff"
_EDGES = "│┃"
_PADDING = " \t\n" + _EDGES

# "└─╼ ", "~/src$ ", "> ", or the side of a box
_SIGN_PROMPT = re.compile(rf"[^\w ]*[{_ORNAMENTS}] $|.*?[{_SIGNS}]+ +| *[{_EDGES}] +")
_WORD_PROMPT = re.compile(r".*?[:?)\]] +([(\[].*?[)\]][:?]? +)?| *\.\.\. +|.*[$#>❯›:?]$")
_PROMPT_END = re.compile(rf"([{_SIGNS}{_ORNAMENTS}{_EDGES}:?)\]] +|[$#>❯›:?]|^ *\.\.\. +)$")
_BOX_PROMPT = re.compile(rf"[ {_EDGES}]*[>❯›]( |$)")
_SECOND_PROMPT = re.compile(
    r"(?:(?:\w*quote|heredocd?|for|while|if|then|else|case|cmd\w+|pipe|subsh|cursh|function) ?)*> "
)
_BOX_TEXT = re.compile(rf" *[>❯›{_EDGES}] +\S.*\S$")
_ORNAMENT = re.compile(rf"[{_ORNAMENTS}] +$")
_MARGIN = re.compile(rf"[ {_EDGES}]+")

#: What an agent shows in place of a long paste.
PASTED = re.compile(r"\[Pasted [^\]]*\] ?")

_GREYS = frozenset({8, 59, 102, 145, *range(239, 251)})  # of the 256-colour palette
_GREY_LEVELS = range(0x48, 0xC0)  # darker is text on a light theme, and lighter on a dark one
_GREY_TINT = 0x30


@attrs.frozen
class Line:
    """The row that the text cursor is on."""

    row: int = attrs.field(eq=False)
    #: All that is to the left of the cursor.
    left: str
    #: The start of that, or "" if no prompt is recognised.
    prompt: str
    #: The draft to the left of the cursor, and to its right.
    before: str
    after: str
    #: Whether the draft begins on an earlier row.
    above: bool
    #: Whether the prompt is a shell's second one, which asks for the rest of a command.
    continues: bool

    @property
    def has_draft(self) -> bool:
        return bool(self.before or self.after or self.above)

    @property
    def boxed(self) -> bool:
        """Whether the row starts as those of an agent's input box do."""
        return bool(_BOX_PROMPT.match(self.left) or _MARGIN.match(self.left))


def read_line(screen: Screen, *, typed_on: bool, is_prompt: Callable[[str], bool]) -> Line | None:
    """The line at the text cursor, or None if the screen has no text cursor.

    `typed_on` says whether anybody can have typed on it. `is_prompt` tells a row that is known
    to hold a prompt and nothing else.
    """
    if not (place := _text_cursor(screen)):
        return None
    row, column, shown = place
    cells = cells_of(screen, row)
    left = _text(cells[:column])
    wrapped = typed_on and row > 0 and column == 0 and _is_full(screen, row - 1)
    above = wrapped or _earlier_rows(screen, row, left)
    # A question that is answered without an echo leaves the next prompt on its row.
    question, colon, rest = left.partition(": ")
    known = is_prompt(left) or (bool(rest) and is_prompt(question + colon) and is_prompt(rest))
    if above:
        prompt = left[: len(left) - len(left.lstrip(" " + _EDGES))]
    elif known or (not typed_on and _PROMPT_END.search(left) and not _BOX_TEXT.match(left)):
        prompt = left
    elif typed_on:
        starts = (left[: blank.end()] for blank in re.finditer(" ", left))
        prompt = next(filter(is_prompt, starts), "") or _prompt(left, cells[:column])
    else:
        found = None if left.endswith(" ") else _SIGN_PROMPT.match(left)
        prompt = found[0] if found else left
    typed = left[len(prompt) :] if left.strip() else ""
    right = _typed_text(cells[column:]) if typed_on or not shown else ""
    if not (known or typed or typed_on or _PROMPT_END.search(prompt)) or not prompt.strip():
        prompt = ""
    return Line(
        row, left, prompt, typed, right, above, _is_second_prompt(prompt, screen.lines[:row])
    )


def strays(text: str, prompt: str, screen: Screen, line: Line | None) -> str | None:
    """What else was typed around `text`; None unless that is behind `prompt`, at the cursor.

    An editor wraps, indents and frames a text, so blanks and edges are passed over.
    """
    if not line:
        return None
    rows = (*screen.lines, *[""] * line.row)[: line.row]
    shown = "\n".join((*rows, line.left)).replace("\xa0", " ")
    if (pasted := PASTED.search(line.before)) and pasted[0].strip() not in text:
        text = pasted[0]
    places = [at for at, character in enumerate(shown) if character not in _PADDING]
    packed = "".join(character for character in text if character not in _PADDING)
    first = "".join(shown[at] for at in places).rfind(packed)
    if first < 0 or not packed:
        return None
    ahead, behind = shown[: places[first]], shown[places[first + len(packed) - 1] + 1 :]
    ahead, (blanks, _, end) = ahead.rpartition("\n")[2], text.partition(text.strip())
    if "\n" in behind:  # the cursor has gone on to the next row
        rest, _, last = behind.partition("\n")
        if (
            rest.strip(_PADDING)
            or "\n" in last
            or not ("\n" in end or _is_full(screen, line.row - 1))
        ):
            return None
        behind = line.before
    if not ahead.startswith(prompt):
        return None
    keys = ahead[len(prompt) :].removesuffix(blanks) + behind.removeprefix(end.rpartition("\n")[2])
    return keys if keys.strip() else ""


def _text_cursor(screen: Screen) -> tuple[int, int, bool] | None:
    """Where typed text would appear, and whether the screen shows a cursor there."""
    row, column = screen.cursor
    if screen.cursor_visible or screen.cell(row, column).inverse:
        return row, column, True
    # Many programs hide the terminal's cursor, and draw their own as one inverted cell.
    for at in reversed(range(screen.size[0])):
        inverted = [place for place, cell in enumerate(cells_of(screen, at)) if cell.inverse]
        if len(inverted) == 1:
            return at, inverted[0], True
    if _SIGN_PROMPT.match(_text(cells_of(screen, row)[:column])):
        return row, column, False
    for at in reversed(range(len(screen.lines))):
        if found := _BOX_PROMPT.match(_text(cells_of(screen, at))):
            return at, found.end(), False
    return None


def _is_full(screen: Screen, row: int) -> bool:
    return screen.cell(row, -1).text != " "


def _text(cells: Sequence[Cell]) -> str:
    return "".join(cell.text for cell in cells).replace("\xa0", " ")


def _prompt(left: str, cells: Sequence[Cell]) -> str:
    """The shortest start of the row that could be a prompt, so that no draft hides in it."""
    coloured = [at for at, cell in enumerate(cells) if cell.fg is not None and cell.text.strip()]
    themed = _text(cells[: coloured[-1] + 2]) if coloured else ""
    if _ORNAMENT.search(themed):
        return themed
    if found := _SIGN_PROMPT.match(left):
        return found[0]
    found = _WORD_PROMPT.match(left)
    return max(found[0] if found else "", themed if themed.endswith(" ") else "", key=len)


def _typed_text(cells: Sequence[Cell]) -> str:
    """The text from the cursor on, unless it is a placeholder, a suggestion or a right prompt."""
    if len(cells) > 1 and cells[0].inverse and _is_faint(cells[1]) and cells[1].text.strip():
        return ""  # a drawn cursor on a placeholder's first letter
    plain = itertools.takewhile(lambda cell: not _is_faint(cell), cells)
    return _text(list(plain)).partition("  ")[0].rstrip(" " + _EDGES)


def _is_faint(cell: Cell) -> bool:
    if isinstance(cell.fg, tuple):
        is_grey = max(cell.fg) - min(cell.fg) <= _GREY_TINT and sum(cell.fg) // 3 in _GREY_LEVELS
    else:
        is_grey = cell.fg in _GREYS
    return is_grey or cell.dim or cell.italic


def _is_second_prompt(prompt: str, above: Sequence[str]) -> bool:
    """It is "> " in most shells, which can also be somebody's first prompt."""
    if not _SECOND_PROMPT.fullmatch(prompt):
        return False
    earlier = [row for row in above if not _SECOND_PROMPT.match(row + " ")]
    return len(prompt) > 2 or any(_SIGN_PROMPT.match(row) for row in earlier[-2:])


def _earlier_rows(screen: Screen, row: int, left: str) -> bool:
    """Whether the cursor is in a box, below the first row of its text."""
    if not row or not (found := _MARGIN.match(left)) or _BOX_PROMPT.match(left):
        return False
    margin = found[0]
    for above in reversed(screen.lines[:row] + ("",) * (row - len(screen.lines))):
        above = above.replace("\xa0", " ").ljust(len(margin))
        if first := _BOX_PROMPT.match(above):
            return first.end() <= len(margin)
        if not above.startswith(margin[:2]):
            break
    # A box may have only an edge, and no prompt.
    above = _text(cells_of(screen, row - 1))
    return bool(margin.strip() and above.startswith(margin) and above[len(margin) :][:2].strip())
