"""The `tonttu` command: parse, call, show.

Commands import what they need when they run, so that `tonttu --help` stays quick.
"""

import atexit
import gc
import sys
from typing import Annotated

import typer

from tonttu.cli.ask import ask
from tonttu.cli.demo import demo
from tonttu.cli.elicit import elicit
from tonttu.cli.goal import goal
from tonttu.cli.infer import infer
from tonttu.cli.init import init
from tonttu.cli.learn import learn
from tonttu.cli.plan import plan
from tonttu.cli.replay import replay
from tonttu.cli.rules import rules
from tonttu.cli.run import run
from tonttu.cli.solve import solve
from tonttu.cli.suggest import suggest
from tonttu.cli.tree import tree
from tonttu.cli.why import why
from tonttu.core import TonttuError

app = typer.Typer(
    help="A decision engine for smart homes, and the engines under it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo,
    init,
    learn,
    replay,
    suggest,
    run,
    why,
    ask,
    goal,
    infer,
    plan,
    solve,
    elicit,
    tree,
):
    app.command()(command)
app.add_typer(rules, name="rules")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"tonttu {version('tonttu')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command line. Bad input ends it with one line on standard error."""
    atexit.register(gc.freeze)  # On leaving, Python would search all of Numba for garbage.
    try:
        app(prog_name="tonttu")
    except TonttuError as error:
        sys.exit(f"error: {error}")
