"""The shells that jobs are tested in."""

import os
import shutil

import pytest

from .programs import BASH

_OPTIONS = {"bash": BASH[1:], "zsh": ["-f"], "fish": ["-N"], "dash": [], "busybox": ["sh"]}
# More versions, such as bash 3.2 and fish 4, are named by their paths, with ":" between them.
_PROGRAMS = [*_OPTIONS, *filter(None, os.environ.get("ZMXSESSION_TEST_SHELLS", "").split(":"))]

EDITING = ("bash", "zsh", "fish")
POSIX = ("bash", "zsh", "dash", "busybox")


def kind(argv):
    return os.path.basename(argv[0])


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
