"""The lights' part, with the habits that presses show."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tonttu.home.config import Home
from tonttu.home.habits.levels import level_reading
from tonttu.home.history import History
from tonttu.home.model import with_habits
from tonttu.home.model_file import model_text
from tonttu.live.lights import Lights, fitting_model
from tonttu.live.parts import Kept


class LightsWithHabits(Lights):
    """Habits are learned afresh each night, whether or not the rest of the model is replaced."""

    def readings(self, home: Home) -> Iterable[str]:
        return [level_reading(light) for room in home.rooms.values() for light in room.lights]

    def learn(self, home: Home, history: History, learned: str | None, kept: Kept) -> str | None:
        old = fitting_model(home, learned)
        # The models' trial is of who is where, so both run in it with no habits.
        unpressed = replace(history, causes=np.zeros_like(history.causes))
        plain = model_text(replace(old, habits={})) if old else None
        text = super().learn(home, unpressed, plain, kept)
        if (model := fitting_model(home, text) or old) is None:
            return None
        model = with_habits(replace(model, habits=old.habits if old else {}), history, home)
        return None if (new := model_text(model)) == learned else new
