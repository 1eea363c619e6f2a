import ast
import importlib.util
import inspect
import re
from pathlib import Path

import pytest

import zmxsession
from zmxsession._remote import forwarding, proxies

PACKAGE = Path(zmxsession.__file__).parent
LAYERS = [
    {"_errors", "_deadline", "_values", "_events", "_shortages", "_log"},
    {"_protocol"},
    {"_host"},
    {"_daemon"},
    {"_output"},
    {"_screen"},
    {"_input"},
    {"_dialogue", "_recorder"},
    {"_attach", "_follow", "_listing", "_wiring"},
    {"_zmx", "_session", "_remote", "_wait_any"},
    {"__init__", "_asciicast", "_spawn", "_cli", "botmux", "pytest_plugin", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
ADAPTERS = {"_asciicast", "_cli", "_spawn", "botmux", "pytest_plugin"}


def test_imports_point_downwards():
    upwards = []
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        # The built-in daemon is a program of its own, which shares the emulator.
        own = LEVEL["_screen" if "builtin" in parts else parts[0]]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                target = (node.module or "__init__").partition(".")[0]
                upwards += [(parts, target)] * (LEVEL[target] > own)
    assert upwards == []


def imported_by(path):
    """The full name of everything that a source file imports."""
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{each.name}" for each in node.names)


def test_the_adapters_import_only_public_names():
    private = []
    for path in PACKAGE.rglob("*.py"):
        adapter = path.relative_to(PACKAGE).with_suffix("").parts[0]
        allowed = {adapter, "__version__", *zmxsession.__all__}
        for name in imported_by(path) if adapter in ADAPTERS else ():
            if name.startswith("zmxsession.") and name.split(".")[1] not in allowed:
                private.append((path.name, name))
    assert private == []


def test_the_adapters_use_no_private_attribute_but_their_own():
    used, own = set(), set()
    for path in PACKAGE.rglob("*.py"):
        adapter = path.relative_to(PACKAGE).with_suffix("").parts[0]
        source = path.read_text(encoding="utf-8") if adapter in ADAPTERS else ""
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.FunctionDef(name) | ast.Attribute(ast.Name("self" | "cls"), name):
                    own.add((adapter, name))
                case ast.Attribute(attr=name) | ast.Call(
                    ast.Name(), [_, ast.Constant(str(name)), *_]
                ):
                    if re.match("_(?!_|asdict|replace)", name):  # a named tuple's are public
                        used.add((adapter, name))
    assert used - own == set()


def test_every_public_name_loads():
    assert all(getattr(zmxsession, name) for name in zmxsession.__all__)


def test_each_error_has_its_own_documented_exit_code():
    errors = zmxsession.ZmxError.__subclasses__()
    codes = {
        each.__name__: each.exit_code for each in errors if each.__name__ in zmxsession.__all__
    }
    assert len(set(codes.values())) == len(codes) == 13
    manual = (Path(__file__).parents[1] / "docs/api.md").read_text(encoding="utf-8")
    for name, code in codes.items():
        assert any(f"`{name}`" in line and f"| {code} |" in line for line in manual.splitlines())


@pytest.mark.parametrize("name", ["Zmx", "Session", "Job", "Events"])
def test_each_public_member_has_its_treatment_on_another_host(name):
    """Properties only look. A method has an effect in `EFFECTS`, or a remote version."""
    local, remote = getattr(zmxsession, name), getattr(proxies, f"Remote{name}")
    untreated = []
    for key, member in inspect.getmembers_static(local):
        if not key.startswith("_") and not isinstance(member, property):
            far = inspect.getattr_static(remote, key)
            is_written_there = inspect.unwrap(far) is not inspect.unwrap(member)
            if not (key in forwarding.EFFECTS or is_written_there or key == "output"):
                untreated.append(key)
    assert untreated == []
