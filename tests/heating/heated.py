"""A home with one thermostat and a made-up model, and a live core that is driven by hand."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from tonttu.agent import Mode
from tonttu.home.heating.fitting import Trial
from tonttu.home.heating.model import Behaviour, HeatingModel, RoomModel, sources_of
from tonttu.home.heating.routine import learn_routine
from tonttu.home.heating.thermal import Response
from tonttu.live.core import Core
from tonttu.live.explaining import explain
from tonttu.live.link import Change, Origin
from tonttu.live.parts import parts
from tonttu.live.setup import Setup, model_key

ZONE = ZoneInfo("Europe/Helsinki")
MONDAY = datetime(2025, 11, 3, tzinfo=ZONE).timestamp()
SET_POINT = "climate.study:temperature"
HOME = """\
timezone = "Europe/Helsinki"

[rooms.study]
motion = ["binary_sensor.study_motion"]

[heating.rooms.study]
thermostat = "climate.study"
"""
RESPONSE = Response(
    **{"loss": 0.06, "coupling": 0.3, "soak": 0.1, "power": 3, "lag_h": 0.2, "band": 0.25},
    **{"gust_h": 2, "gust_noise": 0.03, "air_noise": 0.03, "memory_h": 12, "trust": 0.1},
    offset=0,
    daily=(0, 0, 0, 0, 0),
)


def routine(used=(17, 23)):
    """Somebody is in the room between these hours of every day, and else nobody is home."""
    hours = np.arange(14 * 288) / 12 % 24
    there = (hours >= used[0]) & (hours < used[1])
    return learn_routine([(MONDAY, np.outer(there, [1.0, 0, 1, 0]))], ZONE)


def made_up_model(home, response=RESPONSE, used=(17, 23), unit="°C", mode="heat"):
    shared = {"response": response, "trial": Trial(0.1, 0.2, 0.5, 1, 0.8), "duty": 0.35}
    shared["sees_heater"] = False
    modes = {
        "heat": Behaviour(**shared, comfort=21, sleep=18, gap=14, outdoors=2, temperature=19),
        "cool": Behaviour(**shared, comfort=-24, sleep=-24, gap=9, outdoors=-32, temperature=-27),
    }
    moves, use = (part.ravel().tolist() for part in routine(used))
    fields = {"unit": unit, "mode": mode, "power_w": None, "modes": modes, "faults": {}}
    rooms = {
        name: RoomModel(
            sources=sources_of(home, home.heating, name),
            moves=moves,
            use=use,
            patience={name: 8},
            **fields,
        )
        for name in home.heating.rooms
    }
    return HeatingModel(rooms=rooms)


class Study:
    """A live core, and a room whose thermostat rounds what it is told to `rounding`."""

    def __init__(self, store, home, model, *, hour=9, rounding=0.1, mode="heat", **attributes):
        self.store, self.home, self.now = store, home, MONDAY + 3600 * hour
        self.rounding, self.mode, self.calls = rounding, mode, []
        self.attributes = {"temperature": 20, "current_temperature": 19, **attributes}
        self.attributes.setdefault("temperature_unit", "°C")
        if model:
            store.put(model_key("heating"), model.model_dump_json())
        self.core = Core(store, self.now)
        self.rebuild()
        still = Change("binary_sensor.study_motion", "off")
        self.core.connected(self.now, [], [self._change(), still])
        self.wait(1)

    def rebuild(self):
        self.core.adopt(self.now, Setup(self.home, parts(), self.store.get, self.core.interlocks))

    def promote(self, mode=Mode.FULL):
        self.core.set_mode("heating study", mode)
        self.core.step(self.now)
        return self.wait(1)

    def report(self, origin=Origin.DEVICE, **attributes):
        self.attributes |= attributes
        self.core.changed(self.now, self._change(origin))

    def wait(self, minutes):
        end = self.now + 60 * minutes
        while self._obey() or self.core.wake_at <= end:
            self.now = max(self.now, min(self.core.wake_at, end))
            self.core.tick(self.now)
        self.now = max(self.now, end)
        return self

    def live(self, hours, *, used=(17, 23), power=3, outdoors=2):
        """Run a room of one heat capacity. Return (hour, set point, temperature) every 5 min."""
        seen, air = [], self.attributes["current_temperature"]
        for _ in range(round(12 * hours)):
            hour, target = (self.now - MONDAY) / 3600 % 24, self.attributes["temperature"]
            there = "on" if used[0] <= hour < used[1] else "off"
            self.core.changed(self.now, Change("binary_sensor.study_motion", there))
            sign = -1 if self.mode == "cool" else 1
            heat = sign * power * np.clip(0.5 + sign * (target - air), 0, 1)
            air += (heat + 0.06 * (outdoors - air)) / 12
            self.report(current_temperature=round(float(air), 2))
            seen.append((hour, target, air))
            self.wait(5)
        return np.transpose(seen)

    @property
    def why(self):
        return explain(self.core, SET_POINT).why

    def _change(self, origin=Origin.DEVICE):
        return Change("climate.study", self.mode, origin, dict(self.attributes))

    def _obey(self):
        while self.core.outbox:
            self.calls.append(value := self.core.outbox.pop(0).value)
            self.report(temperature=round(round(value / self.rounding) * self.rounding, 2))
