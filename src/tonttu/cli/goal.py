"""`tonttu goal`: start one of the home's goals in the running service, and follow it."""

import json
import os
import time
from typing import Annotated, Any

import typer

from tonttu.cli.options import AsJson
from tonttu.cli.page import PageTokenFile
from tonttu.cli.showing import show_json
from tonttu.core import InputError, did_you_mean, read_text

NOT_REACHED = 3  # The exit code.
_POLL_S = 0.3
_TIMEOUT_S = 10


def goal(
    name: Annotated[str | None, typer.Argument(help="Without it, the goals are listed.")] = None,
    stop: Annotated[bool, typer.Option("--stop", help="Stop it, and free its lights.")] = False,
    wait: Annotated[bool, typer.Option(help="Follow the goal until it ends.")] = True,
    url: Annotated[
        str, typer.Option(help="Where 'tonttu run' has its page.")
    ] = "http://127.0.0.1:8099",
    token_file: PageTokenFile = None,
    as_json: AsJson = False,
) -> None:
    """Start a goal of home.toml in the running service.

    The exit code is 3 if the goal failed, was stopped by something else, or is in shadow mode.
    """
    from tonttu.home.connections import checked_url

    if stop and name is None:
        raise typer.BadParameter("--stop needs the name of a goal")
    token = read_text(token_file) if token_file else os.environ.get("TONTTU_PAGE_TOKEN", "")
    if not (token.strip().isascii() and token.strip().isprintable()):
        raise InputError("the page's token should be one line of ASCII text")
    page = _Page(checked_url(url, ("http", "https")), token.strip())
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
            typer.echo(f"done: {step}")
        told = len(progress["done"])
        if not (wait and progress["status"] == "running"):
            break
        time.sleep(_POLL_S)
        progress = page.ask("goals").get(name) or {**progress, "status": "stopped", "text": ""}
    if as_json:
        show_json(progress)
    else:
        typer.echo("".join(f"to do: {step}\n" for step in progress["left"]), nl=False)
        typer.echo(f"{name}: {progress['status']}. {progress['text']}")
    if not stop and progress["status"] not in ("running", "reached"):
        raise typer.Exit(NOT_REACHED)


def _list(goals: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show_json(goals)
    else:
        lines = [f"{name}: {each['status']}. {each['text']}" for name, each in goals.items()]
        typer.echo("\n".join(lines) or "There are no goals. Add [goals.NAME] to home.toml.")


class _Page:
    """The service's API. With no proxy and no redirects, the token goes only there."""

    def __init__(self, url: str, token: str) -> None:
        self._url, self._token = url, token

    def ask(self, path: str, body: object = None) -> dict[str, Any]:
        from http.client import HTTPConnection, HTTPException, HTTPSConnection
        from urllib.parse import urlsplit

        parts, headers = urlsplit(self._url), {"Content-Type": "application/json"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        connection = kind(parts.netloc, timeout=_TIMEOUT_S)
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
        try:
            connection.request(method, f"{parts.path}/api/{path}", data, headers)
            response = connection.getresponse()
            answer = dict(json.loads(response.read()))
        except (OSError, HTTPException) as error:
            fault = f"nothing answers at {self._url} ({error})"
            raise InputError(f"{fault}; start 'tonttu run', or give its --url") from None
        except (ValueError, TypeError):
            raise InputError(f"what answers at {self._url} is not Tonttu's page") from None
        finally:
            connection.close()
        if response.status != 200:
            raise InputError(str(answer.get("error", f"the page answered {response.status}")))
        return answer
