"""Showing progress, tables and warnings in a terminal."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Self

import typer

from tonttu.core import printable


class Bars(ExitStack):
    """A progress bar for each stage, on standard error, if that is a terminal."""

    def __enter__(self) -> Self:
        from rich.console import Console
        from rich.progress import Progress

        console = Console(stderr=True)
        self._progress = self.enter_context(
            Progress(console=console, transient=True, disable=not console.is_terminal)
        )
        return self

    def start(self, stage: str) -> Callable[[float], None]:
        """Begin a stage, and return the function that takes its share done."""
        for earlier in self._progress.task_ids:
            self._progress.update(earlier, completed=1)
        task = self._progress.add_task(stage, total=1)
        return lambda share: self._progress.update(task, completed=share)


def say(text: str = "", *, aside: bool = False) -> None:
    """Print lines, `aside` on standard error. A name in them cannot command the terminal."""
    typer.echo(printable(text, keep="\n"), err=aside)


def warn(text: str) -> None:
    """Print a warning on standard error."""
    say(f"warning: {text}", aside=True)


def show_json(result: object) -> None:
    """Print a result as JSON."""
    typer.echo(json.dumps(result, indent=2))


def show_table(header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Print a table, with numbers to the right. Text is never read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    listed, table = list(rows), Table(box=box.SIMPLE_HEAD)
    for title, cell in zip(header, listed[0], strict=True):
        table.add_column(
            Text(printable(title)), justify="left" if isinstance(cell, str) else "right"
        )
    for row in listed:
        table.add_row(*(Text(printable(x) if isinstance(x, str) else f"{x:,.1f}") for x in row))
    Console().print(table)
