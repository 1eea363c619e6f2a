"""A pytest test of a full-screen program. `zmx_session` comes with zmxsession."""

import sys

MENU = """
import curses

def main(window, items=("apples", "pears", "plums"), chosen=0):
    while True:
        for row, item in enumerate(items):
            window.addstr(row, 0, ("> " if row == chosen else "  ") + item)
        key = window.getkey()
        if key == "\\n":
            return items[chosen]
        chosen = (chosen + (key == "KEY_DOWN") - (key == "KEY_UP")) % len(items)

print("You chose", curses.wrapper(main))
"""


def test_arrow_keys_choose_from_the_menu(zmx_session):
    menu = zmx_session([sys.executable, "-c", MENU], size=(10, 40))
    menu.wait_for("plums")
    menu.press("Down")
    menu.wait_for("> pears")
    assert menu.screen().lines == ("  apples", "> pears", "  plums")
    menu.press("Enter")
    menu.expect("You chose pears")
    assert menu.wait(timeout=10).code == 0
