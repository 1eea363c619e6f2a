"""Commands that give a program input or wait for it: send, keys, run and wait."""

import os
import re
import sys
import time
from typing import TYPE_CHECKING

import click

from .. import InputRefused, InvalidArgument, SessionExited, WaitTimeout
from .shared import (
    connect,
    json_option,
    name_argument,
    owner_option,
    timeout_option,
    write,
    write_json,
)

if TYPE_CHECKING:
    from .. import Job

escapes_option = click.option(
    "--escapes", is_flag=True, help="Keep colours and other escape sequences in a job's output."
)

_INPUT_LIMIT = 16 << 20  # what `Session.send` takes, so an endless input is refused early


@click.command()
@name_argument
@click.argument("text", required=False)
@click.option("--enter", is_flag=True, help="Press Enter after the text.")
@click.option("--paste", is_flag=True, help="Paste the text, so that it cannot act as keys.")
@click.option("--submit", is_flag=True, help="Paste, let the program read it, and press Enter.")
@owner_option
@timeout_option()
def send(
    name: str,
    text: str | None,
    enter: bool,
    paste: bool,
    submit: bool,
    owner: str | None,
    timeout: float,
) -> None:
    """Type TEXT, or else standard input."""
    session = connect(name, owner, timeout)
    data = sys.stdin.buffer.read(_INPUT_LIMIT + 1) if text is None else os.fsencode(text)
    if len(data) > _INPUT_LIMIT:
        raise InputRefused(f"one input is limited to {_INPUT_LIMIT} bytes: send it in parts")
    if not paste and not submit:
        return session.send(data + b"\r" * enter, timeout=timeout)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeError:
        raise InputRefused("the text to paste is not UTF-8: convert it") from None
    if submit or enter:
        return session.submit(text.removesuffix("\n").removesuffix("\r"), timeout=timeout)
    return session.paste(text, timeout=timeout)


@click.command()
@name_argument
@click.argument("names", metavar="KEY...", nargs=-1, required=True)
@owner_option
@timeout_option()
def keys(name: str, names: tuple[str, ...], owner: str | None, timeout: float) -> None:
    """Press keys, such as C-c, Up or Enter."""
    connect(name, owner, timeout).press(*names, timeout=timeout)


@click.command()
@name_argument
@click.argument("command")
@escapes_option
@click.option("--detach", is_flag=True, help="Print the job's id, and leave it running.")
@owner_option
@timeout_option(None)
@json_option
def run(
    name: str,
    command: str,
    escapes: bool,
    detach: bool,
    owner: str | None,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Run COMMAND in the session's shell, print its output as it comes, and exit with its code."""
    session, began = connect(name, owner, timeout), time.monotonic()
    job = session.start(command, timeout, escapes=escapes)
    if not detach:
        waited = int(time.monotonic() - began)  # whole seconds, for the sake of the message
        _collect(job, timeout and max(timeout - waited, 0), as_json)
    elif as_json:
        write_json({"job": job.id})
    else:
        write(job.id + "\n")


def _collect(job: "Job", timeout: float | None, as_json: bool) -> None:
    try:
        if as_json:
            result = job.wait(timeout)
            write_json({"output": result.output, "exit_code": result.exit_code})
        else:
            for text in job.output(timeout):
                write(text)
    except WaitTimeout as error:
        reason, _, last_output = str(error).partition("\n")
        hint = f"`zmxsession wait NAME --job {job.id}` collects it."
        raise WaitTimeout(f"{reason} {hint}" + f"\n{last_output}" * as_json) from None
    sys.exit(job.exit_code)


@click.command()
@name_argument
@click.option("--text", help="Wait for this text on the screen.")
@click.option("--regex", help="Wait for this regular expression on the screen.")
@click.option("--title", help="Wait for this text in the window's title.")
@click.option("--gone", is_flag=True, help="Wait for the text, expression or title to go away.")
@click.option(
    "--idle", type=click.FloatRange(min=0), metavar="SECONDS", help="Wait for a still screen."
)
@click.option(
    "--job",
    metavar="[ID]",
    is_flag=False,
    flag_value="",
    help="Collect this shell job, or the latest, as `run` would have.",
)
@escapes_option
@owner_option
@timeout_option(None)
@json_option
def wait(
    name: str,
    text: str | None,
    regex: str | None,
    title: str | None,
    gone: bool,
    idle: float | None,
    job: str | None,
    escapes: bool,
    owner: str | None,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Wait for the program to end, and exit with its code; or wait for the screen, or a job."""
    given = sum(each is not None for each in (text, regex, title, idle, job))
    if given > 1 or (gone and text is None and regex is None and title is None):
        raise click.UsageError(
            "give one of --text, --regex, --title, --idle and --job; "
            "--gone needs one of the first three"
        )
    try:
        pattern = text if regex is None else re.compile(regex, re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise click.BadParameter(str(error), param_hint="--regex") from None
    session, code = connect(name, owner, timeout), 0
    outcome: object
    if job is not None:
        if not (found := session.job(job or None, escapes=escapes)):
            raise InvalidArgument(f"session {name!r} has no job {job}".rstrip())
        return _collect(found, timeout, as_json)
    if pattern is not None:
        outcome = session.wait_for(pattern, timeout, gone=gone)
    elif title is not None:
        outcome = session.wait_until(lambda screen: (title in screen.title) != gone, timeout)
    elif idle is not None:
        outcome = session.wait_idle(idle, timeout=timeout)
    else:
        outcome = status = session.wait(timeout)
        if status.shell_code is None:
            raise SessionExited(f"session {name!r} ended, and nobody observed its status")
        code = status.shell_code
    if as_json:
        write_json(outcome)
    sys.exit(code)


COMMANDS = (send, keys, run, wait)
