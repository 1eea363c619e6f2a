"""The shells that jobs are tested in."""

import os
import re
import shutil
import subprocess

import pytest

from .programs import BASH

_OPTIONS = {"bash": BASH[1:], "zsh": ["-f"], "fish": ["-N"], "dash": [], "busybox": ["sh"]}
# More versions, such as bash 3.2 and fish 4, are named by their paths, with ":" between them.
_PROGRAMS = [*_OPTIONS, *filter(None, os.environ.get("ZMXSESSION_TEST_SHELLS", "").split(":"))]

EDITING = ("bash", "zsh", "fish")
POSIX = ("bash", "zsh", "dash", "busybox")


def kind(argv):
    return os.path.basename(argv[0])


def is_before(argv, name, *version):
    """Whether this is the named shell, and older than the version."""
    if kind(argv) != name:
        return False
    told = subprocess.run([argv[0], "--version"], capture_output=True, text=True, check=True)
    return tuple(map(int, re.search(r"(\d+)\.(\d+)", told.stdout).groups())) < version


def skip_if_drafts_are_waited_for(argv):
    if is_before(argv, "fish", 3, 5):
        pytest.skip("fish 3.4 cannot put a draft back")


def skip_without_bracketed_paste(argv):
    if is_before(argv, "bash", 5, 1):
        pytest.skip("bash before 5.1 may not show where its prompt begins")


def each(*kinds):
    """Runs a test with `argv` for each installed shell of these kinds, or of all."""
    cases = [
        pytest.param(
            [program, *_OPTIONS[kind([program])]],
            id=program,
            marks=pytest.mark.skipif(not shutil.which(program), reason="not installed"),
        )
        for program in _PROGRAMS
        if not kinds or kind([program]) in kinds
    ]
    return pytest.mark.parametrize("argv", cases)
