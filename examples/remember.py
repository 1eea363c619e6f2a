"""Run this twice: the Python REPL that the first run starts is still there for the second."""

import sys

from zmxsession import Session

with Session.open("remember", [sys.executable, "-q"]) as repl:
    if repl.created:
        repl.ask("answer = 6 * 7", until=">>> ")
        print("Set `answer` in a new REPL. Run this again, or `zmxsession attach remember`.")
    else:
        print("The REPL still has answer =", repl.ask("answer", until=">>> "))
