"""Commands about sessions as a whole: doctor, new, list, attach and kill."""

from __future__ import annotations

import re
import sys
import time
from typing import TYPE_CHECKING, Any

import click

from .. import SessionNotFound, ZmxError
from .shared import (
    complete_name,
    connect,
    json_option,
    owner_option,
    printable,
    timeout_option,
    write,
    write_json,
    write_table,
)

if TYPE_CHECKING:
    from .. import SessionInfo, Zmx

_TITLE_SHOWN = 60  # characters in a table; the JSON has them all


def _pairs(
    _context: click.Context, _option: click.Parameter, words: tuple[str, ...]
) -> dict[str, str]:
    if not all("=" in word for word in words):
        raise click.BadParameter("expected KEY=VALUE")
    return dict(word.split("=", 1) for word in words)


def _size(_context: click.Context, _option: click.Parameter, text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d{1,9})[xX×,](\d{1,9})", text)):
        raise click.BadParameter("expected ROWSxCOLUMNS, such as 24x120")
    return int(found[1]), int(found[2])


@click.command()
@timeout_option(10)
@json_option
@click.pass_obj
def doctor(zmx: Zmx, timeout: float, as_json: bool) -> None:
    """Check zmx and the daemons, and try each ability in a throwaway session."""
    from .trial import ABILITIES, try_abilities

    report: dict[str, Any] = {"binary": None, "version": None}
    report |= {"socket_dir": zmx.socket_dir, "socket_dir_source": zmx.socket_dir_source}
    abilities = dict.fromkeys(ABILITIES, "not tried")
    problems, code = [], 0
    try:
        probe = zmx.probe(timeout=timeout)
        report |= {"binary": probe.binary, "version": probe.version}
        for ability, cause in try_abilities(zmx, timeout).items():
            abilities[ability] = "failed" if cause else "ok"
            problems += [f"{ability}: {cause}"] if cause else []
    except ZmxError as error:
        problems, code = [str(error)], error.exit_code
    try:
        rows = zmx.list()
    except ZmxError as error:
        rows, problems = [], list(dict.fromkeys([*problems, str(error)]))
    problems += [f"{row.name}: {row.problem}" for row in rows if row.problem]
    report["sessions"] = len(rows)
    if as_json:
        write_json(report | {"abilities": abilities, "problems": problems})
    else:
        facts = [(key, "-" if value is None else value) for key, value in report.items()]
        write_table([*facts, *abilities.items(), *(("problem", each) for each in problems)])
    sys.exit(code or int(bool(problems)))


@click.command()
@click.argument("name")
@click.argument("argv", nargs=-1, required=True)
@click.option("--cwd", type=click.Path(), help="The program's directory.")
@click.option(
    "--env",
    "extra_env",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_pairs,
    help="Add a variable.",
)
@click.option("--size", default="24x120", show_default=True, metavar="ROWSxCOLUMNS", callback=_size)
@click.option(
    "--keep",
    default=32 << 20,
    metavar="BYTES",
    help="Output to keep on disk; 0 for none.  [default: 32 MiB]",
)
@click.option("--owner", help="An identity for later commands to check.")
@click.option(
    "--label", "labels", multiple=True, metavar="KEY=VALUE", callback=_pairs, help="Set a label."
)
@timeout_option()
@json_option
@click.pass_obj
def new(zmx: Zmx, /, name: str, argv: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Start a program in a new session: new NAME -- ARGV..."""
    from .. import Session

    with Session.create(name, argv, zmx=zmx, **options) as session:
        if as_json:
            write_json({"name": session.name, "pid": session.pid})


@click.command("list")
@json_option
@click.pass_obj
def list_sessions(zmx: Zmx, as_json: bool) -> None:
    """List the sessions."""
    rows = zmx.list(titles=True)
    if as_json:
        write_json(rows)
    else:
        heading = ("NAME", "STATE", "PID", "CLIENTS", "AGE", "LABELS", "TITLE")
        write_table([heading, *((*_cells(row), (row.title or "")[:_TITLE_SHOWN]) for row in rows)])


def _cells(row: SessionInfo) -> tuple[object, ...]:
    code = row.status.shell_code if row.status else None
    state = row.state.value + ("" if code is None else f" ({code})")
    labels = [f"{key}={value}" for key, value in sorted(row.labels.items())]
    labels += [f"(owner {row.owner})"] if row.owner else []
    age = "-"
    if row.created is not None:
        seconds = max(int(time.time()) - row.created, 0)
        units = ((86400, "d"), (3600, "h"), (60, "m"))
        age = next((f"{seconds // n}{unit}" for n, unit in units if seconds >= n), f"{seconds}s")
    return row.name, state, row.pid or "-", row.clients, age, " ".join(labels)


@click.command()
@click.argument("name", required=False, shell_complete=complete_name)
@owner_option
@click.pass_obj
def attach(zmx: Zmx, name: str | None, owner: str | None) -> None:
    """Put this terminal on a session. Ctrl-\\ leaves."""
    zmx.attach(name or _choose(zmx), owner=owner)


def _choose(zmx: Zmx) -> str:
    rows = [row for row in zmx.list() if row.state.value == "alive" and not row.problem]
    if not rows:
        raise SessionNotFound(f"no live session in {zmx.socket_dir}: create one, or check ZMX_DIR")
    write_table([(number, *_cells(row)) for number, row in enumerate(rows, 1)])
    try:
        choice: int = click.prompt("Attach to", default=1, type=click.IntRange(1, len(rows)))
    except click.Abort:
        write("\n")
        raise KeyboardInterrupt from None
    return rows[choice - 1].name


@click.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True, shell_complete=complete_name)
@owner_option
@timeout_option()
def kill(names: tuple[str, ...], owner: str | None, timeout: float) -> None:
    """End sessions and all their processes."""
    code = 0
    for name in names:
        try:
            with connect(name, owner, timeout) as session:
                session.kill(timeout=timeout)
        except ZmxError as error:  # the other sessions are still killed
            click.echo(f"zmxsession: {printable(str(error))}", err=True)
            code = code or error.exit_code
    sys.exit(code)


COMMANDS = (doctor, new, list_sessions, attach, kill)
