"""Calls that type a line wait for a program that is ready, and for a line that is empty."""

import os
import re
import shutil
import sys

import pytest

from harness import eventually, shells, sshd
from harness.calls import AMPLE, refused
from harness.programs import BASH, COMPOSER, RELAY, python, raw
from zmxsession import DeliveryUnknown, InputRefused, WaitTimeout
from zmxsession._dialogue import drafts, front, view
from zmxsession._input.turn import Turn

pytestmark = pytest.mark.one_dialect

REPL = [sys.executable, "-ISq"]
SHOUTS = python("while True: print(input('> ').upper())")
ECHOES = python("while True: print(input('> '))")
EDITS = python("import readline\nwhile True: print(input('> '))")
PROMPT = {"PS1": "$ "}


def installed(argv):
    return argv if shutil.which(argv[0]) else pytest.skip(f"{argv[0]} is not installed")


@pytest.fixture(params=["linux", "portable", "relayed"])
def behind(request):
    """What to put before a command line, for each kind of evidence that there can be."""
    if request.param == "portable":
        request.getfixturevalue("portable")
    return RELAY if request.param == "relayed" else []


@pytest.fixture
def impatient(monkeypatch):
    """Shortens the wait for a program that gives no sign, in tests of what comes after it."""
    monkeypatch.setattr(view, "_STARTING", 0.2)
    monkeypatch.setattr(view, "_WORKING", 0.2)


@pytest.fixture
def text_seen(monkeypatch, tmp_path):
    """A file that appears once a submit has seen its text on the line."""
    path, strays = tmp_path / "seen", drafts.strays

    def noting(*arguments):
        if (keys := strays(*arguments)) is not None:
            path.touch()
        return keys

    monkeypatch.setattr(drafts, "strays", noting)
    return path


def test_ordinary_use_needs_no_special_evidence(zmx_session, connect, behind):
    repl = zmx_session(behind + REPL)
    assert repl.ask("6 * 7", until=">>> ") == "42"
    assert connect(repl.name).ask("1 + 1", until=">>> ") == "2"
    lines = zmx_session(behind + SHOUTS)
    assert lines.ask("one", until="> ") == "ONE"
    lines.submit("two", pause=0)
    lines.expect("TWO")


def test_a_program_with_no_prompt_is_typed_to_in_the_end(zmx_session, behind, impatient):
    session = zmx_session(behind + ["sh", "-c", "echo ready; exec cat"])
    session.expect("ready")
    assert [session.ask(word, until="\n") for word in ("one", "two")] == ["one", "two"]


def test_a_paste_waits_for_a_slow_prompt(zmx_session, behind, tmp_path):
    session = zmx_session(behind + BASH, cwd=tmp_path, extra_env=PROMPT)
    session.ask("PROMPT_COMMAND='sleep 0.03'", until="$ ")
    session.run("true", 10)
    session.paste("touch A\ntouch B")
    session.wait_for("touch B")
    session.wait_idle(0.1)
    assert list(tmp_path.iterdir()) == []


def test_a_shell_that_takes_no_pastes_runs_no_line_of_one(zmx_session, tmp_path):
    (tmp_path / "inputrc").write_text("set enable-bracketed-paste off")
    bash = zmx_session(BASH, extra_env={"INPUTRC": str(tmp_path / "inputrc"), **PROMPT})
    bash.paste("echo one$((1))\nprintf %q 'a\tb'")
    assert "one1" not in bash.wait_idle(0.1).text
    bash.press("Enter")
    bash.expect("one1\n$'a\\tb'")
    with pytest.raises(InputRefused, match="would run each line"):
        zmx_session(installed(["dash"])).paste("touch A\ntouch B")


