"""Run the rules of home.toml through a made-up Monday, and print what they do and why."""

from datetime import datetime, time
from pathlib import Path

from tonttu.agent import Agent, Event
from tonttu.home.config import read_home
from tonttu.home.rules.assembly import assemble

DAY = """
06:30 binary_sensor.bedroom_motion on
06:31 binary_sensor.bedroom_motion off
07:40 binary_sensor.hall_motion on
07:41 binary_sensor.hall_motion off
17:00 sensor.living_room_temperature 18.5
17:05 binary_sensor.balcony_door on
17:10 binary_sensor.living_room_motion on
17:20 binary_sensor.balcony_door off
18:00 binary_sensor.washer_done on
18:30 binary_sensor.washer_done off
19:00 binary_sensor.living_room_motion off
20:00 sensor.rain_today 0.4
22:30 light.bedroom on
23:59 sensor.rain_today 0
"""

home = read_home(Path(__file__).with_name("home.toml"))
deciders, guard = assemble(home)  # With no learned model, motion says who is where.
agent = Agent(deciders, guard, initial=dict.fromkeys(home.entity_ids, "off"))


def step(now, event=None):
    commands, vetoes, wake_at = agent.step(now, event)
    clock = f"{datetime.fromtimestamp(now, home.zone):%H:%M}"
    for command in commands:
        print(f"{clock} {command.output} {command.value}: {command.reason}")
    for veto in vetoes:
        print(f"{clock} {veto.command.output} not {veto.command.value}: {veto.why}")
    return wake_at


def at(clock):
    return datetime.combine(datetime(2027, 5, 3), time.fromisoformat(clock), home.zone).timestamp()


wake_at = step(at("06:00"))
for clock, entity, state in map(str.split, DAY.strip().splitlines()):
    while wake_at < at(clock):
        wake_at = step(wake_at)
    wake_at = step(at(clock), Event(entity, state))
