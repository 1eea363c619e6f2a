import os
import re
import shutil
import sys
import textwrap
import time

import pytest

from harness import eventually, shells
from harness.calls import AMPLE
from harness.programs import BASH, COMPOSER, python, raw
from zmxsession import (
    DeliveryUnknown,
    InputRefused,
    WaitTimeout,
)


def installed(argv):
    return argv if shutil.which(argv[0]) else pytest.skip(f"{argv[0]} is not installed")


@pytest.fixture(params=[BASH, ["zsh", "-f"], ["dash"]], ids=lambda argv: argv[0])
def shell(request, zmx_session):
    return zmx_session(installed(request.param), size=(24, 40))


@pytest.mark.one_dialect
def test_ask_matches_neither_the_echo_nor_old_output(shell):
    for _ in range(2):
        began = time.monotonic()
        assert shell.ask("sleep 0.5; echo so DONE", until="DONE") == "so "
        assert time.monotonic() - began >= 0.5


@pytest.mark.one_dialect
def test_ask_gives_a_long_word_whole_and_without_the_prompt(shell):
    shell.run("PS1='my-host$ '", 10)
    shell.expect("my-host$ ")
    assert shell.ask("echo " + "w" * 200, until="my-host$ ").split("\n")[0] == "w" * 200


PROMPT_TOOLKIT = """
from prompt_toolkit import PromptSession
session = PromptSession()
while True: print(eval(session.prompt(">>> ")))
"""


@pytest.mark.parametrize(
    ("argv", "prompt", "form"),
    [
        ([sys.executable], ">>> ", "print({})"),
        (["node"], "> ", "({}).valueOf()"),
        (["sqlite3"], "sqlite> ", "select {};"),
        ([sys.executable, "-c", PROMPT_TOOLKIT], ">>> ", "{}"),
        (python("while True: print(eval(input('? ')))"), "? ", "{}"),
        (
            [
                "sh",
                "-c",
                'stty -echo; exec "$@"',
                "-",
                *python("while True: print(eval(input('? ')))"),
            ],
            "? ",
            "{}",
        ),
        (raw(r"while True: os.write(1, b'%d\r\n? ' % eval(read_until(b'\r')))"), "? ", "{}"),
    ],
    ids=["python", "node", "sqlite3", "prompt_toolkit", "canonical", "no echo", "raw, no echo"],
)
@pytest.mark.one_dialect
def test_ask_returns_the_reply_alone(zmx_session, argv, prompt, form):
    session = zmx_session(installed(argv), size=(24, 40), extra_env={"NODE_REPL_HISTORY": ""})
    for sum_, total in (("1+1", "2"), ("+".join(["100"] * 50), "5000"), ("6*7", "42")):
        assert session.ask(form.format(sum_), until=prompt, timeout=20) == total


@pytest.mark.one_dialect
def test_ask_keeps_a_reply_that_repeats_the_question(zmx_session):
    session = zmx_session(python("while True: print(input('> ') + '\\nover')"))
    assert session.ask("again", until="over") == "again"


@pytest.mark.one_dialect
def test_ask_skips_what_a_busy_program_prints_before_it_reads(zmx_session):
    session = zmx_session(BASH, extra_env={"PS1": "$ "})
    session.sendline("echo be''gun; sleep 2.4; echo old DONE")
    session.expect("begun")
    assert session.ask("echo new DONE", until="DONE") == "new "


@pytest.mark.one_dialect
def test_submit_submits_exactly_once(start):
    session = start([*COMPOSER, "0"])
    for text, method in (("one\ntwo", "paste"), ("three", "type")):
        session.submit(text, method=method, pause=0)
        assert "submitted" not in session.expect(f"submitted {text.encode()}\n").before


@pytest.mark.one_dialect
def test_submit_repeats_only_the_key(start):
    session = start([*COMPOSER, "4"])

    def confirm():
        return "submitted" in session.wait_idle(0.2).text

    with pytest.raises(DeliveryUnknown, match="2 presses"):
        session.submit("lost", confirm=confirm, attempts=2, pause=0)
    session.submit("text", confirm=confirm, pause=0)
    assert re.findall("submitted .*", session.history()) == ["submitted b'text'"]


@pytest.mark.one_dialect
def test_submit_is_one_unit_against_other_senders(recorded, meanwhile):
    session, so_far = recorded()
    for each in [meanwhile(session.submit, letter, pause=0.02, key="C-j") for letter in "abcd"]:
        each.result()
    assert sorted(so_far().split()) == [b"a", b"b", b"c", b"d"]


DIES_BEFORE_ENTER = "Session.connect(sys.argv[1]).submit('first\\nhalf', pause=25)"


@pytest.mark.one_dialect
def test_a_dead_process_draft_is_erased(start, script):
    session = start([*COMPOSER, "0"])
    other = script(DIES_BEFORE_ENTER, session.name)
    session.wait_for("draft: 10 bytes")
    other.kill()
    session.submit("second", pause=0)
    assert session.expect(re.compile("submitted (.*)\n")).groups == ("b'second'",)


