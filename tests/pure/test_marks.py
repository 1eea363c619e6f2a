import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zmxsession._dialogue import pieces
from zmxsession._dialogue.result import Decoder, plain
from zmxsession._protocol.marks import PREFIX, JobRecord, MarkLog, search
from zmxsession._recorder.jobs import Jobs

A, B = "a" * 12, "b" * 12


def mark(letter, shell="bash-1-a", job="", value=""):
    return PREFIX + f"{letter};{shell};{job};{value}\a".encode()


def split(data, cuts):
    places = sorted({0, len(data), *(cut % (len(data) + 1) for cut in cuts)})
    return [data[start:end] for start, end in itertools.pairwise(places)]


CUTS = st.lists(st.integers(0, 10_000), max_size=20)
MARKS = st.builds(
    mark,
    st.sampled_from("APRSLCEH"),
    st.sampled_from(["bash-1-a", "sh-2-b"]),
    st.sampled_from(["", A, B]),
    st.sampled_from(["", "0", "130", "p;text"]),
)


@given(st.lists(MARKS | st.sampled_from([b"x", b"\r\n", b"\x1b", PREFIX])), CUTS)
def test_marks_say_the_same_however_they_are_split_and_saved(parts, cuts):
    data = b"".join(parts) + b"." * 80
    whole, log = MarkLog(), MarkLog()
    whole.feed(data)
    for piece in split(data, cuts):
        log = MarkLog.load(log.save())
        log.feed(piece)
    assert log.save() == whole.save()


def test_a_job_ends_only_at_its_own_mark_or_an_outer_shells_prompt():
    log = MarkLog()
    (job,) = log.feed(mark("R", "bash-1-o") + mark("R") + mark("A", job=A) + mark("S", job=A))
    log.feed(mark("P", job=B, value="1") + mark("R") + mark("P", "zsh-9-z", value="2"))
    assert (log.running, job.code) == (job, None)
    log.feed(mark("P", "bash-1-o", value="4"))
    assert (log.running, job.code, log.shells) == (None, 4, ["bash-1-o"])


def test_a_job_whose_marks_ctrl_c_discarded_still_ends():
    log = MarkLog()
    (job,) = log.feed(mark("R") + mark("L") + mark("S", job=A) + mark("R", job=B, value="0"))
    assert log.running is job
    log.feed(mark("R", job=A, value="130"))
    assert (log.running, log.letter, job.code) == (None, "R", 130)


def test_a_job_that_never_started_does_not_get_the_last_commands_code():
    job, _ = MarkLog().feed(mark("A", job=A) + mark("P", job=A, value="0"))
    assert (job.code, job.start) == (130, job.end)


def test_the_stored_form_of_a_job_does_not_change():
    stored = bytes.fromhex(
        "aaaaaaaaaaaa 0100000000000000 ffffffffffffffff 0300000000000000 8200 706c0000"
    )
    job = JobRecord("").unpack(stored)
    assert (job.id, job.command_at, job.start, job.end, job.code) == (A, 1, None, 3, 130)
    assert (job.flags, job.pack()) == ("pl", stored)


def test_the_recorder_forgets_only_the_oldest_jobs(monkeypatch):
    monkeypatch.setattr("zmxsession._recorder.jobs._LEAST_JOBS", 2)
    jobs, ids = Jobs(keep=0), [A, B, "c" * 12]
    data = b"".join(mark("A", job=id) + mark("P", job=id, value="7") for id in ids)
    jobs.feed(data, 0)
    records = jobs.tell_all(len(data))["jobs"]
    assert [bool(search(records, id)) for id in ids] == [False, True, True]


BITS = ["a", "好", "\r", "\n", "\x1b", "[1m", "]0;", "\a", "\\", "P", "\x18"]


@given(st.lists(st.sampled_from(BITS)), CUTS, st.booleans())
def test_a_jobs_pieces_join_to_its_output(parts, cuts, keep_escapes):
    data, decoder = "".join(parts).encode(), Decoder(keep_escapes)
    texts = [*map(decoder.feed, split(data, cuts)), decoder.feed(b"", last=True)]
    assert "".join(texts) == plain(data, keep_escapes).decode(errors="replace")


@pytest.mark.parametrize(("kind", "longest"), [("sh", 1023), ("bash", 2000)])
def test_a_piece_fits_a_canonical_line_or_else_one_frame(kind, longest):
    assert max(map(len, pieces.of_job(kind, A, "好".encode() * 1000))) <= longest


@given(st.binary())
def test_a_command_travels_as_printable_text(command):
    text = pieces.encode(command)
    assert text.decode("ascii").isprintable()
    assert pieces.decode(text) == command


def test_other_output_cannot_pass_for_a_persons_keys():
    printed = b"\x1b]7770;key;ours;61\a\x1b]7770;key;other;62\a\x1b]7770;key;ours;0d\a"
    assert pieces.keys_read(printed, "ours", only_text=False) == b"a\r"
    assert pieces.keys_erased(b"^R\r\nlsi\b") == b"ls"
    assert pieces.keys_erased(b"^R\r\nls\ri\b") == b""
