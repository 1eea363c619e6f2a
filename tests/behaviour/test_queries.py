"""The recorder answers what a terminal would, and no answer lands as typed text."""

import re
import shlex

import pytest

from harness import eventually, wire
from harness.programs import BASH, raw

#: Prints argv[1] at each "?", reads the answers up to the first that ends as argv[2] does, and
#: then shows them together with all that comes before the next "!".
ASKS = r"""
    while read_until(b"?"):
        os.write(1, sys.argv[1].encode())
        answers = read_until(sys.argv[2].encode()); say("answered")
        say("got", answers + read_until(b"!")[:-1], ".")
"""


def answers_to(session):
    session.send("?")
    session.expect("answered")
    session.resize(*session.size)  # a request, behind which the recorder has sent all that it will
    session.send("!")
    return eval(session.expect(re.compile(r"got (b.*) \.\n")).groups[0])


def test_a_query_is_answered_as_of_its_place_with_no_handle_connected(
    zmx_session, connect, tmp_path
):
    program = raw(r"""
        while not os.path.exists(sys.argv[1]): time.sleep(0.005)
        os.write(1, b"\x1b[5;7Hab\x1b[6n\x1b[9;9H"); open(sys.argv[1], "wb").write(read_until(b"R"))
    """, tmp_path / "answer")  # fmt: skip
    zmx_session(program).close()
    (tmp_path / "answer").touch()
    assert eventually((tmp_path / "answer").read_bytes) == b"\x1b[5;9R"


def test_each_query_is_answered_once_and_in_order(start, connect):
    session = start(raw(ASKS, "\x1b[5n\x1b[18t\x1b[?2026$p\x1b]11;?\a\x1b[>q\x1b[6n", "R"))
    connect(session.name)
    expected = rb"\x1b\[0n\x1b\[8;24;120t\x1b\[\?2026;2\$y\x1b\]11;rgb:[0-9a-f/]+\a\x1bP>\|[^\x1b]+\x1b\\\x1b\[\d+;1R"
    for _ in range(2):
        assert re.fullmatch(expected, answers_to(session))


def test_a_client_that_only_watches_keeps_no_answer_back(start, zmx, person):
    session = start(raw(ASKS, "\x1b[5n", "n"))
    with wire.client(zmx, session.name, output=True):
        assert answers_to(session) == b"\x1b[0n"
        person(session.name).leaves()
        eventually(lambda: session.others == 1)
        assert answers_to(session) == b"\x1b[0n"
        assert session.size == (30, 100)


@pytest.mark.one_dialect
def test_what_a_person_answered_is_not_answered_again_when_they_leave(start, person):
    session = start(raw(ASKS, "\x1b[5n", "n"))
    human = person(session.name)
    session.send("?")
    human.sees("\x1b[5n")
    session.transcript()  # so the recorder has come to the query
    session.transcript()  # and has looked who is there
    human.types("\x1b[0n")
    session.expect("answered")
    human.leaves()
    session.wait_idle(0.2)
    session.send("!")
    session.expect(r"got b'\x1b[0n' .")


def test_no_answer_follows_the_daemons_own(start):
    session = start(raw(ASKS, "\x1b]11;?\a\x1b[?u\x1b[c", "c"))
    assert answers_to(session) == b"\x1b[?62;22c"


def test_device_attributes_are_answered_once_after_a_person_has_left(start, person):
    session = start(raw(ASKS, "\x1b[c", "c"))
    person(session.name, size=(24, 120)).leaves()
    eventually(lambda: session.others == 0)
    assert answers_to(session) == b"\x1b[?62;22c"


def test_the_clipboard_and_the_title_are_never_told(start):
    session = start(
        raw(ASKS, "\x1b]2;secret\a\x1b]52;c;c2VjcmV0\a\x1b[21t\x1b]52;c;?\a\x1b[5n", "n")
    )
    assert answers_to(session) == b"\x1b[0n"


def test_nothing_is_answered_while_a_person_is_attached(start, person):
    session = start(
        raw(r"read(1); os.write(1, b'\x1b[6n'); say(select.select([0], [], [], 0.8)[0], '.')")
    )
    person(session.name)
    session.send("?")
    assert session.expect(" .").before == "[]"


@pytest.mark.parametrize(
    ("argv", "pastes"),
    [(BASH, "on"), (BASH, "off"), (["sh"], "off")],
    ids=["editor", "editor without pastes", "canonical"],
)
def test_a_query_in_a_file_leaves_nothing_at_the_prompt(zmx_session, tmp_path, argv, pastes):
    (tmp_path / "file").write_bytes(b"\x1b[6n\x1b]11;?\a")
    (tmp_path / "inputrc").write_text(f"set enable-bracketed-paste {pastes}")
    session = zmx_session(argv, cwd=tmp_path, extra_env={"PS1": "$ ", "INPUTRC": "inputrc"})
    session.expect("$ ")
    session.sendline("cat file")
    session.expect("$ ")
    assert session.wait_idle(0.5).lines[-1] == "$"


def test_a_program_that_a_key_opens_at_the_prompt_is_answered(zmx_session):
    asks = raw(r"os.write(1, b'\x1b[5n'); say('got', read_until(b'n'))")
    session = zmx_session(BASH, extra_env={"PS1": "$ ", "ASKS": shlex.join(asks)})
    session.run("""bind -x '"\\C-r": got=$(eval "$ASKS" </dev/tty >/dev/tty)'""", 30)
    session.wait_for(re.compile(r"\$\Z"))
    session.press("C-r")
    session.expect(r"got b'\x1b[0n'")


def test_a_recorder_that_was_stopped_answers_no_old_query(start):
    session = start(
        raw(
            r"read(1); os.write(1, b'\x1b[6n'); say('asked'); read(1); os.write(1, b'\x1b[5n'); say(read_until(b'n'))"
        )
    )
    with wire.frozen(wire.recorder_of(session)):
        session.send("?")
        session.expect("asked\n")
    session.transcript()
    session.send("?")
    assert session.expect("\n").before == r"b'\x1b[0n'"


def test_an_answer_never_lands_inside_an_input(start):
    session = start(raw(r"""
        data = b""
        while not data.endswith(b"!"):
            data += os.read(0, 65536).replace(b"\x1b[0n", b"A"); os.write(1, b"\x1b[5n")
            if b"!" in data: data = data.partition(b"!")[0] + b"!"
        import re
        say("answers", b"A" in data, "inside", bool(re.search(b"[<x]A", data)))
    """))  # fmt: skip
    for _ in range(10):
        session.send("<" + "x" * 150_000 + ">")
        session.transcript()
    session.wait_idle(0.1)
    session.send("!")
    assert session.expect(re.compile(r"answers (\w+) inside (\w+)")).groups == ("True", "False")
