"""`expect` gives what `re.search` gives on the text that has arrived, however that arrives."""

import random
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.splitting import splits
from zmxsession._deadline import Deadline
from zmxsession._output import search as search_module
from zmxsession._output import stream as stream_module
from zmxsession._output.held import HeldText
from zmxsession._output.stream import Stream

SEQUENCES = [
    b"\x1b[1;31m", b"\x1b[?2004h", b"\x1b[6n", b"\x1b(B", b"\x1b7", b"\x1b[2 q", b"\x1b[K",
    b"\x1b]0;title\x07", b"\x1b]777;a;\xe4\xbd\xa0\x1b\\", b"\x1bPq\x07#0\x1b\\", b"\x1bc",
]  # fmt: skip
MOVES = [b"\x1b[C", b"\x1b[6G", b"\x1b[2D", b"\x1b[A", b"\x1b[123;456H", b"\x1b[1;3H", b"\x1b8"]
FRAGMENTS = [b"\x1b", b"[", b"]", b"\r", b"\n", b"\xff", b"\xe4", b"\x07", b"\x18", b"\\", b"7;"]
WORDS = ["a", " ", "你好", "😀", "\n"]
noise = st.lists(st.sampled_from(SEQUENCES + MOVES + FRAGMENTS + [w.encode() for w in WORDS]))


class Output:
    """A stream, with the little that it needs of a reader."""

    def __init__(self, *pieces, **options):
        self.data, self.end, self.gaps, self.output = bytearray(), 0, set(), self
        self.stream = Stream(self, self, 0, **options)
        for piece in pieces:
            self.add(piece)
            self.stream.rest()

    def add(self, piece):
        self.data += piece.encode() if isinstance(piece, str) else piece
        self.end = len(self.data)

    def read(self, offset, most):
        if offset in self.gaps:
            return None, offset + 1
        end = min(offset + most, self.end, *(gap for gap in self.gaps if gap > offset))
        return bytes(self.data[offset:end]), end

    def expect(self, *patterns, timeout=None, **options):
        with self.stream.searching(patterns) as search:
            return self.stream.look(search, Deadline(timeout), **options)


@given(st.lists(st.sampled_from(SEQUENCES + WORDS)), st.data())
def test_only_the_text_is_left(parts, data):
    raw = b"".join(p.replace("\n", "\r\n").encode() if isinstance(p, str) else p for p in parts)
    text = "".join(p for p in parts if isinstance(p, str))
    assert Output(*data.draw(splits(raw))).stream.rest() == text


@given(noise.map(b"".join), st.data())
def test_malformed_output_gives_the_same_text_however_it_is_split(raw, data):
    assert Output(*data.draw(splits(raw))).stream.rest() == Output(raw).stream.rest()


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        ("a\r\r\n\x1b[?2004l\rb\rc\r\n", "a\nb\rc\n"),
        ("Keep\x1b[6Gthese", "Keep these"),
        ("你好\x1b[8Gx\x1b[2Cy", "你好   x  y"),
        ("10\x1b[6b bytes\x1b[16Gok", "10000000 bytes ok"),
        (">>>\x1b[C", ">>> "),
        ("name:\x1b[6Gme", "name:me"),
        ("\x1b[3;1HKeep\x1b[3;6Hthese\x1b[4;11Htoo\x1b[1Gapart", "Keep these too apart"),
        ("\x1b[5;1Hon\x1b[9;9H\x1b[5;3He\x1b[2D\x1b[2Cs", "ones"),
        ("one\x1b[Btwo\x1b8three\x1b[1G", "one two three"),
    ],
)
def test_line_ends_and_cursor_moves(raw, text):
    assert Output(raw).stream.rest() == text


