"""`tonttu rules`: run a CLIPS program."""

from pathlib import Path
from typing import Annotated

import typer

from tonttu.cli.showing import say, warn

rules = typer.Typer(help="Run rules written in CLIPS's language.", no_args_is_help=True)


@rules.command()
def run(
    files: Annotated[list[Path], typer.Argument(help="Programs, and .fct files of facts.")],
    watch: Annotated[bool, typer.Option("--watch", help="Show each firing and change.")] = False,
    facts: Annotated[bool, typer.Option("--facts", help="List the facts at the end.")] = False,
    why_not: Annotated[
        list[str] | None, typer.Option(help="Say at the end what keeps this rule from firing.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=0, help="Stop after so many firings.")] = None,
    seconds: Annotated[
        int, typer.Option(min=0, help="Simulate so many seconds, for timers and passes.")
    ] = 0,
    strategy: Annotated[
        str, typer.Option(help="depth, breadth, lex, mea, specificity, order, priority or pass.")
    ] = "depth",
    matcher: Annotated[str, typer.Option(help="auto, rete, treat or bitvector.")] = "auto",
    seed: Annotated[int, typer.Option(help="Fixes every random choice.")] = 0,
    allow: Annotated[
        list[str] | None, typer.Option(help="Let rules reach files, the shell or python.")
    ] = None,
) -> None:
    """Load the files, reset, and fire rules until none is ready."""
    from tonttu.rules import Engine
    from tonttu.rules.language.data import read_source

    now, fired = 0.0, 0
    engine = Engine(
        clock=lambda: now, seed=seed, strategy=strategy, matcher=matcher, allow=allow or ()
    )
    fact_files = [path for path in files if path.suffix.lower() == ".fct"]
    engine.load_file(*(path for path in files if path not in fact_files))
    engine.watch(on=watch)
    engine.reset()
    for path in fact_files:
        engine.load_facts(read_source(path), path)
    while now <= seconds and fired != limit:
        fired += engine.run(None if limit is None else limit - fired)
        if engine.halted:
            break
        # Time always moves on, so that a timer of no length cannot hold the clock still.
        now = now + 1 if strategy == "pass" else max(engine.next_due(), now + 0.001)
    if not seconds and engine.next_due() < float("inf"):
        warn(f"a timer is due at {engine.next_due():g} s; --seconds lets that time pass")
    if facts:
        engine.eval("(facts)")
    for name in why_not or ():
        say(str(engine.why_not(name)))
