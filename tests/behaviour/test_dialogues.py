import re
import shutil
import sys
import time

import pytest

from harness import eventually
from harness.programs import BASH, COMPOSER, python, raw
from zmxsession import (
    DeliveryUnknown,
    InputRefused,
    Output,
    OutputLost,
    Result,
    SessionExited,
    WaitTimeout,
)
from zmxsession._dialogue import shell as shell_module


def installed(argv):
    return argv if shutil.which(argv[0]) else pytest.skip(f"{argv[0]} is not installed")


@pytest.fixture(params=[BASH, ["zsh", "-f"], ["dash"]], ids=lambda argv: argv[0])
def shell(request, zmx_session):
    return zmx_session(installed(request.param), size=(24, 40))


def test_run_gives_exactly_the_output_and_the_code(shell):
    cases = {
        "true": ("", 0),
        "false": ("", 1),
        "": ("", 0),
        "printf 'no end'; (exit 200)": ("no end", 200),
        "echo out; echo err >&2": ("out\nerr\n", 0),
        "printf 'a\\r\\nb\\rc\\n\\n'": ("a\r\nb\rc\n\n", 0),
        "printf '%s\\n' '你好\t!! \\n' # a comment": ("你好\t!! \\n\n", 0),
        "echo 'it'\\''s' \"$((1 + 1))!\"": ("it's 2!\n", 0),
        "printf '\\033[31mred\\033[m'": ("red", 0),
        "echo " + "w" * 200: ("w" * 200 + "\n", 0),
        "cat <<'END'\n" + "a $line `of` text\n" * 200 + "END": ("a $line `of` text\n" * 200, 0),
        "cd /; kept=yes; f() { echo function; }; PS1='odd> '": ("", 0),
        "pwd; echo $kept; f": ("/\nyes\nfunction\n", 0),
        "seq 1 200000": ("".join(f"{n}\n" for n in range(1, 200001)), 0),
    }
    for command, expected in cases.items():
        assert shell.run(command, 30) == Result(*expected)
    assert shell.run("printf '\\033[1mx'", 10, escapes=True).output == "\x1b[1mx"
    assert shell.run("sleep 100 &", 10).exit_code == 0


def test_run_survives_bad_commands_and_half_typed_text(shell, tmp_path):
    for command in ("echo 'unclosed", "if true; then", "echo ${unset?}", "-x", ")"):
        assert shell.run(command, 10).exit_code != 0
        assert shell.run("echo next", 10) == Result("next\n", 0)
    shell.send(f"touch {tmp_path}/")
    assert (shell.run("true", 10), list(tmp_path.iterdir())) == (Result("", 0), [])


def test_a_traced_shell_shows_only_the_commands_own_trace(shell):
    assert shell.run("PS4='trace '; set -x", 10) == Result("", 0)
    for options in ("-x", "-xv"):
        shell.run(f"set {options}", 10)
        assert re.fullmatch(r"t+race echo one\none\n", shell.run("echo one", 10).output)
        assert shell.run("(exit 3)", 10).exit_code == 3


def test_run_keeps_bashs_warnings_and_bears_with_its_debug_trap(zmx_session):
    session = zmx_session(BASH)
    assert "here-document" in session.run("cat <<END\nhello\n END", 10).output
    session.run("set -e; shopt -s extdebug; trap 'echo debug >&2' DEBUG", 10)
    assert "next\n" in session.run("echo next", 10).output


def test_an_earlier_marker_is_plain_output(shell, tmp_path):
    shell.run("false", 10)
    printed = b""
    for event in shell.events(Output):
        printed += event.data
        if marker := re.search(rb"\x1b\]7770;\w+E1\x07", printed):
            break
    (tmp_path / "marker").write_bytes(marker[0] + b"after")
    assert shell.run(f"cat {tmp_path}/marker", 10, escapes=True) == Result(
        marker[0].decode() + "after", 0
    )


def test_a_timeout_leaves_the_command_running_and_types_nothing_into_it(shell, connect):
    shell.run("true", 10)
    with pytest.raises(WaitTimeout, match="left running"):
        shell.run("sh -c 'read x; echo \"[$x]\"'", 0.5)
    for handle in (shell, connect(shell.name)):
        with pytest.raises(WaitTimeout, match="still busy"):
            handle.run("echo early", 0.1)
    shell.sendline("answer")
    shell.wait_for("[answer]")
    assert shell.run("echo next", 10) == Result("next\n", 0)