ATOMS = [*"aab .\n", "好", "[ab]", "[^a]", r"\w", r"\s", "ab", "(?s:.)", "(?i:A)"]
ANCHORS = ["^", "$", r"\b", r"\B", r"\A", r"\Z", "(?<=a)", "(?<!b.)", r"(?<=\ba)", "(?<=a(?=b))"]
GROUPS = ["({})", "(?:{}|{})", "({}|{})", "(?={})", "(?!{})", "(?>{})", r"(a|b+){}\1", "(a)?(?(1){}|{})"]  # fmt: skip
COUNTS = ["", "", "", "*", "+", "?", "*?", "+?", "{2}", "{1,3}", "{2,}", "++"]


def random_source(chance, depth=0):
    parts = []
    for _ in range(chance.randint(1, 4 - depth)):
        if (kind := chance.random()) < 0.15:
            parts.append(chance.choice(ANCHORS))
        elif kind < 0.4 and depth < 2:
            inner = (random_source(chance, depth + 1) for _ in range(2))
            parts.append(chance.choice(GROUPS).format(*inner) + chance.choice(["", "", "?", "{2}"]))
        elif kind < 0.45:
            parts.append(chance.choice(["(ab)+", "(?:a|b )*", r"(?:.*\n)+?"]))
        else:
            parts.append(chance.choice(ATOMS) + chance.choice(COUNTS))
    return "".join(parts)


def random_pattern(chance):
    if chance.random() < 0.2:
        return "".join(chance.choices("ab \n", k=chance.randint(1, 4)))
    try:
        return re.compile(random_source(chance), chance.choice([0, 0, re.M, re.S, re.I]))
    except re.error:  # it refers to a group that is still open
        return random_pattern(chance)


def by_re(patterns, text):
    compiled = (re.compile(re.escape(p)) if isinstance(p, str) else p for p in patterns)
    found = [(m.start(), index, m) for index, p in enumerate(compiled) if (m := p.search(text))]
    if not found:
        return None
    start, index, match = min(found)
    return index, text[:start], match[0], match.groups()


@pytest.mark.parametrize("seed", range(4))
def test_any_patterns_on_any_pieces_give_what_re_search_gives(seed, monkeypatch):
    chance = random.Random(seed)
    for name, size in (("SHORT", 1), ("_LONGEST_STEP", 3), ("_STRIDE", 1 + seed)):
        monkeypatch.setattr(search_module, name, size)  # so that short texts cross every edge
    monkeypatch.setattr(stream_module, "SHORT", seed % 4)
    for _ in range(400):
        patterns = [random_pattern(chance) for _ in range(chance.choice([1, 1, 2, 3]))]
        output, text = Output(), ""
        for _ in range(12):
            piece = "".join(chance.choices("aaabb \n好A", k=chance.choice([0, 1, 1, 2, 3, 9])))
            output.add(piece)
            text += piece
            match = output.expect(*patterns)
            got = match and (match.index, match.before, match.text, match.groups)
            assert got == by_re(patterns, text), (patterns, text)
            text = text[len(match.before + match.text) :] if match else text