@pytest.mark.one_dialect
def test_a_draft_that_cannot_be_erased_stops_the_next_submit(recorded, script, tmp_path):
    session, so_far = recorded()
    other = script(DIES_BEFORE_ENTER, session.name)
    eventually((tmp_path / "input").read_bytes)
    other.kill()
    with pytest.raises(InputRefused, match="never submitted"):
        session.submit("second")
    assert b"second" not in so_far()
    session.press("C-u")
    session.submit("third", pause=0)
    assert so_far() == b"\x15third\r"


def test_a_cursor_query_is_answered_during_a_submit(start, meanwhile):
    session = start(raw(r"read(4); os.write(1, b'\x1b[6n'); say(read_until(b'R')); read(1)"))
    submitted = meanwhile(session.submit, "text", pause=100, timeout=None)
    session.expect(r"b'\x1b[2;1R'")
    assert not submitted.done()


def test_vim_saves_chinese_text(zmx_session, tmp_path):
    path = tmp_path / "note"
    vim = zmx_session(installed(["vim", "-u", "NONE", "-N", "-n", "-i", "NONE", path]))
    vim.wait_for("~")
    vim.send("i你好\r世界")
    vim.press("Up")
    vim.send("，")
    vim.wait_for("你好，\n世界")
    vim.press("Escape")
    vim.wait_for("INSERT", gone=True)
    vim.sendline(":wq")
    assert (vim.wait(10).code, path.read_text()) == (0, "你好，\n世界\n")


def test_less_pages_and_searches(zmx_session, tmp_path):
    (tmp_path / "lines").write_text("".join(f"line {n}.\n" for n in range(1, 500)))
    less = zmx_session(
        installed(["less", "lines"]), cwd=tmp_path, size=(10, 40), extra_env={"LESS": ""}
    )
    less.wait_for("line 9.")
    less.press("PageDown", "Down")
    less.wait_for("line 19.\n:")
    assert less.screen().lines[0] == "line 11."
    less.sendline("/line 400")
    less.wait_for("line 408.")
    less.press("q")
    assert less.wait(10).code == 0


def test_a_python_conversation(zmx_session):
    repl = zmx_session([sys.executable, "-q"])
    assert repl.ask("def twice(x): return x * 2\n", until=">>> ") == ""
    assert repl.ask("twice('好')", until=">>> ") == "'好好'"
    assert repl.ask("1 / 0", until=">>> ").endswith("ZeroDivisionError: division by zero")
    assert repl.ask("print('a\\n\\nb')", until=">>> ") == "a\n\nb"


def test_prompt_toolkit_takes_a_multi_line_prompt(zmx_session):
    session = zmx_session(
        [sys.executable, "-c", "import prompt_toolkit as p; print(repr(p.prompt('> ')))"]
    )
    session.expect(">")
    session.submit("first\n第二")
    assert "WARNING" not in session.expect("'first\\n第二'").before


@pytest.mark.one_dialect
def test_ask_keeps_the_reply_whatever_the_length_of_the_question(zmx_session):
    repl = zmx_session([sys.executable, "-q"], size=(24, 40))
    for length in range(25, 85):
        assert repl.ask(f"{length} #".ljust(length, "y"), until=">>> ") == str(length)


@pytest.mark.one_dialect
def test_ask_gives_the_replies_to_several_lines(shell, connect):
    shell.run("PS1='Z> '", 10)
    assert shell.ask("echo a\necho b", until="Z> ") == "a\nb"
    assert connect(shell.name).ask("echo c", until="> ") == "c"


@pytest.mark.parametrize("argv", [BASH, ["dash"]], ids=["bash", "dash"])
@pytest.mark.one_dialect
def test_ask_waits_out_a_question_that_timed_out(zmx_session, argv):
    session = zmx_session(installed(argv), extra_env={"PS1": "$ "})
    session.wait_for("$ ")
    with pytest.raises(WaitTimeout):
        session.ask(f"sleep {AMPLE + 2.1}; echo old", until="$ ", timeout=AMPLE)
    assert session.ask("echo new", until="$ ") == "new"


def prompting(zmx_session, argv, prompt, **options):
    if shells.kind(argv) == "fish":
        argv = [*argv, "-C", "function fish_prompt; printf %s $PS1; end"]
    return zmx_session(argv, extra_env={"PS1": prompt}, **options)


@shells.each()
@pytest.mark.one_dialect
def test_ask_keeps_the_reply_to_a_text_that_fills_a_row(zmx_session, argv):
    session = prompting(zmx_session, argv, "Z> ", size=(24, 30))
    for length in (*range(19, 26), *range(49, 56)):
        assert session.ask("echo " + "w" * length, until="Z> ") == "w" * length


