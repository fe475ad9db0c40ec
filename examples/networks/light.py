"""Should this light go on? A decision network for the living room's lamp.

Run it as `python light.py [FOLDER]`. Given a folder, it leaves light.png and light.xml there.
The probabilities and utilities are invented. Utilities are in cents for the next half hour.
"""

import sys
from pathlib import Path

from tonttu import networks
from tonttu.networks import Decision, DecisionNetwork, Utility, Variable

YES_NO = ["yes", "no"]
POWER = {"off": 0, "dim": 0.3, "bright": 1}
DARKNESS = {"day": 0.05, "evening": 1, "night": 1}
WANTS = {
    "reading": {"off": -40, "dim": -15, "bright": 0},
    "television": {"off": -6, "dim": 0, "bright": -10},
    "dozing": {"off": 0, "dim": -8, "bright": -30},
    "none": {"off": 0, "dim": 0, "bright": 0},
}
TASKS = {"day": [0.5, 0.3, 0.2], "evening": [0.4, 0.55, 0.05], "night": [0.1, 0.2, 0.7]}


def task(location, time):
    return [*TASKS[time], 0] if location == "here" else {"none": 1}


def motion(task, others):
    stillness = {"reading": 0.4, "television": 0.5, "dozing": 0.95, "none": 0.98}[task]
    stillness *= 0.3 if others == "awake here" else 1
    return [1 - stillness, stillness]


def company(light, others, time):
    wants = {"awake here": WANTS["reading"], "asleep here": WANTS["dozing"]}
    return wants.get(others, WANTS["none"])[light] * DARKNESS[time] / 2


def security(light, location, time):
    """An empty house looks lived in if a lamp is on in the evening."""
    return 3 * (light != "off" and location == "away" and time == "evening")


network = DecisionNetwork(
    [
        Variable("time", ["day", "evening", "night"], [0.45, 0.2, 0.35]),
        Variable(
            "location",
            ["here", "elsewhere", "away"],
            {"day": [0.15, 0.25, 0.6], "evening": [0.5, 0.3, 0.2], "night": [0.04, 0.91, 0.05]},
            ["time"],
        ),
        Variable("task", list(WANTS), task, ["location", "time"]),
        Variable(
            "others",
            ["awake here", "asleep here", "not here"],
            {"day": [0.1, 0.02, 0.88], "evening": [0.2, 0.05, 0.75], "night": [0.01, 0.09, 0.9]},
            ["time"],
        ),
        Variable("motion", YES_NO, motion, ["task", "others"]),
        Variable("price", ["low", "peak"], [[0.8, 0.2], [0.4, 0.6], [1, 0]], ["time"]),
        Decision("light", list(POWER), ["time", "motion", "price"]),
        Utility(
            "comfort",
            lambda light, task, time: WANTS[task][light] * DARKNESS[time],
            ["light", "task", "time"],
        ),
        Utility("company", company, ["light", "others", "time"]),
        Utility(
            "energy",
            lambda light, price: -POWER[light] * {"low": 1.5, "peak": 4}[price],
            ["light", "price"],
        ),
        Utility("security", security, ["light", "location", "time"]),
    ]
)

EVENING = {"time": "evening", "motion": "yes", "price": "peak"}
for situation in (
    {"time": "day", "motion": "no"},
    EVENING,
    {**EVENING, "task": "television", "others": "not here"},
    {"time": "evening", "motion": "no", "location": "away"},
    {"time": "night", "motion": "no"},
):
    choice = network.decide(situation)
    worths = ", ".join(f"{o} {worth:.1f}" for o, worth in choice.expected_utilities.items())
    print(", ".join(f"{name}={state}" for name, state in situation.items()))
    print(f"  light {choice.best}  ({worths})")

print("Which sensor would help most on an evening with motion?")
for name in ("task", "others", "location"):
    print(f"  knowing {name} is worth {network.value_of_information(name, EVENING):.2f} cents")

for folder in map(Path, sys.argv[1:]):
    network.drawing(network.marginals(EVENING), EVENING).save(folder / "light.png")
    networks.write(network, folder / "light.xml")
