"""The household's questions and answers, for the page and for `tonttu ask`."""

from typing import Any, NamedTuple

from tonttu.core import InputError, did_you_mean
from tonttu.home.config import Home
from tonttu.home.heating.questions import Comfort, Darkness, Said, Topic
from tonttu.live.heating import ANSWERS, Thermostats, answers, stored_model
from tonttu.live.lights import Lights, fitting_model
from tonttu.live.parts import Kept
from tonttu.live.setup import model_key

REPLIES = ("yes", "no", "no preference", "skip", "undo")
_VERSION = 1


class Standing(NamedTuple):
    """Where the questions stand."""

    question: str | None  # None when no more need be asked.
    stakes: dict[
        str, str
    ]  # By topic: the most that could still be lost. Empty until one is learned.
    answers: list[tuple[str, str]]  # Each question so far, with its answer.


class Outcome(NamedTuple):
    """What a reply changes."""

    kept: dict[str, Any]  # For the store, under `ANSWERS`.
    dark_cost: float | None  # For home.toml, if it is to change.


class Asking:
    """Keeps the interviews while their models and answers stay the same. Its calls are slow."""

    def __init__(self) -> None:
        self._made_of: object = None
        self._said: list[Said] = []
        self._topics: dict[str, Topic] = {}

    def standing(self, home: Home, kept: Kept) -> Standing:
        """Return the next question, and what is still at stake."""
        offer = self._offer(home, kept)
        stakes = {name: topic.stake() for name, topic in self._topics.items()}
        said = [(one.text, one.answer) for one in self._said]
        return Standing(offer.text if offer else None, stakes, said)

    def reply(self, home: Home, kept: Kept, question: str, reply: str) -> Outcome:
        """Answer the next `question`, or "undo" the last. The caller stores what comes of it."""
        if reply not in REPLIES:
            hint = did_you_mean(reply, REPLIES) or f" The answers are: {', '.join(REPLIES)}."
            raise InputError(f"{reply[:40]!r} is not an answer.{hint}")
        offer = self._offer(home, kept)
        meant = next(reversed(self._said), None) if reply == "undo" else offer
        if meant is None or meant.text != question:
            raise InputError("that is no longer the question, so nothing has changed")
        topic, before = self._topics.get(meant.topic), _dark_answers(self._said)
        if reply == "undo":
            self._said.pop()
            if topic:
                topic.interview.undo()
                topic.interview.pending = None
        elif topic:
            self._said.append(meant._replace(answer=reply))
            self._said[-1].tell(topic.interview)
        own = _own_dark_cost(home, kept)
        dark_cost = None
        if _dark_answers(self._said) != before:
            dark_cost = round(topic.weights[0], 2) if topic and _dark_answers(self._said) else own
        said = [list(one) for one in self._said]
        return Outcome({"version": _VERSION, "said": said, "own dark cost": own}, dark_cost)

    def _offer(self, home: Home, kept: Kept) -> Said | None:
        texts = [kept(model_key(part.name)) for part in (Thermostats, Lights)]
        made_of, said = (home.model_copy(update={"dark_cost": 0}), texts), answers(kept)
        if (made_of, said) != (self._made_of, self._said):
            heated, lights = stored_model(home, texts[0]), fitting_model(home, texts[1])
            topics: list[Topic] = []
            if home.heating and heated.ready():
                topics.append(Comfort(home, home.heating, heated, said))
            if lights and any(room.lights for room in home.rooms.values()):
                topics.append(Darkness(lights, _own_dark_cost(home, kept), said))
            self._made_of, self._said, self._topics = made_of, said, {x.name: x for x in topics}
        return next(filter(None, (topic.ask() for topic in self._topics.values())), None)


def _dark_answers(said: list[Said]) -> int:
    return sum(one.topic == Darkness.name and one.answer != "skip" for one in said)


def _own_dark_cost(home: Home, kept: Kept) -> float:
    """Return what home.toml said before any answer changed it."""
    return float(kept(ANSWERS)["own dark cost"]) if _dark_answers(answers(kept)) else home.dark_cost
