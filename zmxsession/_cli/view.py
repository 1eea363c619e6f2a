"""Commands that only read: screen, history, tail and record."""

import codecs
import os
import select
import stat
import sys
import threading
from collections.abc import Callable

import click

from .shared import (
    connect,
    create_private,
    json_option,
    name_argument,
    owner_option,
    timeout_option,
    write,
    write_json,
)

_PAGE = """<!DOCTYPE html>
<html>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
</head>
<body style="background: #1d1f21; color: #c5c8c6">
{body}
</body>
</html>
"""

since_option = click.option(
    "--since",
    type=click.IntRange(min=0),
    metavar="POSITION",
    help="Start after this position; 0 is the beginning.  [default: now]",
)


@click.command()
@name_argument
@owner_option
@timeout_option()
@json_option
def screen(name: str, owner: str | None, timeout: float, as_json: bool) -> None:
    """Print the screen."""
    shown = connect(name, owner, timeout).screen(timeout=timeout)
    if as_json:
        write_json(shown)
    else:
        write("".join(line + "\n" for line in shown.lines))


@click.command()
@name_argument
@click.option(
    "--format", type=click.Choice(["plain", "vt", "html"]), default="plain", show_default=True
)
@owner_option
@timeout_option()
@json_option
def history(name: str, format: str, owner: str | None, timeout: float, as_json: bool) -> None:
    """Print the scrollback as text, VT sequences or an HTML page."""
    text = connect(name, owner, timeout).history(format, timeout=timeout)
    if format == "html":
        import html

        text = _PAGE.format(title=html.escape(name), body=text)
    if as_json:
        write_json({"format": format, "text": text})
    else:
        write(text + "\n" if format == "plain" and text else text)


@click.command()
@name_argument
@since_option
@owner_option
@json_option
def tail(name: str, since: int | None, owner: str | None, as_json: bool) -> None:
    """Print output as it comes, until the program ends."""
    from .. import Exited, Gap, Output

    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    session = connect(name, owner)
    events = session.events(Output, Gap, Exited, since=since)
    unread = _on_closed_pipe(session.close)
    for event in events:
        match event, as_json:
            case Output(data), False:
                write(data)
            case Output(data), True:
                text = decoder.decode(data)
                # The start of a split character is not printed yet, so a resume must read it again.
                position = event.position - len(decoder.getstate()[0])
                write_json({"event": "output", "text": text, "position": position})
            case Gap(), False:
                click.echo("zmxsession: some output was lost here", err=True)
            case Gap(), True:
                decoder.reset()
                write_json({"event": "gap", "position": event.position})
            case Exited(status), True:
                write_json({"event": "exited", "status": status, "position": event.position})
    if unread.is_set():
        raise BrokenPipeError


def _on_closed_pipe(then: Callable[[], object]) -> threading.Event:
    """Once nobody reads our output, set the returned event and call `then`.

    In `tail | grep -m1 READY`, the write that would fail may be hours away.
    """
    output, closed = sys.stdout.fileno(), threading.Event()

    def watch() -> None:
        poll = select.poll()
        poll.register(output, 0)  # only an error or a hang-up ends the wait
        poll.poll()
        closed.set()
        then()

    if stat.S_ISFIFO(os.fstat(output).st_mode):
        threading.Thread(target=watch, name="zmxsession-pipe", daemon=True).start()
    return closed


@click.command()
@name_argument
@click.argument("file", type=click.Path(dir_okay=False))
@since_option
@click.option("--follow/--no-follow", default=True, help="Go on recording, or stop at the present.")
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@owner_option
def record(
    name: str, file: str, since: int | None, follow: bool, overwrite: bool, owner: str | None
) -> None:
    """Record an asciicast, until the program ends or Ctrl-C."""
    from .. import write_asciicast

    session = connect(name, owner)
    with create_private(file, overwrite) as cast:
        write_asciicast(session, cast, since=since, follow=follow)


COMMANDS = (screen, history, tail, record)
