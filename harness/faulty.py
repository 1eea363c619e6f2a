"""A zmx of the future: the built-in daemon with one thing changed, behind a `zmx` command."""

import sys

_SCRIPT = """#!{python}
import sys
sys.path[:] = {path!r}
if sys.argv[1] == "version":
    sys.exit(print("zmx 1.1.0"))
from zmxsession._daemon.builtin import daemon, start
from zmxsession._screen.ghostty import library_path
handle = daemon.Daemon._handle
daemon.Daemon._handle = lambda self, client, tag, payload: (
    tag == {ignored} or handle(self, client, tag, payload)
)
start.main(library_path(), "1.0.2", *sys.argv[1:])
"""


def zmx_that_ignores(tag, folder):
    """The path of a zmx whose daemon drops frames with this tag. With TAIL it sends no output."""
    path = folder / "zmx"
    path.write_text(_SCRIPT.format(python=sys.executable, path=sys.path, ignored=int(tag)))
    path.chmod(0o755)
    return path
