"""A bot that learns from the window's title when an agent's turn ends, and saves a picture of it.

Run it with a file name: `python title_bot.py turn.png`. It needs the extra `images`.
"""

import sys
from pathlib import Path

from zmxsession import Session

# Stands in for an agent's command-line tool, which says in its title whether it is working.
AGENT = r"""
import time
while True:
    prompt = input("\033]2;Ready\a\033[1;36m>\033[0m ")
    print("\033]2;Working\a", end="")
    for step in ("Reading the code", "Running the tests", f"Done: {prompt}"):
        print("\033[32m●\033[0m", step, flush=True)
        time.sleep(0.1)
"""


def turn(agent, prompt):
    """Submit a prompt, and return the screen at the end of the turn."""
    before = agent.wait_until(lambda screen: screen.title == "Ready")
    agent.submit(prompt)
    # The title says Ready before the turn too, and a short turn can pass between two looks. So
    # also ask for something that only the turn's end shows: here, a prompt further down.
    return agent.wait_until(
        lambda screen: screen.title == "Ready" and screen.cursor[0] > before.cursor[0] + 1
    )


with Session.open("title-bot", [sys.executable, "-c", AGENT], size=(8, 50)) as agent:
    screen = turn(agent, "fix the failing test")
    Path(sys.argv[1]).write_bytes(screen.png())
    print(screen.text)
    agent.kill()
