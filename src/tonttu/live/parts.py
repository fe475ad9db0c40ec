"""The parts of the running agent. To add a decider, write a `Part` and list it in `parts`."""

from collections.abc import Callable, Iterable
from typing import Any

from tonttu.agent import Decider
from tonttu.home.config import Home
from tonttu.home.history import History
from tonttu.live.outputs import Output, Source

Kept = Callable[[str], Any]
"""Returns what `Service.keep` was given under a key, or None."""


class Part:
    """One job of the agent: what it reads, commands, learns and decides. It has no state itself.

    Its deciders keep theirs through `Decider.save` and `Decider.restore`.
    """

    name = ""  # The key of what it learns.

    def readings(self, home: Home) -> Iterable[str]:
        """Return the entities and `attribute`s that it needs beyond `home.entity_ids`."""
        return ()

    def outputs(self, home: Home) -> Iterable[Output]:
        """Return what it commands. These replace earlier parts' outputs of the same names."""
        return ()

    def sources(self, home: Home) -> Iterable[Source]:
        """Return its things that have modes, beyond those that its outputs name."""
        return ()

    def learn(self, home: Home, history: History, learned: str | None, kept: Kept) -> str | None:
        """Return new text to replace `learned`, or None to keep it, as when it is no better.

        This runs nightly in a process of its own. A `TonttuError` is shown to the owner.
        """
        return None

    def deciders(self, home: Home, learned: str | None, kept: Kept) -> Iterable[Decider]:
        """Return new deciders. This runs in a thread, after each change to its arguments."""
        return ()


def parts() -> list[Part]:
    """Return every part."""
    from tonttu.live.adapting import Learners
    from tonttu.live.habits import LightsWithHabits
    from tonttu.live.heating import Thermostats
    from tonttu.live.lights import Devices

    return [Devices(), LightsWithHabits(), Thermostats(), Learners()]