@pytest.mark.parametrize("how", ["interrupt", "key"])
def test_run_returns_when_its_command_is_interrupted(shell, meanwhile, connect, how):
    run = meanwhile(shell.run, "sh -c 'echo be$0; exec sleep 100' gun; echo never", 20)
    shell.wait_for("begun")
    connect(shell.name).interrupt() if how == "interrupt" else shell.press("C-c")
    assert (run.result().exit_code, run.result().output.strip("^C\n")) == (130, "begun")
    assert shell.run("echo next", 10) == Result("next\n", 0)


def test_run_works_after_a_timeout_and_an_interrupt(shell):
    shell.run("true", 10)
    with pytest.raises(WaitTimeout):
        shell.run("sleep 100", 0.5)
    shell.interrupt()
    assert shell.run("echo next", 10) == Result("next\n", 0)


def test_a_command_that_ends_the_shell_gives_its_code(shell):
    assert shell.run("exit 3", 10).exit_code == 3
    with pytest.raises(SessionExited):
        shell.run("true")


def test_run_follows_nested_and_replaced_shells(zmx_session):
    session = zmx_session(BASH)
    assert session.run("exec bash --norc", 10).exit_code == 0
    session.sendline("sh")
    assert session.run("echo $0", 10).output == "sh\n"
    assert session.run("exit 4", 10).exit_code == 4
    assert session.run("echo $0", 10).output == "bash\n"


def test_runs_from_several_handles_keep_their_own_output(zmx_session, connect, meanwhile):
    name = zmx_session(BASH).name
    runs = [meanwhile(connect(name).run, f"sleep 0.02; echo {n}", 30) for n in range(6)]
    assert [run.result().output for run in runs] == [f"{n}\n" for n in range(6)]


def test_run_has_limits(zmx_session, monkeypatch):
    session = zmx_session(BASH)
    with pytest.raises(InputRefused, match="limited"):
        session.run("x" * (2 << 20))
    monkeypatch.setattr(shell_module, "OUTPUT_LIMIT", 100_000)
    with pytest.raises(OutputLost, match="over 100000 bytes"):
        session.run("seq 200000", 10)
    assert session.run("echo next", 10).output == "next\n"


def test_ask_matches_neither_the_echo_nor_old_output(shell):
    for _ in range(2):
        began = time.monotonic()
        assert shell.ask("sleep 0.5; echo so DONE", until="DONE") == "so "
        assert time.monotonic() - began >= 0.5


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
def test_ask_returns_the_reply_alone(zmx_session, argv, prompt, form):
    session = zmx_session(installed(argv), size=(24, 40), extra_env={"NODE_REPL_HISTORY": ""})
    for sum_, total in (("1+1", "2"), ("+".join(["100"] * 50), "5000"), ("6*7", "42")):
        assert session.ask(form.format(sum_), until=prompt, timeout=20) == total


def test_ask_keeps_a_reply_that_repeats_the_question(zmx_session):
    session = zmx_session(python("while True: print(input('> ') + '\\nover')"))
    assert session.ask("again", until="over") == "again"


def test_ask_skips_what_a_busy_program_prints_before_it_reads(zmx_session):
    session = zmx_session(BASH, extra_env={"PS1": "$ "})
    session.sendline("echo be''gun; sleep 2.4; echo old DONE")
    session.expect("begun")
    assert session.ask("echo new DONE", until="DONE") == "new "


def test_submit_submits_exactly_once(start):
    session = start([*COMPOSER, "0"])
    for text, method in (("one\ntwo", "paste"), ("three", "type")):
        session.submit(text, method=method, pause=0)
        assert "submitted" not in session.expect(f"submitted {text.encode()}\n").before


def test_submit_repeats_only_the_key(start):
    session = start([*COMPOSER, "4"])

    def confirm():
        return "submitted" in session.wait_idle(0.2).text

    with pytest.raises(DeliveryUnknown, match="2 presses"):
        session.submit("lost", confirm=confirm, attempts=2, pause=0)
    session.submit("text", confirm=confirm, pause=0)
    assert re.findall("submitted .*", session.history()) == ["submitted b'text'"]


def test_submit_is_one_unit_against_other_senders(recorded, meanwhile):
    session, so_far = recorded()
    for each in [meanwhile(session.submit, letter, pause=0.02, key="C-j") for letter in "abcd"]:
        each.result()
    assert sorted(so_far().split()) == [b"a", b"b", b"c", b"d"]


