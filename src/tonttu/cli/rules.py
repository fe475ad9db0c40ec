"""`tonttu rules`."""

import typer

rules = typer.Typer(help="Not built yet.")