@shells.each()
@pytest.mark.one_dialect
def test_ask_tells_a_reply_from_the_prompt_on_its_row(zmx_session, connect, argv):
    session = prompting(zmx_session, argv, "host> ", size=(24, 20))
    for length in (3, 3, *range(12, 22)):  # the prompt also wraps, at each of its characters
        for handle in (session, connect(session.name)):
            assert handle.ask("printf " + "w" * length, until="> ") == "w" * length
    assert session.ask("printf a\nprintf b", until="> ") == "ab"
    assert session.ask("echo 'a\nb'", until="host> ") == "a\nb"


@shells.each(*shells.POSIX)
@pytest.mark.one_dialect
def test_ask_keeps_a_reply_that_moves_the_cursor_up(zmx_session, argv):
    shells.skip_without_bracketed_paste(argv)
    session = prompting(zmx_session, argv, "Z> ")
    assert session.ask(r"printf 'abc\033[A\n'", until="Z> ") == "abc"


@pytest.mark.one_dialect
def test_ask_does_not_take_a_progress_report_for_the_mark_of_zsh(zmx_session):
    session = prompting(zmx_session, BASH, "Z> ")
    assert session.ask(r"printf '5%%%9s\rdone'", until="Z> ") == "5%         \rdone"


@shells.each(*shells.EDITING)
@pytest.mark.one_dialect
def test_ask_leaves_out_a_prompt_of_two_rows(zmx_session, argv):
    shells.skip_without_bracketed_paste(argv)
    session = prompting(zmx_session, argv, "top\nZ> ")
    assert [session.ask(text, until="> ") for text in ("echo a", "printf b")] == ["a", "b"]


@shells.each()
@pytest.mark.one_dialect
def test_ask_leaves_out_a_prompt_that_fills_its_row(zmx_session, argv):
    shells.skip_without_bracketed_paste(argv)
    session = prompting(zmx_session, argv, "long-prompt> ", size=(24, 13))
    for text, reply in (("echo a", "a"), ("", ""), ("printf a\nprintf b\n", "ab")):
        assert session.ask(text, until="> ") == reply


@shells.each("busybox")
@pytest.mark.one_dialect
def test_ask_does_not_enter_a_line_that_the_editor_cut(zmx_session, argv):
    session = zmx_session(argv, extra_env={"PS1": "Z> "})
    with pytest.raises(DeliveryUnknown, match="too long"):
        session.ask("echo " + "w" * 9000, until="Z> ")  # no build of busybox takes over 8192
    assert session.ask("echo next", until="Z> ") == "next"


@pytest.mark.one_dialect
def test_ask_keeps_unended_replies_to_several_lines_in_gdb(zmx_session):
    gdb = zmx_session(installed(["gdb", "-q", "-nx"]))
    assert gdb.ask("echo a\necho b", until="(gdb) ") == "ab"


@pytest.fixture(params=["Python 3.13", "IPython"])
def python_editor(request, zmx_session, tmp_path):
    """A REPL that edits several lines, 40 columns wide, and its prompt."""
    if request.param == "IPython":
        pytest.importorskip("IPython")
        argv = [sys.executable, "-m", "IPython", "--no-banner", f"--ipython-dir={tmp_path}"]
        return zmx_session(argv, size=(24, 40)), re.compile(r"In \[\d+\]: ")
    program = os.environ.get(
        "ZMXSESSION_TEST_PYTHON", sys.executable * (sys.version_info >= (3, 13))
    )
    if not program:
        pytest.skip("it takes Python 3.13 or newer")
    history = {"PYTHON_HISTORY": str(tmp_path / "history")}
    return zmx_session([program, "-q"], size=(24, 40), extra_env=history), ">>> "


@pytest.mark.one_dialect
def test_ask_gives_the_reply_alone_in_pythons_editors(python_editor):
    repl, prompt = python_editor
    for length in range(21, 30):
        assert repl.ask(f"print('{'w' * length}')", prompt) == "w" * length
    for _ in range(2):
        assert repl.ask("print('abc', end='')", prompt) == "abc"
    for end in ("", "\n"):
        assert repl.ask("for i in range(2):\n    print(i)" + end, prompt) == "0\n1"
    assert repl.ask("if True:\n    pass", "...").strip() == ""  # the caller wants to go on


@pytest.mark.parametrize("python_editor", ["IPython"], indirect=True)
@pytest.mark.one_dialect
def test_ask_ends_a_cell_magic(python_editor):
    repl, prompt = python_editor
    assert repl.ask("%%sh\necho a", prompt) == "a"


def test_ask_learns_a_prompt_that_has_grown(zmx_session):
    source = """
        prompt = "> "
        while line := input(prompt):
            prompt = "db> " if line == "use" else prompt
            print({"a": "{\\n1\\n}", "b": "{\\n2\\n}"}.get(line, line + "!\\n"), end="")
    """
    repl = zmx_session([sys.executable, "-ISc", textwrap.dedent(source)])
    assert [repl.ask(text, "> ") for text in "ab"] == ["{\n1\n}", "{\n2\n}"]
    repl.ask("use", "> ")
    assert [repl.ask(text, "> ") for text in ("x", "x", "y\nz")] == ["x!", "x!", "y!\nz!"]
