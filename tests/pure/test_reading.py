"""Output reads as a person read it."""

import random

import pytest

from zmxsession._screen import reading
from zmxsession._screen.emulator import Emulator
from zmxsession._screen.reading import as_read

SIZE = (5, 20)
CLEAR, CTRL_L, HIDE = "\x1b[H\x1b[2J\x1b[3J", "\x1b[H\x1b[2J", "\x1b[?25l"
ENTER, LEAVE = "\x1b[?1049h", "\x1b[?1049l"


def read(*pieces, **options):
    raw = [p.replace("\n", "\r\n").encode() if isinstance(p, str) else p for p in pieces]
    return as_read(SIZE, raw, **options)


def numbers(count):
    return "".join(f"{number}\n" for number in range(count))


@pytest.mark.parametrize(
    ("output", "text"),
    [
        ("", ""),
        ("\n\x1b[1mbold\x1b[m  \n\n$ ", "\nbold\n\n$"),
        (" 10%\r 50%\r100%\ndone\n\n", "100%\ndone\n\n"),
        ("working\r\x1b[K\nok", "\nok"),
        ("\t" + "x" * 11 + "\x1b[31m\x1b[Kr\x1b[m\x1b[K: grep", " " * 8 + "x" * 11 + "r: grep"),
        ("long text\rnew\x1b[m\x1b[K", "new"),
        ("caz\bt\n", "cat\n"),
        ("a: 0\nb: 0\n\x1b[2A\x1b[Ja: 1\nb: 1\n", "a: 1\nb: 1\n"),
        ("Keep\x1b[6Gthese\ttoo", "Keep these      too"),
        ("x\b" + "word " * 30 + "a好" * 30 + "\n", "word " * 30 + "a好" * 30 + "\n"),
        ("a\x1b]777;hid\nden\ab\x1bPq\x1b\\c", "abc"),
        (f"$ vi\n{ENTER}~\n~{CLEAR}~{LEAVE}$ ls\n", "$ vi\n$ ls\n"),
        (f"$ vi\n{ENTER}~\n~", "$ vi\n"),
        (f"$ vi\n{ENTER}~\x1bcafter", "$ vi\nafter"),
    ],
)
def test_what_was_drawn_over_or_aside_is_gone(output, text):
    assert read(output) == text


def test_output_may_start_on_the_alternate_screen():
    assert read("~\n~\n", alternate=True) == ""
    assert read(f"~\n~{LEAVE}$ ls\n", alternate=True) == "$ ls\n"


@pytest.mark.parametrize(
    ("output", "text"),
    [
        ("working\x1b[11G\x1b[Kdone\n", "done\n"),
        ("\r\x1b[10Cls\n  x", "ls\n  x"),
        ("0123456789 \rabc\n", "0123456789abc\n"),  # zsh, at the edge of the screen
        ("a\b\nb", "a\nb"),
        ("\t\n\nb", "\n\nb"),
        ("\rall new", "all new"),
        ("\x1b[A\r  above", "  above"),
        (f"{CLEAR}  new", "  new"),
        ("a\b\n" + numbers(2000), "a\n" + numbers(2000)),
    ],
)
def test_output_may_start_anywhere_on_the_screen(output, text):
    assert read(output, earlier=[b"1\r\n2\r\n3\r\nBuilding: "]) == text


