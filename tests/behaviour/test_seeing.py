"""Styles, the title and the mouse in real sessions, from Python and from the command."""

import json
import os
import re
import shutil
import subprocess

import pytest

from harness import wire
from harness.person import OWN_COMMAND
from harness.programs import raw
from zmxsession import Cell, Gap, InputRefused, InvalidArgument, SessionExited, WaitTimeout

#: Prints whatever it is sent, until Ctrl-D.
PAINTER = raw("while (data := os.read(0, 4096)) != b'\\4': os.write(1, data)")
MOUSE = "\x1b[?1002;1015;1006h"


def command(*words, code=0):
    done = subprocess.run([*OWN_COMMAND, *words], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr
    return done.stdout or done.stderr


def test_every_handle_sees_styles_and_the_title_also_after_the_end(start, connect, zmx):
    session = start(PAINTER)
    session.send(
        "\x1b[?1049h\x1b[H\x1b[?25l\x1b]2;busy 好\a中文 \x1b[1;7;31mYes\x1b[0m\r\n\x1b[44m\x1b[K!"
    )
    session.wait_for("!")
    first = session.screen()
    assert (first.title, first.alternate, first.cursor_visible) == ("busy 好", True, False)
    assert first.cell(0, 5) == Cell("Y", fg=1, bold=True, inverse=True)
    assert connect(session.name).screen() == first
    assert [row.title for row in zmx.list(titles=True)] == ["busy 好"]
    session.send("\4")
    session.wait(10)
    assert connect(session.name).screen() == session.screen() == first
    assert [row.title for row in zmx.list(titles=True)] == ["busy 好"]


def test_case_37_a_word_that_wraps_is_found(start):
    session = start(PAINTER, size=(5, 20))
    session.send("a long line of unbreakable words")
    found = session.wait_for("unbreakable")
    assert (found.text, found.row, found.column) == ("unbreakable", 1, 15)


def test_waits_see_a_change_of_style_alone(start, meanwhile):
    session = start(PAINTER)
    session.send("Yes")
    session.wait_for("Yes", inverse=False)
    with pytest.raises(WaitTimeout, match="'Yes', inverse=True did not appear"):
        session.wait_for("Yes", 0, inverse=True)
    chosen = meanwhile(session.wait_for, "Yes", inverse=True)
    gone = meanwhile(session.wait_for, "Yes", gone=True, inverse=False)
    session.send("\r\x1b[7mYes")
    assert (chosen.result().row, gone.result().text) == (1, "")


def test_a_screen_whose_colours_change_is_not_idle(start):
    session = start(
        raw("for n in range(10**6): say('\\x1b[H\\x1b[38;5;%dmbusy' % (n % 251)); time.sleep(0.01)")
    )
    session.wait_for("busy")
    with pytest.raises(WaitTimeout, match="kept changing"):
        session.wait_idle(0.8, timeout=1.2)
    assert session.wait_idle(0.1, ignore="busy").find("busy")


def test_wait_until_gives_the_screen_or_says_why_not(start, meanwhile):
    session = start(PAINTER)
    waiting = meanwhile(session.wait_until, lambda screen: screen.title == "done")
    session.send("\x1b]2;done\a")
    assert waiting.result().title == "done"
    with pytest.raises(ZeroDivisionError):
        session.wait_until(lambda screen: 1 / 0)
    with pytest.raises(WaitTimeout, match="(?s)title 'done'.*ready"):
        session.wait_until(lambda screen: False, 0)
    session.send("\4")
    with pytest.raises(SessionExited):
        session.wait_until(lambda screen: False)


def test_a_new_handle_uses_the_mouse_and_keys_as_the_program_asked(recorded, connect):
    session, so_far = recorded(MOUSE + "\x1b[>1u中文 ")
    other = connect(session.name)
    other.click("ready", "right")
    other.click(other.screen().find(re.compile("文")))
    assert so_far() == b"\x1b[<2;6;1M\x1b[<2;6;1m\x1b[<0;3;1M\x1b[<0;3;1m"
    other.scroll(-2, at=(1, 1))
    other.scroll(1)
    other.scroll(0)
    assert so_far() == b"\x1b[<64;2;2M" * 2 + b"\x1b[<65;61;13M"
    other.drag((0, 0), (0, 2))
    assert so_far() == b"\x1b[<0;1;1M\x1b[<32;2;1M\x1b[<32;3;1M\x1b[<0;3;1m"
    other.press("Escape", "C-c")
    assert so_far() == b"\x1b[27u\x1b[99;5u"


def test_the_mouse_works_after_a_dropped_connection(zmx, recorded):
    session, so_far = recorded(MOUSE)
    gaps = session.events(Gap)
    wire.detach_all(zmx, session.name)
    gaps.get(10)
    session.click((0, 0))
    assert so_far() == b"\x1b[<0;1;1M\x1b[<0;1;1m"


def test_a_program_that_has_not_asked_for_the_mouse_gets_nothing(recorded):
    session, so_far = recorded("\x1b[?1000;1006h\x1b[?1000l")
    for action in (
        lambda: session.click("ready"),
        lambda: session.scroll(1),
        lambda: session.drag((0, 0), (1, 1)),
    ):
        with pytest.raises(InputRefused, match="has not asked for the mouse"):
            action()
    assert so_far() == b""


def test_a_bad_mouse_action_sends_nothing(recorded):
    session, so_far = recorded(MOUSE)
    for action in (
        lambda: session.click((24, 0)),
        lambda: session.click((0.5, 1)),
        lambda: session.click((0, 0), "fourth"),
        lambda: session.click(session.wait_for("absent", gone=True)),
        lambda: session.scroll(10**9),
        lambda: session.drag((0, 0), (0, -1)),
    ):
        with pytest.raises(InvalidArgument):
            action()
    assert so_far() == b""


@pytest.mark.skipif(not shutil.which("vim"), reason="needs vim")
def test_vim_follows_the_mouse(zmx, zmx_session, tmp_path):
    (path := tmp_path / "text").write_text("one 中文 two three\n")
    vim = zmx_session(["vim", "-Nnu", "NONE", "-i", "NONE", "-c", "set mouse=a ttym=sgr", path])
    vim.drag(vim.wait_for("two"), (0, 12))
    vim.wait_for("VISUAL")
    vim.send("d:wq\r")
    assert (vim.wait(10).code, path.read_text()) == (0, "one 中文 three\n")


def test_the_commands_read_styles_and_titles_and_save_pictures(start, tmp_path):
    session = start(PAINTER)
    session.send("\x1b]2;all done\a\x1b[1;38;5;0mYes")
    shown = json.loads(command("wait", session.name, "--title", "done", "--json"))
    assert shown["title"] == "all done"
    session.wait_for("Yes")
    styles = json.loads(command("screen", session.name, "--json"))["styles"]
    assert styles == [{"row": 1, "column": 0, "text": "Yes", "fg": 0, "bold": True}]
    command("wait", session.name, "--title", "done", "--gone", "--timeout", "0", code=108)
    assert command("list").splitlines()[1].endswith("all done")
    for name, expected in (
        ("a.svg", session.screen().svg().encode()),
        ("a.PNG", session.screen().png()),
    ):
        command("screenshot", session.name, tmp_path / name)
        assert (tmp_path / name).read_bytes() == expected
        assert os.stat(tmp_path / name).st_mode & 0o777 == 0o600
    assert "--overwrite" in command("screenshot", session.name, tmp_path / "a.svg", code=2)
    assert ".svg or .png" in command("screenshot", session.name, tmp_path / "a.gif", code=2)


def test_the_commands_click_and_scroll(recorded):
    session, so_far = recorded(MOUSE)
    command("click", session.name, "--text", "ady", "--button", "middle")
    command("scroll", session.name, "-2", "--at", "0", "0")
    command("click", session.name, code=2)
    assert so_far() == b"\x1b[<1;3;1M\x1b[<1;3;1m" + b"\x1b[<64;1;1M" * 2
