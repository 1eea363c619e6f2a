"""Some modules repeat a constant, because importing it would be slow or would cross a layer."""

import inspect

import pytest

from zmxsession import Session, _deadline
from zmxsession._cli import drive, manage, shared
from zmxsession._daemon.builtin import start
from zmxsession._input import keys, turn
from zmxsession._protocol import frames, lifecycle
from zmxsession._recorder import launcher
from zmxsession._screen import emulator
from zmxsession.botmux import Worker, _worker


def default_of(function, name):
    return inspect.signature(function).parameters[name].default


NEW = {option.name: option.default for option in manage.new.params}
KEEP = default_of(Session.create, "keep")
COPIES = {
    "the launcher's GO": (launcher._GO, lifecycle.GO),
    "the launcher's HELD": (launcher._HELD, lifecycle.HELD),
    "the built-in daemon's size": (start._SIZE, frames.DEFAULT_SIZE),
    "the paste mode": (keys.BRACKETED_PASTE, emulator.BRACKETED_PASTE),
    "the command's timeout": (shared._TIMEOUT, _deadline.TIMEOUT),
    "the command's input limit": (drive._INPUT_LIMIT, turn.INPUT_LIMIT),
    "the command's size": (NEW["size"], "{}x{}".format(*frames.DEFAULT_SIZE)),
    "the command's keep": (NEW["keep"], KEEP),
    "botmux's keep": (default_of(Worker.start, "keep"), KEEP),
    "botmux's double press": (_worker._DOUBLE_PRESS, keys.DOUBLE_PRESS),
}


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_equals_its_original(name):
    copy, original = COPIES[name]
    assert copy == original
