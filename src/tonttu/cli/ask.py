"""`tonttu ask`: answer a few questions on what comfort and light are worth."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tonttu.cli.api import PAGE_URL, Api, PageUrl
from tonttu.cli.options import AsJson
from tonttu.cli.page import PageTokenFile
from tonttu.cli.run import SIMULATED_STORE, STORE
from tonttu.cli.showing import say, show_json

if TYPE_CHECKING:
    from tonttu.live.store import Store

_KEYS = {"y": "yes", "n": "no", "e": "no preference", "s": "skip", "u": "undo", "q": "quit"}
_WORDS = {**_KEYS, **{word: word for word in _KEYS.values()}, "either": "no preference"}
_CHOICES = "[y]es, [n]o, [e]ither, [s]kip, [u]ndo or [q]uit"
_THINKING_S = 180  # The first question may wait for Numba to compile.

Exchange = Callable[[dict[str, str] | None], dict[str, Any]]
"""Takes a question with its answer, or None, and returns where the questions then stand."""


def ask(
    home_path: Annotated[
        Path | None, typer.Option("--home", help="As for 'tonttu run'.", show_default="home.toml")
    ] = None,
    store_path: Annotated[
        Path | None,
        typer.Option("--store", help="The store of 'tonttu run'.", show_default=str(STORE)),
    ] = None,
    url: PageUrl = PAGE_URL,
    token_file: PageTokenFile = None,
    as_json: AsJson = False,
) -> None:
    """Answer a few questions, so that heating and lights follow what you value.

    Each answer is kept at once. While 'tonttu run' is running, they go through its page.
    With --json, it prints where the questions stand and asks nothing.
    """
    from tonttu.core import InputError, Place
    from tonttu.live.store import Store

    path = store_path or next((x for x in (STORE, SIMULATED_STORE) if x.exists()), STORE)
    talk = (lambda exchange: show_json(exchange(None))) if as_json else _converse
    if store_path and not path.exists():
        raise InputError("is not there; give --store as 'tonttu run' was given it", Place(path))
    if path.exists():
        with Store(path, read_only=True) as store:
            running = store.in_use()
        if not running:
            simulated = Path(f"{path}.toml")
            home_path = home_path or (simulated if simulated.exists() else Path("home.toml"))
            with Store(path) as store:
                talk(_at_rest(store, home_path))
            return
    api = Api(url, token_file, timeout_s=_THINKING_S)
    talk(lambda said: api.ask("questions/answer" if said else "questions", said))


def _at_rest(store: "Store", home_path: Path) -> Exchange:
    from tonttu.home.config import read_home
    from tonttu.live import editing
    from tonttu.live.asking import Asking
    from tonttu.live.heating import ANSWERS

    asking = Asking()

    def exchange(said: dict[str, str] | None) -> dict[str, Any]:
        home = read_home(home_path)
        if said:
            kept, dark_cost = asking.reply(home, store.get, said["question"], said["answer"])
            if dark_cost is not None:
                editing.save_home(
                    home_path, editing.with_settings(home_path, {"dark_cost": dark_cost})
                )
            store.put(ANSWERS, kept)
            store.commit()
            store.sync()
        return asking.standing(home, store.get)._asdict()

    return exchange


def _converse(exchange: Exchange) -> None:

    standing = exchange(None)
    if not standing["stakes"]:
        say("There are no questions until 'tonttu run' has learned the home.")
        return
    say("Would you accept these? Each is only a question, to learn what you value.")
    while True:
        stakes = " and ".join(f"{stake} on {x}" for x, stake in standing["stakes"].items())
        say(f"You could still be losing up to {stakes} (95% sure).\n")
        question, earlier = standing["question"], standing["answers"]
        say(question or "There is nothing more worth asking for now.")
        if not (question or earlier):
            return
        allowed = {
            "quit",
            *["undo"] * bool(earlier),
            *["yes", "no", "no preference", "skip"] * bool(question),
        }
        reply = _reply(_CHOICES if question else "[u]ndo or [q]uit", allowed)
        if reply == "quit":
            return
        meant = earlier[-1][0] if reply == "undo" else question
        standing = exchange({"question": meant, "answer": reply})


def _reply(choices: str, allowed: set[str]) -> str:
    while True:
        try:
            typed = input(f"{choices}: ")
        except EOFError:
            return "quit"
        if (reply := _WORDS.get(typed.strip().lower(), "")) in allowed:
            return reply
        say("There is no answer to undo." if reply == "undo" else "That is not one of them.")