@pytest.mark.parametrize(
    ("argv", "prompt"),
    [(BASH, "bash-"), (REPL, ">>> "), (SHOUTS, "> "), (["cat"], "ready\n")],
    ids=["bash", "repl", "input", "cat"],
)
def test_nothing_is_added_to_a_persons_draft(zmx_session, connect, person, argv, prompt, impatient):
    session = zmx_session(["sh", "-c", 'echo ready; exec "$@"', "-", *argv])
    session.expect(prompt)
    somebody = person(session.name)
    somebody.types("please rename the")
    before = session.wait_for("please rename the")
    somebody.leaves()
    for handle in (session, connect(session.name)):
        for call in (handle.paste, handle.submit):
            with pytest.raises(InputRefused, match="nothing was typed"):
                call("build finished", timeout=0.25)
    refused("draft", session.ask, "build finished", until="never")
    assert session.screen().text == before.before + before.text


def test_a_call_goes_ahead_once_the_person_has_entered_their_line(
    zmx_session, person, meanwhile, behind
):
    session = zmx_session(behind + REPL)
    assert session.ask("1", until=">>> ") == "1"
    somebody = person(session.name, sees=">>>")
    somebody.types("x = ")
    session.wait_for(">>> x =")
    asked = meanwhile(session.ask, "x + 1", until=">>> ")
    with pytest.raises(TimeoutError):
        asked.result(0.2)
    somebody.types("41\r")
    assert asked.result() == "42"


@pytest.mark.parametrize("text", ["'ours'", f"'ours{' and more' * 20}'"], ids=["short", "wrapped"])
@pytest.mark.parametrize("argv", [EDITS, ECHOES], ids=["editor", "canonical"])
def test_a_submit_gives_way_to_a_person_who_types_during_its_pause(
    zmx_session, person, meanwhile, argv, text
):
    session = zmx_session(argv)
    session.wait_for(">")
    # After a resize, libedit leaves what it erases on the screen.
    somebody = person(session.name, size=session.size, sees=">")
    submitted = meanwhile(session.submit, text, pause=1.5)
    session.wait_for(text)
    somebody.types("'the")
    session.wait_for(re.compile(r"(?m)^(> )?'the\Z"))
    somebody.types("irs'\r")
    submitted.result()
    session.expect("\n'theirs'\n> ")
    session.expect(f"\n{text}\n> ")


def test_enter_is_not_pressed_on_what_a_person_put_in_place_of_the_text(
    zmx_session, person, meanwhile, text_seen
):
    session = zmx_session(EDITS)
    session.wait_for(">")
    somebody = person(session.name, sees=">")
    submitted = meanwhile(session.submit, "'ours'", pause=AMPLE)
    session.wait_for("'ours'")
    eventually(text_seen.exists)
    somebody.types("\x15'mine'")
    assert isinstance(submitted.exception(), DeliveryUnknown)
    assert session.screen().text == "> 'mine'"


def test_a_paste_goes_on_from_the_librarys_own_text(zmx_session, connect, person):
    session = zmx_session(SHOUTS)
    session.wait_for(">")
    person(session.name, sees=">")
    session.send("one ")
    session.wait_for("one")
    session.paste("two ")
    connect(session.name).paste("three")
    refused("draft", session.submit, "four")
    session.submit("", pause=0)
    session.expect("ONE TWO THREE\n")


SLOW_START = """
    os.write(1, sys.argv[1].encode()); time.sleep(float(sys.argv[2]))
    tty.setraw(0, termios.TCSAFLUSH); os.write(1, b"> "); say(read_until(b"\\r"))
"""


@pytest.mark.parametrize("banner", ["", "Starting\n"])
def test_a_prompt_is_not_lost_to_a_program_that_is_starting(zmx_session, behind, banner):
    session = zmx_session(behind + python(SLOW_START, banner, 0.4))
    session.submit("hello", pause=0)
    session.expect(r"b'hello\r'", 10)


def test_a_progress_report_behind_a_relay_is_no_prompt(zmx_session):
    session = zmx_session(RELAY + python(SLOW_START, "Loading: ", 0.4))
    session.submit("hello", pause=0)
    session.expect(r"b'hello\r'", 10)


