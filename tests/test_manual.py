"""The docstrings and the manual cover all that is public. test_examples.py runs their examples."""

import inspect
import re

import zmxsession
from zmxsession import botmux, pytest_plugin

#: Users get these from the library, so their constructors need no explanation.
NOT_CONSTRUCTED = {"Session", "Job", "Events", "State", "Worker", "SessionFactory"}
#: Arguments of Python, of exceptions and of pytest, and the private fields of values.
NOT_EXPLAINED = {"self", "cls", "message", "request", "frame", "Result.printed", "Result.size"}


def public(module, names):
    """The name and the object of each class, call and property."""
    for name in names:
        thing = inspect.unwrap(getattr(module, name))
        if inspect.isclass(thing) or inspect.isfunction(thing):
            yield name, thing
        for key in vars(thing) if inspect.isclass(thing) else ():
            member = getattr(thing, key, None)
            is_call = inspect.isroutine(member) or isinstance(member, property)
            if is_call and (key == "__call__" or not key.startswith("_")):
                yield f"{name}.{key}", member


def parameters(name, thing):
    if name in NOT_CONSTRUCTED or not callable(thing):
        return []
    if inspect.isclass(thing) and inspect.isfunction(thing.__init__):
        thing = thing.__init__
    elif inspect.isclass(thing) and issubclass(thing, Exception):
        return []
    found = inspect.signature(thing).parameters
    return [each for each in found if NOT_EXPLAINED.isdisjoint({each, f"{name}.{each}"})]


def test_docstrings_explain_every_parameter_and_field():
    fixtures = ["SessionFactory", "zmx_options", "zmx_server", "zmx_session"]
    gaps = []
    for name, thing in [
        *public(zmxsession, zmxsession.__all__),
        *public(botmux, botmux.__all__),
        *public(pytest_plugin, fixtures),
    ]:
        if not thing.__doc__:
            gaps.append(name)
        for each in parameters(name, thing):
            if not re.search(rf"(?m)`{each}[`(]|^ +{each}: ", thing.__doc__ or ""):
                gaps.append(f"{name}({each})")
    assert gaps == []
