"""Telling a draft from a prompt. In each screen, `|` stands for the cursor."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zmxsession._dialogue.line import read_line
from zmxsession._screen.emulator import Emulator
from zmxsession._screen.screen import take

DIM, INVERSE, GREY, BLUE, PLAIN = (f"\x1b[{code}m" for code in ("2", "7", "38;5;248", "34", ""))
HIDE = "\x1b[?25l"

PROMPTS = [
    "", "$ ", "me@host:~/src$ ", "host% ", "(venv) me@host ~> ", ">>> ", "... ", "(gdb) ",
    "In [1]: ", "   ...: ", "sqlite> ", "Name: ", "Continue? [Y/n] ", "? ", "❯\xa0", "› ", "│ > ",
    "→ ", "└─╼ ", "╰─ ",
    "  ┃  ", f"{BLUE}➜  src{PLAIN} ", f"(venv) {BLUE}➜  src git:(main) ✗{PLAIN} ",
]  # fmt: skip


def line_of(drawn, *, typed_on=True, known=()):
    emulator = Emulator((8, 70))
    drawn = drawn.replace("\n", "\r\n").replace("|", "\x1b7") + "\x1b8" * ("|" in drawn)
    emulator.feed(drawn.encode())
    return read_line(take(emulator, True), typed_on=typed_on, is_prompt=known.__contains__)


@pytest.mark.parametrize("prompt", PROMPTS)
def test_a_prompt_is_no_draft_and_hides_none(prompt):
    assert not line_of(prompt).has_draft
    for draft in ("please rename the|", "please |", "|please", "你好|"):
        assert line_of(prompt + draft).has_draft


def test_a_known_prompt_behind_a_known_question_is_no_draft():
    known = ("Password: ", "bash-5.2# ")
    assert not line_of("Password: bash-5.2# ", known=known).has_draft
    assert line_of("Password: bash-5.2# ls", known=known).has_draft
    assert line_of("Password: other# ", known=known).has_draft


def test_a_draft_may_fill_its_row():
    assert line_of("$ " + "x" * 68 + " \r").has_draft


@pytest.mark.parametrize("draft", ["echo a > ", "is it? ", "note: ", "x = f(y) ", "echo $"])
def test_a_draft_may_end_as_a_prompt_does(draft):
    assert line_of("$ " + draft).before == draft


@pytest.mark.parametrize(
    "drawn",
    [
        f"› |{DIM}Ask me anything",
        f"{HIDE} > |{INVERSE} {PLAIN} Type your message",
        f"{HIDE}> {INVERSE}T{PLAIN}{GREY}ry this\n",
        "┃  |\x1b[38;2;128;128;128mAsk anything",
        "$ |                   12:00",
        "│ > |                    │",
        "> an earlier prompt\n  of two rows\n────\n> |",
    ],
)
def test_placeholders_and_decorations_are_no_drafts(drawn):
    assert not line_of(drawn).has_draft


@pytest.mark.parametrize(
    "drawn",
    [
        "> first\n  |",
        "> first\n\n  note: |",
        "┃  first\n┃  |",
        f"{HIDE}│ > draft{INVERSE} {PLAIN}   │\n",
        f"{HIDE}Trust this folder?\n❯ 1. Yes\n  2. No\n",
        "> put back by the program|",
        "❯ was this put back?|",
    ],
)
def test_some_drafts_count_whoever_typed_them(drawn):
    assert line_of(drawn, typed_on=False).has_draft


@pytest.mark.parametrize("drawn", ["Enter a number ", "12% ~ $ ", "count: 0"])
def test_an_odd_prompt_is_in_doubt_only_if_somebody_can_have_typed(drawn):
    assert line_of(drawn).has_draft
    assert not line_of(drawn, typed_on=False).has_draft


@pytest.mark.parametrize(
    ("drawn", "continues"),
    [("$ echo 'a\n> b\n> ", True), ("dquote> ", True), ("> ls\nfile\n> ", False), ("db> ", False)],
)
def test_a_second_prompt_is_told_from_a_first(drawn, continues):
    assert line_of(drawn).continues == continues


@given(
    st.lists(st.sampled_from([*"ab >$:│❯好\n|", DIM, INVERSE, PLAIN, HIDE, "x" * 69])),
    st.booleans(),
)
def test_any_screen_can_be_read(pieces, typed_on):
    line = line_of("".join(pieces), typed_on=typed_on)
    assert line is None or (line.left.startswith(line.prompt) and line.left.endswith(line.before))
