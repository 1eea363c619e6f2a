"""A small Textual app, for test_textual_app.py to drive. It needs `pip install textual`."""

from textual.app import App
from textual.widgets import Button, Footer, Label, OptionList

FRUIT = ["Apples", "Pears 梨", "Plums", "Cherries 🍒", *(f"Crate {n}" for n in range(1, 30))]


class FruitShop(App):
    BINDINGS = [("q", "quit", "Quit")]
    CSS = """
    OptionList { height: 8; }
    OptionList > .option-list--option-highlighted { background: #005fd7; }
    Label, Button { margin: 0 1; }
    """

    def compose(self):
        yield OptionList(*FRUIT)
        yield Label("The basket is empty")
        yield Button("Buy", variant="success")
        yield Footer()

    def on_button_pressed(self):
        fruit = FRUIT[self.query_one(OptionList).highlighted]
        self.query_one(Label).update(f"Bought {fruit}")


if __name__ == "__main__":
    FruitShop().run()
