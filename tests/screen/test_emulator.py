import itertools
import subprocess
import sys
from pathlib import Path

import pyghostty
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zmxsession
from harness.screens import OUTPUT, emulator_after
from zmxsession import InputRefused, InvalidArgument
from zmxsession._input import keys, mouse
from zmxsession._screen import ghostty
from zmxsession._screen.emulator import Emulator
from zmxsession._screen.pointer import BUTTONS, Pointer
from zmxsession._screen.screen import take

LEFT = BUTTONS["left"]


def answers_to(output):
    answers = []
    Emulator((5, 20), on_answer=answers.append).feed(output)
    return answers


def test_queries_are_answered_in_order_as_of_the_query():
    exchange = [
        (b"ab\x1b[6n", b"\x1b[1;3R"),
        (b"\x1b[c", b"\x1b[?62;22c"),
        (b"\r\n\x1b[6n", b"\x1b[2;1R"),
        (b"\x1b[>c", b"\x1b[>1;10;0c"),
        (b"\x1b[=c", b"\x1bP!|00000000\x1b\\"),
        (b"\x1b[5n", b"\x1b[0n"),
        (b"\x1b[18t", b"\x1b[8;5;20t"),
        (b"\x1b[?2026$p", b"\x1b[?2026;2$y"),
        (b"\x1b[?2048$p", b"\x1b[?2048;0$y"),
        (b"\x1b]11;?\a", b"\x1b]11;rgb:2828/2c2c/3434\a"),
        (b"\x1b[?996n", b"\x1b[?997;1n"),
        (b"\x1b[>1u\x1b[?u", b"\x1b[?1u"),
    ]
    assert answers_to(b"".join(query for query, _ in exchange)) == [each for _, each in exchange]


def test_the_title_the_clipboard_and_files_are_never_answered():
    title = b"\x1b]2;secret\a\x1b[21t\x1b[20t"
    clipboard = b"\x1b]52;c;c2VjcmV0\a\x1b]52;c;?\a"
    file = b"\x1b_Gi=1,a=q,t=f,s=1,v=1,f=24;L25vdGhpbmc=\x1b\\"
    assert answers_to(title + clipboard + file + b"\x1bc\x1b[?1049h" + file) == []


@given(OUTPUT, st.integers(0, 200))
def test_a_state_saved_at_any_byte_goes_on_alike(output, cut):
    resumed = Emulator.load(Emulator.load(emulator_after(output[:cut]).save()).save())
    resumed.feed(output[cut:])
    assert take(resumed, True) == take(emulator_after(output), True)


def test_a_state_can_be_saved_inside_a_huge_hidden_event():
    resumed = Emulator.load(emulator_after(b"a\x1b]777;" + b"x" * 300_000).save())
    resumed.feed(b"xxx\ab")
    assert resumed.lines() == ["ab"]


@pytest.mark.parametrize(
    ("output", "now", "primary"),
    [
        ("shell\x1b[?1049h\x1b[Habcd中\r\nab中", ["abcd", "ab中"], ["shell"]),
        ("shell\x1b[?1049h\x1b[Habcd中\x1b[?1049l", ["shell"], ["shell"]),
        ("abcd中\x1b[?1049h\x1b[?7l\x1b[Happ", ["app"], ["abcd", "中"]),
    ],
    ids=["on the alternate screen", "after it", "behind it, with wrapping off"],
)
def test_a_resize_through_a_wide_character_keeps_the_whole_state(output, now, primary):
    answers = []
    emulator = Emulator((5, 10), on_answer=answers.append)
    emulator.feed(output.encode() + b"\x1b[5")
    emulator.resize((5, 5))
    for each in (Emulator.load(emulator.save()), emulator):
        assert each.lines() == now
        each.feed(b"n\x1b[?1049l" if each.alternate else b"n")
        assert each.lines() == primary
    assert answers == [b"\x1b[0n"]


