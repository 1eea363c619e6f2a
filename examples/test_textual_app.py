"""pytest tests of a Textual app, in which only its colour tells which item is selected."""

import re
import sys
from pathlib import Path

import pytest

pytest.importorskip("textual")

SELECTED = "#005fd7"


@pytest.fixture
def shop(zmx_session):
    app = [sys.executable, str(Path(__file__).with_name("fruit_shop.py"))]
    colours = {"COLORTERM": "truecolor", "NO_COLOR": None}
    session = zmx_session(app, size=(14, 50), extra_env=colours)
    session.wait_for("Apples", bg=SELECTED)
    return session


def test_keys_and_clicks_choose_a_fruit(shop):
    shop.press("Down")
    assert shop.wait_for("Pears 梨", bg=SELECTED).row == 2
    shop.click("Cherries")
    shop.wait_for("Cherries", bg=SELECTED)
    assert shop.screen().find(re.compile("Apples|Pears|Plums"), bg=SELECTED) is None
    shop.click("Buy")
    shop.wait_for("Bought Cherries 🍒")


def test_the_wheel_scrolls_the_list(shop):
    shop.scroll(30, at="Plums")
    shop.wait_for("Crate 29")
    assert shop.screen().find("Apples") is None
