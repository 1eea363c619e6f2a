"""The docstrings and the manual cover all that is public. test_examples.py runs their examples."""

import inspect
import re
from pathlib import Path

import pytest

import zmxsession
from zmxsession import botmux, pytest_plugin
from zmxsession._cli import main
from zmxsession._remote.ssh import PROTOCOL

ROOT = Path(__file__).parents[1]

#: Users get these from the library, so their constructors need no explanation.
NOT_CONSTRUCTED = {"Session", "Job", "Events", "State", "Worker", "SessionFactory"}
#: Arguments of Python, of exceptions and of pytest, and the private fields of values.
NOT_EXPLAINED = {"self", "cls", "message", "request", "cells", "Result.printed", "Result.size"}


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


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", read(page))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"(?m)^\| \[.+\]\(docs/(.+)\) \|", read("README.md")))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}


@pytest.mark.parametrize(("module", "page"), [(zmxsession, "api"), (botmux, "botmux")])
def test_the_reference_has_every_public_name(module, page):
    words = set(re.findall(r"\w+", " ".join(re.findall("`(.+?)`", prose(f"docs/{page}.md")))))
    wanted = set(module.__all__)
    for name, thing in public(module, wanted - {"spawn", "Bot"}):  # pexpect's names, and botmux's
        wanted |= {name.rpartition(".")[2], *parameters(name, thing)}
    assert wanted - words == set()


def test_the_architecture_gives_the_present_protocol_between_hosts():
    assert set(re.findall(r"\d+\.\d+/\d+", read("docs/architecture.md"))) == {PROTOCOL}


def options(command):
    return {
        name
        for each in command.params
        for name in (*each.opts, *each.secondary_opts)
        if name.startswith("--")
    }


def test_the_commands_page_matches_the_options():
    page = read("docs/command.md")
    own = dict(re.findall(r"(?m)^\| `([a-z]+)(.*)", page))
    shared = dict(re.findall(r"(?m)^\| `(--[a-z]+).* \| .* \| (.*) \|$", page))
    assert sorted(own) == main.list_commands(None)
    for name, command in main.commands.items():
        described = set(re.findall(r"--[a-z-]+", own[name]))
        described |= {option for option, without in shared.items() if f"`{name}`" not in without}
        assert described == options(command), name
    assert options(main) <= set(re.findall(r"--[a-z-]+", page))
