"""Commands that treat the screen as a person does: screenshot, click and scroll."""

import os
from collections.abc import Callable
from typing import Any

import click

from .shared import connect, create_private, name_argument, owner_option, timeout_option


def _place_options(command: Callable[..., Any]) -> Callable[..., Any]:
    text = click.option("--text", help="Wait for this text on the screen, and point at it.")
    at = click.option("--at", type=(int, int), metavar="ROW COLUMN", help="A cell, from 0 0.")
    return text(at(command))


@click.command()
@name_argument
@click.argument("file", type=click.Path(dir_okay=False))
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@owner_option
@timeout_option()
def screenshot(name: str, file: str, overwrite: bool, owner: str | None, timeout: float) -> None:
    """Save a picture of the screen. FILE ends in .svg or .png."""
    kind = os.path.splitext(file)[1].lower()
    if kind not in (".svg", ".png"):
        raise click.BadParameter("it must end in .svg or .png", param_hint="FILE")
    screen = connect(name, owner, timeout).screen(timeout=timeout)
    try:
        picture = screen.svg().encode() if kind == ".svg" else screen.png()
    except ImportError as error:
        raise click.ClickException(str(error)) from None
    with create_private(file, overwrite) as opened:
        opened.buffer.write(picture)


@click.command("click")
@name_argument
@_place_options
@click.option("--button", type=click.Choice(["left", "middle", "right"]), default="left")
@owner_option
@timeout_option()
def click_mouse(
    name: str,
    text: str | None,
    at: tuple[int, int] | None,
    button: str,
    owner: str | None,
    timeout: float,
) -> None:
    """Click on some text, or on a cell."""
    if (target := at or text) is None or (at and text):
        raise click.UsageError("give one of --text and --at")
    connect(name, owner, timeout).click(target, button, timeout=timeout)


@click.command(context_settings={"ignore_unknown_options": True})  # so that -3 is a number
@name_argument
@click.argument("lines", type=int)
@_place_options
@owner_option
@timeout_option()
def scroll(
    name: str,
    lines: int,
    text: str | None,
    at: tuple[int, int] | None,
    owner: str | None,
    timeout: float,
) -> None:
    """Turn the mouse wheel down by LINES steps, or up if that is negative."""
    if at and text:
        raise click.UsageError("give only one of --text and --at")
    connect(name, owner, timeout).scroll(lines, at or text, timeout=timeout)


COMMANDS = (screenshot, click_mouse, scroll)
