"""Screens and transcripts that the daemon's history alone gets wrong."""

import pytest

from harness import eventually, programs
from zmxsession import WaitTimeout


def test_a_new_handle_sees_nothing_that_ctrl_l_cleared(zmx_session, connect):
    shell = zmx_session(programs.BASH, extra_env={"PS1": "$ "})
    shell.wait_for("$ ")
    shell.sendline("seq 100")
    shell.wait_for("100\n$ ")
    shell.press("C-l")
    shell.wait_for("99", gone=True)
    shell.wait_for("$ ")
    later = connect(shell.name)
    assert later.screen().lines == ("$",)
    with pytest.raises(WaitTimeout):
        later.wait_for("99", 0.05)
    assert later.transcript().endswith("\n98\n99\n100\n$")


def test_a_dialog_drawn_after_scrolling_is_whole(zmx_session, connect):
    source = """
        for number in range(38): say("line", number)
        dialog = "\\r\\n".join(f"dialog {row}" for row in range(12))
        os.write(1, f"\\x1b[H\\x1b[J{dialog}\\x1b[9;1H\\x1b]2;drawn\\a".encode()); read(1)
    """
    session = zmx_session(programs.python(source), size=(30, 100))
    eventually(lambda: session.screen().title == "drawn", 60)
    for handle in session, connect(session.name):
        screen = handle.screen()
        assert screen.lines == tuple(f"dialog {row}" for row in range(12))
        assert screen.cursor == (8, 0)


#: For each key, wipes the screen inside a synchronized update, and draws it again 10 ms later.
REDRAWS = """
    os.write(1, b"top 0\\r\\nbottom 0")
    for frame in range(1, 1000):
        read(1)
        os.write(1, b"\\x1b[?2026h\\x1b[H\\x1b[2Jtop %d\\r\\n" % frame); time.sleep(0.01)
        os.write(1, b"bottom %d\\x1b[?2026l" % frame)
"""


def test_no_screen_is_taken_inside_a_synchronized_update(start, connect):
    session = start(programs.raw(REDRAWS))
    for frame in range(1, 21):
        session.send("n")
        session.expect(f"top {frame}\n")
        screen = (session if frame % 4 else connect(session.name)).screen()
        assert screen.lines[-1] in (f"bottom {frame - 1}", f"bottom {frame}")
        assert screen.lines[-2] == screen.lines[-1].replace("bottom", "top")
        session.wait_for(f"bottom {frame}")
    session.send("n" * 20)
    with pytest.raises(WaitTimeout):
        session.wait_for("bottom", 0.2, gone=True)


def test_an_update_that_stays_open_is_shown_in_the_end(start):
    session = start(programs.raw("say('\\x1b[?2026hhalf'); read(1)"))
    assert session.wait_for("half").text == "half"


def test_the_transcript_has_more_than_the_scrollback_holds(zmx_session, connect):
    session = zmx_session(["sh", "-c", "seq 30000; cat"])
    session.expect("30000\n")
    whole = "".join(f"{number}\n" for number in range(1, 30_001))
    assert session.transcript() == connect(session.name).transcript() == whole


@pytest.mark.one_dialect
@pytest.mark.parametrize("number", [0, 30_000])
def test_a_size_that_no_terminal_has_is_not_followed(start, connect, number):
    session = start(["sh", "-c", f"stty rows {number} cols {number}; echo ready; read x"])
    for handle in session, connect(session.name):
        screen = handle.screen()
        assert (screen.text, screen.size, handle.transcript()) == ("ready", (24, 120), "ready\n")


def test_a_results_text_is_read_at_the_size_that_it_was_printed_at(zmx_session, connect):
    shell = zmx_session(["bash", "--norc"], size=(24, 120))
    bar = r"for n in 1 2 3; do printf '\r%0{}d' $n; done; echo"
    job = shell.start(f"{bar.format(100)}; echo wait; read -s x; {bar.format(150)}")
    job.expect("wait\n")
    shell.resize(24, 160)
    shell.sendline()
    text = f"{3:0100}\nwait\n{3:0150}\n"
    assert job.wait(30).text == text
    shell.resize(24, 40)
    assert connect(shell.name).job(job.id).wait(30).text == text