def test_a_damaged_state_is_refused():
    saved = emulator_after(b"text").save()
    for damaged in (b"", b"junk", saved[:-1], saved[:99] + b"\xff" + saved[100:]):
        with pytest.raises(ValueError):
            Emulator.load(damaged)


@given(OUTPUT)
def test_the_redraw_gives_the_same_text_and_cursor(output):
    first = emulator_after(output)
    second = emulator_after(first.as_vt())
    assert (second.lines(), second.cursor) == (first.lines(), first.cursor)


def test_the_redraw_keeps_styles_links_wraps_modes_and_title():
    first = emulator_after(
        "\x1b[?1049h\x1b[?2004h\x1b[>1u\x1b]2;name\a\x1b[7ma\x1b[2Cb\x1b[0;1;38;2;1;2;3m wraps here"
        "\r\n\x1b[0;44m\x1b[K\r\n\x1b[0m\x1b]8;;https://example.org\a中\x1b]8;;\a\x1b[?25l\x1b[?7l"
    )
    second = emulator_after(first.as_vt())
    assert take(second, True) == take(first, True)
    assert (second.mode(2004), second.mode(7), second.kitty_keyboard) == (True, False, 1)


def test_a_resize_never_clears_the_prompt():
    emulator = emulator_after(b"\x1b]133;A;redraw=1\aprompt> \x1b]133;B\a")
    emulator.resize((6, 30))
    assert (emulator.lines(), emulator.size) == (["prompt>"], (6, 30))


def test_dense_hyperlinks_survive():
    line = b"\x1b]8;;https://example.org/%d\a" + b"x" * 119 + b"\x1b]8;;\a\r\n"
    emulator = emulator_after(b"".join(line % number for number in range(500)), (24, 120))
    assert take(emulator, True).cell(22, 118).link == "https://example.org/499"


def test_a_huge_terminal_survives():
    emulator = Emulator.load(emulator_after(b"x" * 5_000_000, (2000, 2000)).save())
    assert emulator.lines() == ["x" * 2000] * 2000


def test_the_recorder_can_use_it_without_site_packages_or_slow_imports():
    source = f"""
import sys
sys.path.insert(0, {str(Path(zmxsession.__file__).parents[1])!r})
from zmxsession._screen import emulator, ghostty
ghostty.load({ghostty.library_path()!r})
emulator.Emulator((2, 2)).as_vt()
print(*sys.modules)
"""
    modules = subprocess.check_output([sys.executable, "-ISc", source], text=True).split()
    assert not {"typing", "re", "logging", "enum", "collections"} & set(modules)


@pytest.mark.parametrize(
    ("modes", "sent"),
    [
        ("\x1b[?1h", {"Up": "\x1bOA", "C-Up": "\x1b[1;5A"}),
        ("\x1b[?1h\x1b[>1u", {"Up": "\x1b[A", "F1": "\x1b[P", "F3": "\x1b[13~", "BTab": "\x1b[9;2u"}),
        ("\x1b[>1u", {"Escape": "\x1b[27u", "^C": "\x1b[99;5u", "Enter": "\r", "A": "A", "\n": "\n"}),
        ("\x1b[>1u\x1b[<u", {"Escape": "\x1b", "C-c": "\x03"}),
        ("\x1b[>4;2m", {"S-Enter": "\x1b[27;2;13~", "M-x": "\x1b[27;3;120~", "C-c": "\x03", "S-a": "A"}),
        ("\x1b[>4;2m\x1b[>4m", {"S-Enter": "\x1b[13;2u", "M-x": "\x1bx"}),
    ],
)  # fmt: skip
def test_keys_follow_the_modes(modes, sent):
    assert keys.pressed(sent, emulator_after(modes)) == [each.encode() for each in sent.values()]