def test_a_loss_behind_a_relay_is_reported_if_the_screen_shows_it(
    zmx_session, impatient, text_seen
):
    source = """
        tty.setcbreak(0); os.write(1, b"Loading: "); os.write(1, read(5))
        while not os.path.exists(sys.argv[1]): time.sleep(0.005)
        os.write(1, b"\\n> "); read(9)
    """
    session = zmx_session(RELAY + python(source, text_seen))
    session.wait_for("Loading: ")
    with pytest.raises(DeliveryUnknown, match="before its Enter"):
        session.submit("hello", pause=AMPLE)


def test_a_loss_that_could_not_be_foreseen_is_reported(zmx_session, portable, impatient):
    session = zmx_session(python(SLOW_START, "", 2))
    with pytest.raises(DeliveryUnknown, match="discard"):
        session.submit("hello", pause=0)


def test_a_program_that_has_drawn_nothing_is_idle_only_if_it_waits_for_input(zmx_session, behind):
    assert zmx_session(behind + python(SLOW_START, "", 0.4)).wait_idle(0.05).text == ">"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows what a program waits for")
def test_linux_shows_whether_a_silent_program_waits_for_input(zmx_session):
    epoll = "import selectors as s; e = s.EpollSelector(); e.register({}, s.EVENT_READ); e.select()"
    for argv in (["cat"], python(epoll.format(0))):
        assert zmx_session(argv).wait_idle(0.05, timeout=10).text == ""
    for argv in (["sleep", "100"], python(epoll.format("os.pipe()[0]"))):
        session = zmx_session(argv)
        with pytest.raises(WaitTimeout, match="drawn nothing"):
            session.wait_idle(0.05, timeout=0.4)
        with pytest.raises(InputRefused, match="is in front, and is not waiting"):
            session.submit("text", timeout=0.25)


def test_an_editor_that_somebody_opened_gets_no_prompt(zmx_session, behind):
    installed(["vim"])
    session = zmx_session(behind + BASH, extra_env=PROMPT)
    session.submit("vim -u NONE -n -i NONE", pause=0)
    session.wait_for("~\n~")
    with pytest.raises(InputRefused, match="full-screen program"):
        session.submit("build finished", timeout=1)
    session.send("i")
    session.paste("pasted")
    session.wait_for("pasted")


def test_a_pager_that_somebody_opened_gets_no_prompt(zmx_session, behind):
    installed(["less"])
    session = zmx_session(behind + BASH, extra_env={**PROMPT, "LESS": "X", "LESSHISTFILE": "-"})
    session.submit("seq 100 | less", pause=0)
    session.wait_for("23\n:")
    for call in (session.submit, session.paste):
        with pytest.raises(InputRefused, match="nothing was typed"):
            call("build finished", timeout=0.5)


@shells.each()
def test_a_screen_that_a_killed_editor_left_behind_stops_no_call(zmx_session, connect, argv):
    session = zmx_session(argv)
    session.run(r"printf '\033[?1049h\033[?25l'", 10)
    assert connect(session.name).run("echo one", 10).output == "one\n"
    connect(session.name).submit("echo t''wo", pause=0, timeout=10)
    session.wait_for("two")


def test_a_menu_gets_no_prompt(start):
    session = start(
        raw(r"say('\x1b[?2004h\x1b[?25lTrust this folder?\r\n❯ 1. Yes\r\n  2. No'); read(1)")
    )
    session.wait_for("2. No")
    refused("draft or a choice", session.submit, "hello")


def abandon(session, script, text="abandoned"):
    other = script("Session.connect(sys.argv[1]).submit(sys.argv[2], pause=25)", session.name, text)
    session.wait_for(text.split()[-1])
    other.kill()
    other.wait()


@pytest.mark.parametrize("argv", [BASH, ["dash"]], ids=["bash", "dash"])
def test_a_dead_submitters_text_stops_no_later_call(zmx_session, script, argv):
    session = zmx_session(installed(argv), extra_env=PROMPT)
    abandon(session, script, "echo abandoned")
    assert session.run("echo one", 10).output == "one\n"
    session.submit("echo t''wo", pause=0)
    session.expect("\ntwo\n")
    assert "\nabandoned" not in session.history()


