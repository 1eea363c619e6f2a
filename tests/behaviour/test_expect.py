"""`expect` on long lines, on placed words, and beside other threads."""

import json
import re
import sys

import pytest

from harness import eventually
from zmxsession import WaitTimeout


@pytest.fixture
def printing(start, tmp_path):
    """A session that prints a text in small pieces, and then waits."""

    def printing(text):
        (tmp_path / "text").write_text(text)
        return start(["sh", "-c", f"echo ready; dd if={tmp_path}/text bs=999 2>/dev/null; cat"])

    return printing


def test_a_long_line_of_json_matches_whole(printing):
    line = json.dumps({"rows": [{"number": number} for number in range(11_000)]}) + "\n"
    assert printing(line).expect(re.compile(r"\{.*\}\n")).text == line


def test_a_long_line_matches_without_a_search_from_each_character(printing):
    session = printing("x" * 600_000 + "\n")  # which would take minutes
    assert session.expect(re.compile(r"(.+)\n")).groups == ("x" * 600_000,)


def test_a_long_line_that_never_ends_times_out(printing):
    session = printing("x" * 600_000)
    with pytest.raises(WaitTimeout):
        session.expect(re.compile(r"(.+)\n"), 0.3)
    session.sendline("")
    assert len(session.expect(re.compile(r"(.+)\n")).before) == 0


def test_words_placed_with_cursor_moves_stay_apart(start):
    source = "print('ready')\nwhile True: print('Keep\\x1b[6Gthese'); input('> ')"
    session = start([sys.executable, "-c", source])
    assert session.expect("> ").before == "Keep these\n"
    assert session.ask("again", "> ") == "Keep these"


@pytest.mark.parametrize("by_run", [False, True])
def test_output_satisfies_one_expect_while_another_thread_runs_commands(start, meanwhile, by_run):
    session = start(["sh", "-c", "echo ready; exec sh"])
    waiting = meanwhile(session.expect, "TOKEN")
    eventually(lambda: session._stream._running)
    session.run("echo TO''KEN" if by_run else "true")
    session.sendline("echo DO''NE" if by_run else "echo TO''KEN DO''NE")
    assert waiting.result().text == "TOKEN"
    assert session.expect(["TOKEN", "DONE"]).text == "DONE"