@pytest.mark.parametrize("size", [4096, 1 << 30])
def test_a_match_may_be_as_long_as_the_limit(size):
    limit = 1 << 20
    block = "<" + ("{好}" * 20 + "\n") * (limit // 61 - 1) + ">"
    output, whole, match = Output(limit=limit), "x" * 3 * limit + block + "\n" * limit, None
    for at in range(0, len(whole), size):
        output.add(whole[at : at + size])
        if match := output.expect(re.compile("<.*?>", re.S), "\n\n"):
            break
    assert (match.text, match.dropped) == (block, True)


@pytest.mark.parametrize(
    ("pattern", "filler"),
    [
        ("never", "one line\n"),
        (r"END-(\d+)\.", "END-1 line\n"),
        (r"(?i)password: $", "password: is not asked for here\n"),
        (r"(.+)\n", "no line end "),
        (r"\{.*\}\n", '{"a": 1}, '),
        (r"(?s)BEGIN.*?(done|failed)", "BEGIN line\n"),
        (r"[^>]*>>> ", "one line\n"),
        (r"(\w+)=(\d+)", "QUJD" * 5000 + "=\n"),
        (r"\$(?= \Z)", "$ a line!\n"),
    ],
    ids=lambda value: value[:20],
)
def test_each_character_is_searched_a_bounded_number_of_times(pattern, filler, monkeypatch):
    def read(*arguments, real=HeldText.read):
        result = real(*arguments)
        sizes.append(len(result[1]))
        return result

    monkeypatch.setattr(HeldText, "read", read)
    output, whole, sizes = Output(limit=1 << 18), filler * (1_000_000 // len(filler)), []
    pattern = pattern if pattern.isalnum() else re.compile(pattern)
    for at in range(0, len(whole), 4000):
        output.add(whole[at : at + 4000])
        assert output.expect(pattern) is None
    assert sum(sizes) < 4 * len(whole)


def test_a_backlog_is_taken_line_by_line_without_searching_all_of_it(monkeypatch):
    output = Output("".join(f"{number}\n" for number in range(300_000)))
    real, sizes = HeldText.read, []
    monkeypatch.setattr(HeldText, "read", lambda *a: sizes.append(a[2] - a[1]) or real(*a))
    patterns = ("never", re.compile(r"^(.*?)\n", re.S))
    assert [output.expect(*patterns).groups for _ in range(500)] == [(f"{n}",) for n in range(500)]
    assert max(sizes) < 10_000


def test_a_search_that_would_take_hours_stops_at_its_deadline():
    output, began = Output("{}x" * 2_000_000 + "\n{}\n"), time.monotonic()
    with output.stream.searching((re.compile(r"\{.*\}\n"),)) as search:
        assert output.stream.look(search, Deadline(0)) is None
        assert "did not get through" in str(output.stream.failure(search, Deadline(0)))
    assert time.monotonic() - began < 30


def test_a_match_says_when_earlier_output_is_missing():
    output = Output(limit=8)
    output.add("0123456789ab?cd")
    output.gaps.add(12)
    assert [output.expect(each).dropped for each in "abcd"] == [True, False, True, False]


def test_looking_without_consuming_leaves_the_match():
    output = Output("one two")
    assert output.expect("two", consume=False) == output.expect("two") is not None
    assert output.expect("two") is None


@pytest.mark.parametrize("searched", [False, True])
def test_skipping_goes_to_the_exact_offset_and_never_back(searched):
    output = Output()
    output.add(head := "好\x1b[1m one\r\n" * 1000)
    output.add("two three")
    if searched:
        output.expect("never")
    output.stream.skip_to(len(head.encode()))
    assert output.expect(" ").before == "two"
    output.stream.skip_to(len(head.encode()) + 1)
    output.stream.skip_to(0)
    assert output.expect("e").before == "thr"


def test_skipping_takes_nothing_from_a_search_under_way():
    output = Output()
    with output.stream.searching(("TOKEN",)) as waiting:
        output.add("TOKEN and ")
        output.stream.skip_to(output.end)
        assert output.expect("TOKEN") is None
        assert output.stream.look(waiting, Deadline(None)).text == "TOKEN"
    assert output.expect("and") is None


def test_the_offset_after_a_match_is_known():
    output = Output("好\x1b[1m>>> \x1b[m好\r\nmore")
    output.expect(">>> ")
    assert output.data[output.stream.consumed :].decode() == "\x1b[m好\r\nmore"


def test_threads_share_out_the_matches():
    output, pattern = Output("".join(f"<{n}>" for n in range(4000))), re.compile(r"<(\d+)>")
    with ThreadPoolExecutor(4) as pool:
        shares = pool.map(lambda _: list(iter(lambda: output.expect(pattern), None)), range(4))
    assert sorted(int(match.groups[0]) for share in shares for match in share) == [*range(4000)]
