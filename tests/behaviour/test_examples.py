"""The scripts in examples/ and the Python in the manual, run as a user would."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "```python" in page.read_text() and page.name != "remote.md"  # tests/remote runs that one
]


def output_of(*arguments, cwd=None):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=cwd)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def test_the_repl_outlives_the_script_and_the_first_attach_shows_it(zmx, person):
    assert "new REPL" in output_of(ROOT / "examples/remember.py")
    assert output_of(ROOT / "examples/remember.py") == "The REPL still has answer = 42\n"
    person("remember", sees="42")


@pytest.mark.one_dialect
def test_the_pexpect_script(zmx):
    assert (
        output_of(ROOT / "examples/from_pexpect.py") == "Logged in as Ada\nIt ended with code 0\n"
    )
    assert zmx.list() == []


@pytest.mark.one_dialect
def test_the_title_bot(zmx, tmp_path):
    shown = output_of(ROOT / "examples/title_bot.py", tmp_path / "turn.png")
    assert shown.endswith("Done: fix the failing test\n>\n")
    assert (tmp_path / "turn.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.one_dialect
def test_the_worker_pool(zmx):
    report = output_of(ROOT / "examples/worker_pool.py")
    assert report.count("killed after 1000 lines; has all 30000, each once") == 3
    assert zmx.list() == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.one_dialect
def test_the_manual(zmx, page, tmp_path):
    """A page's blocks run in order, as one file."""
    source = "\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text()))
    (tmp_path / "test_page.py").write_text(source)
    runner = ["-m", "pytest", "-p", "no:cacheprovider"] if "def test_" in source else []
    output_of(*runner, "test_page.py", cwd=tmp_path)