@pytest.mark.parametrize("seed", range(5))
def test_lines_that_scroll_away_under_a_pinned_header_are_kept(seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(reading, "_BATCH", chance.randint(15, 400))
    lines = [str(n) + chance.choice("a好") * chance.randint(0, 45) for n in range(60)]
    output = "".join(f"\x1b[31m{line}\n" for line in lines)
    text = read(numbers(9), "\x1b[H\x1b[JHEAD\x1b[2;4r\x1b[2H", output, "\n\n\x1b[r\x1b[5Hend")
    assert text.split() == [*numbers(9).split(), *lines, "HEAD", "end"]


def test_a_change_of_size_applies_to_the_output_after_it():
    line = "x" * 30
    assert read(line, "\r!\n", (9, 40), line, "\r!\n", (2, 7)) == f"{line[:20]}!{line[21:]}\n!{line[1:]}\n"  # fmt: skip


@pytest.mark.parametrize(
    "wipe", [CLEAR, CTRL_L, "\x1b[3J" + CTRL_L, "\x1b[H\x1b[J", "\x1b[1;1H\x1b[0J", "\x1b[2J", "\x1b[3J", "\x1bc",
             f"\x1b[H{HIDE}\x1b[1;31m\x1b[J", "\x1b[1J\x1b[H"]
)  # fmt: skip
def test_nothing_is_lost_to_a_wipe(wipe):
    assert read(numbers(100), wipe, wipe, "after\n") == numbers(100) + "after\n"


def test_a_wipe_is_seen_wherever_a_batch_ends(monkeypatch):
    monkeypatch.setattr(reading, "_BATCH", 40)
    for length in range(20, 90):
        assert read("x" * length, "\x1b[1;1H\x1b[0m\x1b[0J", "y" * 40) == "x" * length + "\n" + "y" * 40  # fmt: skip


def test_a_prompt_that_is_drawn_again_is_not_doubled():
    assert read("one\n~/src\n$ ec", CTRL_L, "~/src\n$ echo\n") == "one\n~/src\n$ echo\n"


def test_a_command_that_ran_twice_is_there_twice():
    page = "$ make\nok\n$ clear\n"
    assert read(page, CLEAR, "$ make\nok\n$") == page + "$ make\nok\n$"


def test_a_program_that_redraws_all_it_has_said_is_not_doubled():
    frames = [f"{CLEAR}{numbers(n)}busy {n}s\n----\n> \n" for n in (20, 30, 40)]
    lines = read("$ agent\n", HIDE, numbers(10), *frames).splitlines()
    assert [line for line in lines if line.isdigit()] == numbers(40).split()
    assert [line for line in lines if not line.isdigit()] == [
        "$ agent", "busy 20s", "busy 30s", "busy 40s", "----", ">",
    ]  # fmt: skip


def test_lines_between_two_that_change_are_not_doubled():
    frames = [f"{CLEAR}spin {n // 2}\n{numbers(30)}took {n}s\n----\n> \n" for n in range(6)]
    lines = read(HIDE, *frames).splitlines()
    assert [line for line in lines if line.isdigit()] == numbers(30).split()
    assert lines[-3:] == ["took 5s", "----", ">"]


def test_a_command_that_ran_before_and_after_top_is_there_twice():
    run, top = "$ make\n" + "ok\n" * 30, "top\nload\ntasks\nmemory\nswap\n"
    assert read(run, HIDE, CLEAR, top, run, "$") == run + top + run + "$"


def test_a_redraw_may_say_something_again():
    frames = [f"{CLEAR}spin {n}\n{numbers(5) * n}took {n}s\n" for n in (1, 2)]
    assert read(HIDE, *frames).split().count("2") == 3


@pytest.mark.parametrize("ending", ["\n", "\t\n"])  # a tab takes the emulator
def test_no_scrollback_is_too_long(ending):
    assert read(numbers(30_000).replace("\n", ending)) == numbers(30_000)


def test_ordinary_output_needs_no_emulator(monkeypatch):
    monkeypatch.setattr(reading, "Emulator", None)
    assert read("\x1b[01;31m\x1b[K好\x1b[m\x1b[K \n", "b") == "好\nb"


ORDINARY = ["word", " ", "   ", "好", "x" * 19, "\x1b[31m", "\r\n", "\r\n", "\r\n"]
ODD = ["\r", "\n", "\b", "\t", "\x1b[3A", "\x1b[2K", "\x1b[2;2H", "\x1b]0;", "\a", ENTER, LEAVE]


@pytest.mark.parametrize("seed", range(3))
def test_the_text_is_what_a_terminal_with_endless_scrollback_holds(seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(reading, "_KEPT_ROWS", 0)
    for _ in range(60):
        monkeypatch.setattr(reading, "_BATCH", chance.randint(40, 400))
        monkeypatch.setattr(reading, "_FEED", chance.randint(1, 100))
        odd = chance.choice([0, 0.01, 0.1])
        parts = [chance.choice(ODD if chance.random() < odd else ORDINARY) for _ in range(500)]
        output = "".join([*parts, LEAVE, "\r\n" * 5, "end"]).encode()
        terminal = Emulator(SIZE, scrollback=10_000)
        terminal.feed(output)
        lines = [line.rstrip(" ") for line in terminal.text_from(0).split("\n")]
        got = as_read(SIZE, [output]).split("\n")
        if odd:  # whether an erased part of a wrapped line is a blank line is a matter of taste
            got, lines = ([line.strip() for line in each if line] for each in (got, lines))
        assert got == lines


@pytest.mark.parametrize("cursor", ["", HIDE])
def test_every_line_of_every_page_is_kept(cursor):
    chance = random.Random(0)
    for _ in range(300):
        pages = [chance.choices("abcdefg", k=chance.randint(0, 9)) for _ in range(4)]
        output = CLEAR.join("\n".join(page) + chance.choice(["", "\n"]) for page in pages)
        assert set(read(cursor, output).split()) == set().union(*pages), pages