@pytest.mark.parametrize("flags", [1, 5, 8, 9, 13, 25, 29])
def test_kitty_keys_agree_with_ghosttys_encoder(flags):
    ffi, lib = pyghostty.ffi, pyghostty.lib
    encoder, event = ffi.new("GhosttyKeyEncoder*"), ffi.new("GhosttyKeyEvent*")
    lib.ghostty_key_encoder_new(ffi.NULL, encoder)
    lib.ghostty_key_event_new(ffi.NULL, event)
    for option, value in (
        (lib.GHOSTTY_KEY_ENCODER_OPT_KITTY_FLAGS, ffi.new("uint8_t*", flags)),
        (lib.GHOSTTY_KEY_ENCODER_OPT_MACOS_OPTION_AS_ALT, ffi.new("int*", 1)),
    ):
        lib.ghostty_key_encoder_setopt(encoder[0], option, value)
    names = {"BSpace": "BACKSPACE", "Up": "ARROW_UP", "PgUp": "PAGE_UP"}
    names |= {
        name: name.upper()
        for name in ["a", "Enter", "Tab", "Escape", "Home", "Delete", "F1", "F3", "F5"]
    }
    data, length = ffi.new("char[]", 64), ffi.new("size_t*")
    for (name, key), bits in itertools.product(names.items(), range(8)):
        text = (b"A" if bits & 1 else b"a") if name == "a" else b""
        lib.ghostty_key_event_set_key(event[0], getattr(lib, f"GHOSTTY_KEY_{key}"))
        lib.ghostty_key_event_set_mods(event[0], bits)
        lib.ghostty_key_event_set_consumed_mods(event[0], bits & 1 if text else 0)
        lib.ghostty_key_event_set_utf8(event[0], text, len(text))
        lib.ghostty_key_event_set_unshifted_codepoint(event[0], ord("a") if text else 0)
        lib.ghostty_key_encoder_encode(encoder[0], event[0], data, 64, length)
        name = "S-" * (bits & 1) + "C-" * (bits >> 1 & 1) + "M-" * (bits >> 2) + name
        assert (name, keys.encode(name, kitty=flags)) == (name, ffi.buffer(data, length[0])[:])
    lib.ghostty_key_event_free(event[0])
    lib.ghostty_key_encoder_free(encoder[0])


@pytest.mark.parametrize(
    ("modes", "sent"),
    {
        "9": b'\x1b[M #"',
        "1000": b'\x1b[M #"\x1b[M##"',
        "1000;1015": b"\x1b[32;3;2M\x1b[35;3;2M",
        "1002;1006": b"\x1b[<0;3;2M\x1b[<0;3;2m",
        "1003;1006;1015": b"\x1b[<0;3;2M\x1b[<0;3;2m",
        "1003;1006;1016": b"\x1b[<0;20;24M\x1b[<0;20;24m",
    }.items(),
)
def test_a_click_follows_the_modes(modes, sent):
    assert mouse.click(Pointer(emulator_after(f"\x1b[?{modes}h")), (1, 2), LEFT) == sent


def test_a_click_in_pixels_goes_by_the_window_of_a_person():
    pointer = Pointer(emulator_after("\x1b[?1000;1016h"), (200, 200))
    assert mouse.click(pointer, (1, 2), LEFT).startswith(b"\x1b[<0;50;60M")


def test_what_the_mouse_cannot_say_is_refused():
    classic = Pointer(emulator_after("\x1b[?1000h", (5, 300)))
    with pytest.raises(InputRefused, match="cannot reach"):
        mouse.click(classic, (0, 250), LEFT)
    with pytest.raises(InvalidArgument, match="no cell"):
        mouse.drag(classic, (0, 0), (5, 0), LEFT)
    with pytest.raises(InputRefused, match="only for clicks"):
        mouse.scroll(Pointer(emulator_after("\x1b[?9h")), 1, None)
    with pytest.raises(InputRefused, match="has not asked"):
        mouse.click(Pointer(emulator_after("\x1b[?1000h\x1b[?1002h\x1b[?1002l")), (0, 0), LEFT)