def test_only_the_dead_submitters_own_text_is_erased(zmx_session, script, person):
    session = zmx_session(REPL)
    session.wait_for(">>>")
    somebody = person(session.name, sees=">>>")
    abandon(session, script)
    assert session.ask("1", until=">>> ") == "1"
    abandon(session, script, "again")
    somebody.types("\x15'mine'")
    session.wait_for(">>> 'mine'")
    refused("draft", session.ask, "2", until=">>> ")
    somebody.types("\r")
    session.wait_for("\n'mine'\n>>>")
    assert session.ask("2", until=">>> ") == "2"


NEW_REPL = os.environ.get("ZMXSESSION_TEST_PYTHON", sys.executable * (sys.version_info >= (3, 13)))
new_repl = pytest.mark.skipif(not NEW_REPL, reason="it takes Python 3.13 or newer")


@new_repl
def test_pythons_own_editor_is_no_relay_to_a_shell(zmx_session):
    with pytest.raises(InputRefused, match="no shell"):
        zmx_session([NEW_REPL, "-ISq"]).run("echo ok", 20)


def test_a_tab_arrives_or_is_refused(start, zmx_session):
    composer = start([*COMPOSER, "0"])
    with pytest.raises(InputRefused, match="paste it"):
        composer.submit("all:\n\tgcc a.c", method="type")
    composer.submit("all:\n\tgcc a.c", pause=0)
    composer.expect(r"submitted b'all:\n\tgcc a.c'")
    repl = zmx_session(
        python("import code, readline; readline.parse_and_bind('tab: complete'); code.interact()")
    )
    assert repl.ask("def f():\n\treturn 'pri\tb'\n", until=">>> ") == ""
    assert repl.ask("f()", until=">>> ") == r"'pri\tb'"


@new_repl
def test_pythons_own_editor_completes_no_tab_of_ours(zmx_session):
    repl = zmx_session([NEW_REPL, "-ISq"])
    with pytest.raises(InputRefused, match="tab"):
        repl.ask("'pri\tb'", until=">>> ")
    assert repl.ask("def f():\n\treturn 1\n", until=">>> ") == ""
    assert repl.ask("f()", until=">>> ") == "1"


def test_ask_gives_gdb_one_line_at_a_time(zmx_session, behind):
    gdb = zmx_session(behind + installed(["gdb", "-q", "-nx"]))
    assert gdb.ask("print 1 + 1\nprint 2 + 2", until="(gdb) ") == "$1 = 2\n$2 = 4"


@pytest.mark.parametrize(
    ("argv", "question"),
    [(["node"], "console.log({})"), (["zsh", "-f"], "echo {}")],
    ids=["node", "zsh"],
)
def test_a_line_of_any_length_is_told_from_its_reply(zmx_session, argv, question):
    session = zmx_session(installed(argv), size=(24, 40), extra_env={"PS1": "> "})
    for length in (1, *range(18, 42), *range(58, 82)):
        word = "x" * length
        reply = session.ask(question.format(repr(word)), until="> ")
        assert reply.removesuffix("\nundefined") == word


def test_a_prompt_that_is_drawn_again_on_enter_is_no_reply(zmx_session):
    zsh = zmx_session(installed(["zsh", "-f"]), extra_env={"PS1": "top\n> "})
    zsh.ask("zle-line-finish() zle reset-prompt; zle -N zle-line-finish", until="top\n> ")
    assert [zsh.ask(f"echo {n}", until="top\n> ") for n in "123"] == ["1", "2", "3"]


def test_ask_does_not_take_a_late_reply_for_its_own(zmx_session, behind, tmp_path):
    os.mkfifo(tmp_path / "go")
    session = zmx_session(behind + REPL, cwd=tmp_path)
    session.ask("import time", until=">>> ")
    with pytest.raises(WaitTimeout):
        session.ask("open('go').read(); time.sleep(0.4); print('old')", ">>> ", timeout=AMPLE)
    (tmp_path / "go").write_text("")
    assert session.ask("print('new')", until=">>> ") == "new"
    session.sendline("time.sleep(0.2); print('old')")
    assert session.ask("print('new')", until=">>> ") == "new"