DIES_BEFORE_ENTER = "Session.connect(sys.argv[1]).submit('first\\nhalf', pause=25)"


def test_a_dead_process_draft_is_erased(start, script):
    session = start([*COMPOSER, "0"])
    other = script(DIES_BEFORE_ENTER, session.name)
    session.wait_for("draft: 10 bytes")
    other.kill()
    session.submit("second", pause=0)
    assert session.expect(re.compile("submitted (.*)\n")).groups == ("b'second'",)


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


def test_a_cursor_query_is_answered_during_a_submit(start):
    session = start(raw(r"read(4); os.write(1, b'\x1b[6n'); say(read_until(b'\r'))"))
    session.submit("text", pause=1)
    session.expect(r"b'\x1b[2;1R\r'")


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
    less.wait_for("line 19.")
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


def test_ask_keeps_the_reply_whatever_the_length_of_the_question(zmx_session):
    repl = zmx_session([sys.executable, "-q"], size=(24, 40))
    for length in range(25, 85):
        assert repl.ask(f"{length} #".ljust(length, "y"), until=">>> ") == str(length)


def test_ask_gives_the_replies_to_several_lines(shell, connect):
    shell.run("PS1='Z> '", 10)
    assert shell.ask("echo a\necho b", until="Z> ") == "a\nb"
    assert connect(shell.name).ask("echo c", until="> ") == "c"


@pytest.mark.parametrize("argv", [BASH, ["dash"]], ids=["bash", "dash"])
def test_ask_waits_out_a_question_that_timed_out(zmx_session, argv):
    session = zmx_session(installed(argv), extra_env={"PS1": "$ "})
    with pytest.raises(WaitTimeout):
        session.ask("sleep 2.6; echo old", until="$ ", timeout=0.5)
    assert session.ask("echo new", until="$ ") == "new"


@pytest.mark.parametrize(
    "reads",
    ["read -e -p 'Price in $ ' x", "read -n 6 x", "read -p 'Issue # ' x", "printf '^C\\n'; read x"],
)
def test_run_types_nothing_into_a_builtin_that_reads(zmx_session, connect, reads):
    session = zmx_session(BASH)
    session.run("true", 10)
    with pytest.raises(WaitTimeout):
        session.run(reads, 0.5)
    with pytest.raises(WaitTimeout, match="still busy"):
        connect(session.name).run("true", 0.2)
    session.sendline("answer")
    assert session.run("echo $x", 10).output == "answer\n"


@pytest.mark.parametrize("where", ["typed ahead", "behind another terminal"])
def test_run_types_nothing_into_a_command_that_it_cannot_see(zmx_session, connect, tmp_path, where):
    relay = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]
    session = zmx_session(BASH if where == "typed ahead" else relay + BASH, cwd=tmp_path)
    session.wait_for("bash")  # the relay discards what is typed before it starts
    session.sendline("sleep 1")
    with pytest.raises(WaitTimeout):
        session.run("cat >file", 0.5)
    eventually((tmp_path / "file").exists)
    other = connect(session.name)
    with pytest.raises(WaitTimeout, match="still busy"):
        other.run("true", 0.3)
    other.press("C-d")
    assert other.run("cat file", 10) == Result("", 0)


def test_another_handles_run_is_not_taken_for_an_answer(shell, connect):
    shell.run("PS1='any: '", 10)
    with pytest.raises(WaitTimeout):
        shell.run("printf 'Continue? '; read x", 0.3)
    other = connect(shell.name)
    with pytest.raises(WaitTimeout, match="still busy"):
        other.run("echo early", 0.3)
    other.sendline("yes")
    assert other.run("echo $x", 10).output == "yes\n"


def test_run_returns_when_the_shell_drops_the_line_by_itself(shell):
    shell.run("PS1='any: '; RPS1=right; IFS=m1", 10)
    assert shell.run('echo "${unset:?}"', 10).exit_code != 0
    assert shell.run("sh -c 'kill -INT $$'", 10).exit_code == 130
    assert shell.run("exec sh", 10).exit_code == 0


def test_run_works_in_vi_command_mode(zmx_session):
    session = zmx_session([*BASH, "-o", "vi"])
    session.run("true", 10)
    session.wait_idle(0.1)
    session.send("half typed\x1bb")
    assert session.run("echo ok", 10) == Result("ok\n", 0)
