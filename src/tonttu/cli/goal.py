"""`tonttu goal`: start one of the home's goals in the running service, and follow it."""

import time
from typing import Annotated, Any

import typer

from tonttu.cli.api import PAGE_URL, Api, PageUrl
from tonttu.cli.options import AsJson
from tonttu.cli.page import PageTokenFile
from tonttu.cli.showing import say, show_json
from tonttu.core import InputError, did_you_mean

NOT_REACHED = 3  # The exit code.
_POLL_S = 0.3


def goal(
    name: Annotated[str | None, typer.Argument(help="Without it, the goals are listed.")] = None,
    stop: Annotated[bool, typer.Option("--stop", help="Stop it, and free its lights.")] = False,
    wait: Annotated[bool, typer.Option(help="Follow the goal until it ends.")] = True,
    url: PageUrl = PAGE_URL,
    token_file: PageTokenFile = None,
    as_json: AsJson = False,
) -> None:
    """Start a goal of home.toml in the running service.

    The exit code is 3 if the goal failed, was stopped by something else, or is in shadow mode.
    """
    if stop and name is None:
        raise typer.BadParameter("--stop needs the name of a goal")
    page = Api(url, token_file)
    goals = page.ask("goals")
    if name is None:
        _list(goals, as_json)
        return
    if name not in goals:
        hint = did_you_mean(name, goals) or " 'tonttu goal' lists them."
        raise InputError(f"there is no goal {name!r}.{hint}")
    progress, told = page.ask("goals/stop" if stop else "goals/start", {"name": name}), 0
    while True:
        for step in () if as_json or stop else progress["done"][told:]:
            say(f"done: {step}")
        told = len(progress["done"])
        if not (wait and progress["status"] == "running"):
            break
        time.sleep(_POLL_S)
        progress = page.ask("goals").get(name) or {**progress, "status": "stopped", "text": ""}
    if as_json:
        show_json(progress)
    else:
        for step in progress["left"]:
            say(f"to do: {step}")
        say(f"{name}: {progress['status']}. {progress['text']}")
    if not stop and progress["status"] not in ("running", "reached"):
        raise typer.Exit(NOT_REACHED)


def _list(goals: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show_json(goals)
    else:
        lines = [f"{name}: {each['status']}. {each['text']}" for name, each in goals.items()]
        say("\n".join(lines) or "There are no goals. Add [goals.NAME] to home.toml.")
