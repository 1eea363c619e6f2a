"""Calls that are to time out, to be refused or to be interrupted, however loaded the machine is."""

import contextlib
import gc
import itertools
import signal
import sys
import threading

import pytest

import zmxsession

from . import eventually

#: The timeout for a call that must get some way before its time runs out.
AMPLE = 2.0
_PACKAGE = zmxsession.__path__[0]


def refused(cause, call, *arguments, timeout=0.25, **options):
    """Every such call must be refused. One names the `cause`, once the program has come to rest."""

    def names_cause():
        with pytest.raises(zmxsession.InputRefused) as refusal:
            call(*arguments, timeout=timeout, **options)
        return cause in str(refusal.value)

    eventually(names_cause)


@contextlib.contextmanager
def ctrl_c_once(condition=lambda: True):
    """Interrupts the block when `condition()` holds and the block is waiting. It must raise."""
    caller, done = threading.get_ident(), threading.Event()

    def place():
        frame = sys._current_frames()[caller]
        return frame.f_code.co_filename, frame.f_lineno

    def is_waiting():
        before = place()
        return not done.wait(0.05) and place() == before and before[0].startswith(_PACKAGE)

    def strike():
        eventually(lambda: done.is_set() or (condition() and is_waiting()))
        if not done.is_set():
            signal.pthread_kill(caller, signal.SIGINT)

    thread = threading.Thread(target=strike)
    gc.disable()  # a finalizer would swallow the interrupt
    try:
        with pytest.raises(KeyboardInterrupt):
            thread.start()
            yield
    finally:
        done.set()
        thread.join()
        gc.enable()


def ctrl_c_at_each_moment(call):
    """Interrupts `call()` ever later, until it gets through. Returns the errors."""
    call()  # so that it has nothing left to import
    errors = []

    def strike(frame, event, _):
        if event in ("call", "c_return") and next(countdown) == 0:
            raise KeyboardInterrupt

    while True:
        countdown = itertools.count(len(errors), -1)
        gc.disable()  # a finalizer would swallow the interrupt
        sys.setprofile(strike)
        try:
            call()
            break
        except KeyboardInterrupt as error:
            errors.append(error)
        finally:
            sys.setprofile(None)
            gc.enable()
    assert len(errors) > 20
    return errors