def test_ask_answers_a_password_prompt_that_looks_like_the_last(zmx_session):
    session = zmx_session(
        python(
            "import getpass; input('? '); input('? '); print(len(getpass.getpass('? '))); input('? ')"
        )
    )
    assert [session.ask(text, until="? ") for text in ("a", "b", "secret")] == ["", "", "6"]


def test_a_waiting_call_does_not_keep_others_from_sending(zmx_session, connect, meanwhile):
    session = zmx_session(SHOUTS)
    session.wait_for(">")
    session.send("half")
    session.wait_for("half")
    submitted = meanwhile(connect(session.name).submit, "second", pause=0)
    with pytest.raises(TimeoutError):
        submitted.result(0.2)
    session.sendline(" and half")
    submitted.result()
    eventually(lambda: re.findall("[A-Z ]{4,}", session.history()) == ["HALF AND HALF", "SECOND"])


def test_a_persons_unfinished_command_is_a_draft(zmx_session, person):
    session = zmx_session(BASH, extra_env=PROMPT)
    session.wait_for("$")
    somebody = person(session.name, sees="$")
    assert session.ask("echo 'one", until="> ") == ""
    assert session.ask("two'", until="$ ") == "one\ntwo"
    somebody.types("echo 'theirs\r")
    session.wait_for("theirs\n>")
    refused("draft", session.submit, "ours'")


def test_a_question_of_several_lines_is_no_draft_of_a_watchers(zmx_session, person):
    session = zmx_session(installed(["dash"]), extra_env=PROMPT)
    session.wait_for("$")
    person(session.name, sees="$")
    assert session.ask("if true\nthen echo yes\nfi", until="$ ", timeout=10) == "yes"


BOX = """
    draft, deaf = b"", 1
    os.write(1, b"\\x1b[?2004h")
    while True:
        os.write(1, b"\\r\\x1b[K> " + draft + (b"" if draft else b"\\x1b7\\x1b[2mAsk me\\x1b[m\\x1b8"))
        data = os.read(0, 4096)
        if data != b"\\r": draft += data[6:-6]
        elif (deaf := deaf - 1) < 0: say("\\r\\nsubmitted", draft); draft = b""
"""


def test_enter_is_pressed_again_only_while_the_text_stays_in_the_box(start):
    session = start(raw(BOX))
    for text in ("ignored once", "taken"):
        session.submit(text, pause=0)
    session.wait_for("submitted b'taken'")
    assert re.findall("submitted (.*)", session.wait_idle(0.1).text) == [
        "b'ignored once'",
        "b'taken'",
    ]


def test_an_enter_that_became_a_line_feed_is_pressed_again(start):
    session = start(
        raw(r"""
            os.write(1, b"\x1b[?2004h> "); os.write(1, read_until(b"201~")[6:-6])
            read(1); os.write(1, b"\r\n  "); read(1); say("\r\nsubmitted"); read(1)
        """)
    )
    session.submit("hello", pause=0)
    session.expect("submitted", 10)


def test_enter_does_not_answer_a_dialog_that_opens_during_the_pause(start, text_seen):
    source = r"""
        os.write(1, b"\x1b[?2004h> "); os.write(1, read_until(b"201~")[6:-6])
        while not os.path.exists(sys.argv[1]): time.sleep(0.005)
        say("\x1b[H\x1b[J\x1b[?25lDelete everything?\r\n❯ 1. Yes"); say("chose", read(1))
    """
    session = start(raw(source, text_seen))
    with pytest.raises(DeliveryUnknown, match="before its Enter"):
        session.submit("hello", pause=AMPLE)
    session.send("n")
    session.expect("chose b'n'")


def test_a_draft_that_ends_on_an_empty_row_is_not_entered(zmx_session):
    session = zmx_session(BASH, extra_env=PROMPT)
    session.paste("echo pasted\n")
    session.wait_for("echo pasted")
    refused("draft", session.submit, "echo ours")


def test_ask_leaves_out_what_fish_draws_before_its_prompt(zmx_session):
    fish = zmx_session(installed(["fish", "-N", "-C", "function fish_prompt; printf 'F> '; end"]))
    assert fish.ask("echo a\necho b", until="F> ") == "a\nb"


