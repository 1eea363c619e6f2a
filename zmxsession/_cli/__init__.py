"""The `zmxsession` command."""

import gc
import os
import signal
import sys
from typing import Any

import click

from .. import __version__
from .._errors import ZmxError
from . import drive, manage, view
from .shared import printable


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        for name, mode in (("stdin", "r"), ("stdout", "w")):
            if getattr(sys, name) is None:  # closed by the shell, as with `>&-`
                setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
        try:
            try:
                return super().invoke(ctx)
            finally:
                gc.freeze()  # spares the exit a collection that takes longer than most commands
                sys.stdout.flush()
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python complains as it exits
            ctx.exit(128 + signal.SIGPIPE)
        except (ZmxError, OSError) as error:
            click.echo(f"zmxsession: {printable(str(error).splitlines()[0])}", err=True)
            ctx.exit(getattr(error, "exit_code", 1))


@click.group(cls=_Group, commands=[*manage.COMMANDS, *drive.COMMANDS, *view.COMMANDS])
@click.option("--builtin", is_flag=True, help="Create sessions with the built-in daemon.")
@click.version_option(__version__)
@click.pass_context
def main(ctx: click.Context, builtin: bool) -> None:
    """Drive programs in persistent zmx terminal sessions."""
    from .._zmx import Zmx

    ctx.obj = Zmx(builtin=builtin or None)
