"""Arguments and output that several commands share."""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, TextIO, TypeVar

import click

from .. import ZmxError

if TYPE_CHECKING:
    from .. import Screen, Session

_COMPLETION_TIMEOUT = 0.2  # the Tab key must not hang on a stuck daemon
_LEAST_CONNECT_WAIT = 1  # `--timeout 0` means not to wait for the program, but still to connect
_TIMEOUT = 30.0
_Command = TypeVar("_Command", bound=Callable[..., Any])


def complete_name(context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    from .. import Zmx

    if context.find_root().params.get("host"):  # a login is too slow for the Tab key
        return []
    try:
        names = [row.name for row in Zmx().list(timeout=_COMPLETION_TIMEOUT)]
    except ZmxError:
        return []
    return [name for name in names if name.startswith(start) and name.isprintable()]


name_argument = click.argument("name", shell_complete=complete_name)
owner_option = click.option("--owner", help="Refuse a session that is not this owner's.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def timeout_option(default: float | None = _TIMEOUT) -> Callable[[_Command], _Command]:
    shown = f"{default:g}" if default else "no limit"
    text = f"Seconds to wait.  [default: {shown}]"
    return click.option("--timeout", type=click.FloatRange(min=0), default=default, help=text)


def connect(name: str, owner: str | None, timeout: float | None = None) -> Session:
    """A handle that is closed when the command ends."""
    from .. import Session

    context = click.get_current_context()
    least = _TIMEOUT if context.find_root().params.get("host") else _LEAST_CONNECT_WAIT
    wait = _TIMEOUT if timeout is None else max(timeout, least)  # a login can take seconds
    return context.with_resource(Session.connect(name, owner=owner, zmx=context.obj, timeout=wait))


def write(text: str | bytes) -> None:
    """Print as UTF-8 whatever the locale, and with escapes intact, which click would strip."""
    sys.stdout.buffer.write(text.encode(errors="replace") if isinstance(text, str) else text)
    sys.stdout.buffer.flush()


def write_json(value: object) -> None:
    import json

    import attrs

    from .. import Screen

    def plain(each: Any) -> Any:
        if isinstance(each, Screen):
            public = attrs.asdict(each, filter=lambda field, _: not field.name.startswith("_"))
            return public | {"styles": list(_styled_runs(each))}
        return attrs.asdict(each) if attrs.has(type(each)) else each.value

    write(json.dumps(value, default=plain) + "\n")


def _styled_runs(screen: Screen) -> Iterator[dict[str, object]]:
    """Each run of cells in one style, with the parts of it that are not the default."""
    for row in range(screen.size[0]):
        cells = [(column, screen.cell(row, column)) for column in range(screen.size[1])]
        for _, group in itertools.groupby(cells, lambda each: each[1][1:]):
            columns, run = zip(*group, strict=True)
            fields = run[0]._replace(text=None)._asdict().items()
            if style := {
                key: each for key, each in fields if each is not None and each is not False
            }:
                text = "".join(cell.text for cell in run)
                yield {"row": row, "column": columns[0], "text": text, **style}


def create_private(file: str, overwrite: bool) -> TextIO:
    """Open a command's FILE so that only this user can read it, a line at a time."""
    if os.path.lexists(file) and not overwrite:
        raise click.BadParameter("it exists: pass --overwrite to replace it", param_hint="FILE")
    mode: Literal["w", "x"] = "w" if overwrite else "x"
    return open(file, mode, 1, "utf-8", opener=lambda path, flags: os.open(path, flags, 0o600))


def printable(text: str) -> str:
    """`text` with anything that could steer a terminal spelled out."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _width(text: str) -> int:
    if text.isascii():  # which spares most calls a slow import
        return len(text)
    from wcwidth import wcswidth

    return wcswidth(text)


def write_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell + " " * (most - _width(cell)) for cell, most in zip(row, widths, strict=True)
        )
        write("  ".join(padded).rstrip() + "\n")