@pytest.mark.parametrize("argv", [EDITS, ECHOES], ids=["editor", "canonical"])
def test_a_question_gives_way_to_a_key_that_arrives_just_ahead_of_it(
    zmx_session, person, monkeypatch, argv
):
    session = zmx_session(argv)
    session.wait_for(">")
    somebody = person(session.name, sees=">")
    session.ask("10", until="> ")
    type_draft = Turn.type_draft

    def overtaken(turn, data):
        somebody.types("-")
        session.wait_for("> -")
        type_draft(turn, data)

    with monkeypatch.context() as patch, pytest.raises(InputRefused, match="draft"):
        patch.setattr(Turn, "type_draft", overtaken)
        session.ask("20", until="> ", timeout=AMPLE)
    somebody.types("1\r")
    session.wait_for("> -1\n-1\n")


def test_the_shells_marks_tell_an_odd_prompt_from_a_draft(zmx_session, connect, person):
    session = zmx_session(BASH, extra_env={"PS1": "12% left, go on "})
    session.run("true", 10)
    somebody = person(session.name, sees="go on")
    assert connect(session.name).ask("echo one", until="12%") == "one"
    session.wait_idle(0.1)
    somebody.types("echo ")
    session.wait_for(re.compile(r"go on echo\s*\Z"))
    refused("draft", connect(session.name).submit, "two")


COUNTS = python("for n in range(9, 99): print(input(f'Round {n}: enter a word ').upper())")


def test_a_prompt_that_one_handle_has_seen_is_known_to_all(zmx_session, connect, person):
    session = zmx_session(COUNTS)
    assert session.ask("one", until="Round") == "ONE"
    somebody = person(session.name, sees="Round 10")
    assert connect(session.name).ask("two", until="Round", timeout=5) == "TWO"
    session.wait_for("Round 11: enter a word")
    somebody.types("half ")
    session.wait_for("half")
    refused("draft", connect(session.name).submit, "three")


def test_the_prompt_that_ask_is_given_is_no_draft(zmx_session, person):
    session = zmx_session(python("while True: print(2 * int(input('Enter a number ')))"))
    session.wait_for("Enter a number")
    person(session.name, sees="Enter a number").leaves()
    assert session.ask("21", until="Enter a number ", timeout=5) == "42"


@pytest.mark.skipif(not sshd.AVAILABLE, reason="sshd is not installed")
def test_a_repl_behind_a_slow_ssh(zmx_session, connect, tmp_path, monkeypatch):
    monkeypatch.setattr(front, "_ROUND_TRIP", AMPLE)  # load adds to the relay's delay
    with sshd.Sshd(tmp_path / "host", delay=0.15) as server:
        session = zmx_session([*server.ssh, "-tt", server.host, *REPL])
        session.wait_for(">>>")
        assert session.ask("6 * 7", until=">>> ") == "42"
        for handle in (session, connect(session.name)):
            session.sendline("print('old')")  # its echo is still on the way
            assert handle.ask("print('new')", until=">>> ") == "new"
        with pytest.raises(InputRefused, match="ssh is in front"):
            session.run("true", 0.5)
        session.kill()


ENDS_AT_ENTER = raw(r"""
os.write(1, b"\033[?2004h> ")
os.write(1, read_until(b"\033[201~")[6:-6])
read_until(b"\r")
""")


@pytest.mark.usefixtures("portable")
@pytest.mark.parametrize(
    ("argv", "confirm"),
    [(python("input('> ')"), None), (python("input('> ')"), lambda: True), (ENDS_AT_ENTER, None)],
    ids=["line", "confirmed", "box"],
)
def test_a_text_that_ends_the_program_counts_as_submitted(zmx_session, monkeypatch, argv, confirm):
    session, enter = zmx_session(argv), Turn.enter_draft
    monkeypatch.setattr(Turn, "enter_draft", lambda *each: (enter(*each), session.wait(30)))
    session.submit("/exit", pause=0, confirm=confirm)
    assert session.wait(0).code == 0
