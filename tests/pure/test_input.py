import pytest
from hypothesis import given
from hypothesis import strategies as st

from zmxsession import InvalidArgument
from zmxsession._daemon.builtin.rules import is_typing
from zmxsession._dialogue.echo import last_line_feed, reply_start
from zmxsession._input import keys, payload


@pytest.mark.parametrize(
    ("name", "sent"),
    {
        "a": "a", "好": "好", "-": "-", "Enter": "\r", "C-c": "\x03", "^C": "\x03", "C-Space": "\0",
        "C-2": "\0", "C-6": "\x1e", "C-BTab": "\x1b[9;6u",
        "M-x": "\x1bx", "C-M-a": "\x1b\x01", "S-a": "A", "BSpace": "\x7f", "BTab": "\x1b[Z",
        "Up": "\x1b[A", "C-Left": "\x1b[1;5D", "F1": "\x1bOP", "F12": "\x1b[24~", "PgDn": "\x1b[6~",
        "S-DC": "\x1b[3;2~", "S-Enter": "\x1b[13;2u", "M-Enter": "\x1b\r", "escape": "\x1b",
    }.items(),
)  # fmt: skip
def test_key_names(name, sent):
    assert keys.encode(name) == sent.encode()


@pytest.mark.parametrize("name", ["", "Entre", "C-", "F13", "X-a", "hunter2"])
def test_an_unknown_key_is_an_error_that_does_not_repeat_it(name):
    with pytest.raises(InvalidArgument, match="unknown key") as caught:
        keys.encode(name)
    assert "hunter2" not in str(caught.value)


@given(st.text(st.characters(max_codepoint=0xA0)))
def test_pasted_text_holds_no_key(text):
    assert all(each.isprintable() or each in "\n\t\xa0" for each in keys.as_text(text))


@given(
    st.lists(st.sampled_from([b"x", b"\x1b", keys.PASTE_START, keys.PASTE_END])), st.integers(6, 20)
)
def test_pieces_keep_paste_markers_whole(parts, most):
    data, at, is_open = b"".join(parts), 0, False
    while at < len(data):
        piece = payload.cut(data, at, most)
        at, is_open = at + len(piece), payload.paste_open(piece, is_open)
        assert is_open == payload.paste_open(data[:at], False)


@given(st.text("x\r\x15").map(str.encode), st.integers(0, 4))
def test_line_lengths_count_what_was_already_typed(data, typed):
    lines = (b"x" * typed + data).replace(b"\x15", b"\r").split(b"\r")
    assert payload.unfinished_line(data, typed, b"\r\x15") == len(lines[-1])
    assert payload.lines_fit(data, typed, b"\r\x15", 4) == (max(map(len, lines)) <= 4)


@pytest.mark.parametrize(
    "echo",
    [
        b"\r\n",
        b"\n\x1b[90m2\x1b[6G\x1b[1A\x1b[1B\x1b[2K\x1b[1A\r\r\n",
        b"\x1b[2A\x1b[J> ab\r\ncd\r\nef\r\n",
        b"\x1b[2A\x1b[J> abcdef\r\n",
        b"\x1b[2A\x1b[J\r\n> abc\r\ndef\r\n",
        b"\x1b[A\x1b[C\x1b[Kf\r\n",
        b"2\x1b[6G\x1b[1A\x1b[1B\x1b[2K\x1b[1A\r\r\n",
    ],
    ids=[
        "plain",
        "hint below",
        "redrawn in rows",
        "redrawn and wrapped",
        "blank row",
        "full row",
        "late hint",
    ],
)
def test_the_reply_starts_behind_the_echo(echo):
    assert reply_start(echo[:-1], b"abcdef") is None
    assert reply_start(echo + b"reply\r\nmore\r\n", b"abcdef") == len(echo)


def test_a_move_back_to_the_end_of_a_wrapped_line_is_echo():
    echo = b"\x1b[2A\r\r\n\r\n\x1b[5C\x1b[30m\x1b(B\x1b[m\r\n"
    assert reply_start(echo + b"reply\r\n", b"abcdef") == len(echo)


OFF, ON = b"\x1b[?2004l", b"\x1b[?2004h"


@pytest.mark.parametrize(
    "echo",
    [
        b"\r\n",
        OFF + b"\r\r\n",
        b"\x1b[4D\n\n... \x1b[4D\n\r",
        b"\x1b[A\x1b[J> abcdef\r\n... \r\n\x1b[J",
        b"\n" + OFF + b"\x1b[A\x1b[38Cef\r\r\n\x1b]133;C;cmdline_url=abcdef\a",
        OFF + b"\x1b[Aabc\r\ndef\r\r\n\x1b]133;C;cmdline_url=abcdef\x1b\\",
    ],
    ids=[
        "readline",
        "zsh",
        "Python 3.14",
        "prompt_toolkit",
        "fish 4, full row",
        "fish 4, two lines",
    ],
)
@pytest.mark.parametrize(
    "reply", [b"reply\r\n" + ON, b"reply" + ON + b"\x1b[1A\n", ON + b"\x1b[A\n"]
)
def test_the_reply_starts_where_the_editor_hands_the_line_over(echo, reply):
    output = echo + (b"" if OFF in echo else OFF) + reply
    assert reply_start(output, b"abcdef", bracketed=True) == len(echo)


def test_a_reply_may_come_before_bracketed_paste_ends():
    assert reply_start(b"\r\nbye\r\n" + OFF, b"quit", bracketed=True) == 2


def test_only_a_drawing_that_ends_on_a_new_row_has_a_last_line_feed():
    assert last_line_feed(b"abc\r\n\x1b[m") == 4
    for drawn in (b"abc", b"ab\r\nc", b"abc\r\n\x1b[3C", b"abc\r\n\x1b[A"):
        assert last_line_feed(drawn) is None


def test_keys_take_the_lead_and_terminal_reports_do_not():
    assert all(map(is_typing, [b"a", b"\r", b"\x1b[3~", b"\x1b[1;5C", b"\x1b[97;1u"]))
    reports = [b"\x1b[3;4R", b"\x1b[I", b"\x1b[?62c", b"\x1b]11;rgb:0/0/0\x07", b"\x1b[97;1:3u"]
    assert not any(map(is_typing, reports))
