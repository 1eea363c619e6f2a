import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import zmxsession
from harness import running


@pytest.mark.one_dialect
def test_a_failure_shows_the_screens_and_nothing_is_left(zmx, pytester):
    pytester.makepyfile("""
        from zmxsession import Session
        def test_it(zmx_session, zmx_server):
            first = zmx_session(["sh", "-c", "echo $((6 * 7)); cat"])
            with Session.create("own", ["sh", "-c", "echo $((7 * 8))"], zmx=zmx_server) as own:
                own.wait()
            first.expect("42")
            zmx_session(["sh", "-c", "echo secret; cat"], keep=0).expect("secret")
            killed = zmx_session(["sh", "-c", "echo last words; cat"], name="killed")
            killed.expect("words")
            killed.kill()
            print("made", first.pid, zmx_server.socket_dir)
            assert False
    """)
    result = pytester.runpytest_subprocess("-n", "1")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*zmx screen: test-1*", "42", "*zmx screen: own*", "56"])
    pid, folder = re.search(r"made (\d+) (\S+)", result.stdout.str()).groups()
    assert (running(int(pid)), Path(folder).exists(), zmx.list()) == (False, False, [])

    (saved,) = pytester.path.glob("zmx-failures/test_it-*")
    assert {each.stem for each in saved.glob("[!.]*")} == {"test-1", "own", "killed"}
    assert ">last words</text>" in (saved / "killed.svg").read_text()
    for name, text in {"test-1": "42", "own": "56"}.items():
        assert f">{text}</text>" in (saved / f"{name}.svg").read_text()
        header, *events = map(json.loads, (saved / f"{name}.cast").read_text().splitlines())
        assert (header["width"], "".join(event[2] for event in events)) == (120, text + "\r\n")


@pytest.mark.one_dialect
def test_a_place_that_cannot_be_written_costs_only_the_files(zmx, pytester):
    pytester.makepyfile("""
        def test_it(zmx_session):
            zmx_session(["echo", "shown"]).wait_for("absent")
    """)
    result = pytester.runpytest_subprocess("--zmx-failures", "/dev/null/folder")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*zmx screen: test-1*", "shown", "(not saved: *"])


@pytest.mark.one_dialect
def test_each_session_of_one_name_is_shown(zmx, pytester):
    pytester.makepyfile("""
        from zmxsession import Session
        def test_it(zmx_session, zmx_server):
            zmx_session(["echo", "first"], name="app").wait()
            with Session.create("app", ["echo", "second"], zmx=zmx_server) as again:
                again.wait_for("absent")
    """)
    result = pytester.runpytest_subprocess()
    result.stdout.fnmatch_lines(["*zmx screen: app -*", "first", "*zmx screen: app.*", "second"])
    assert len(list(pytester.path.glob("zmx-failures/*/app*.svg"))) == 2


@pytest.mark.one_dialect
def test_a_failed_tests_patches_do_not_end_the_run(zmx, pytester):
    pytester.makepyfile("""
        from unittest import mock
        def test_it(zmx_session, monkeypatch):
            zmx_session(["cat"])
            monkeypatch.setattr("builtins.open", mock.mock_open())
            assert False
        def test_next():
            pass
    """)
    pytester.runpytest_subprocess().assert_outcomes(failed=1, passed=1)


def modules_after(statement, *options):
    source = f"import sys; {statement}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, *options, "-c", source], text=True).split())


def test_the_plugin_loads_nothing_else():
    added = modules_after("import zmxsession.pytest_plugin") - modules_after("import pytest")
    assert added == {"zmxsession", "zmxsession.pytest_plugin"}


def test_a_spawns_finalizer_finds_psutil_whole():
    assert "psutil" in modules_after("from zmxsession import spawn")


def test_slow_imports_wait_until_they_are_needed():
    slow = {"psutil", "pexpect", "pyghostty", "subprocess", "asyncio"}
    assert not slow & modules_after("import zmxsession._cli; from zmxsession import Session")
    home = str(Path(zmxsession.__file__).parents[1])
    recorder = modules_after(
        f"sys.path += [{home!r}]; import zmxsession._recorder.supervisor", "-IS"
    )
    assert not (slow | {"attrs", "re", "typing"}) & recorder
