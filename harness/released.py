"""Version 0.1.0, from the repository's history: what it stored must keep opening."""

import importlib.util
import io
import subprocess
import sys
import tarfile
from pathlib import Path

FORMAT_1 = "9d7a57e"


def unpack(commit, folder):
    """Put that commit's package in a folder. Returns False without git or without the history."""
    command = ["git", "-C", Path(__file__).parents[1], "archive", commit, "zmxsession"]
    try:
        archive = subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return False
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
    return True


def load(commit, folder):
    """Import that commit's package under a name of its own, beside today's."""
    if not unpack(commit, folder):
        raise RuntimeError(f"this needs git, and commit {commit} in the repository's history")
    name = f"zmxsession_{commit}"
    spec = importlib.util.spec_from_file_location(name, Path(folder, "zmxsession/__init__.py"))
    package = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return package
