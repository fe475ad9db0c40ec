"""The model file: an earlier release's still opens, and a damaged one is refused in one line."""

import json
import lzma
import random
from pathlib import Path

import numpy as np
import pytest

from tonttu.core import InputError
from tonttu.home.hindsight import Hindsight
from tonttu.home.model_file import model_text, parse_model
from tonttu.home.replay import replay
from tonttu.home.simulator import Scenario, simulate

# Version 0.1 learned it from the first two days of this scenario, with seed 3.
SCENARIO = Scenario(commuters=1, pet=True, phones=True)
RELEASED = lzma.decompress((Path(__file__).parent / "model-0.1.json.xz").read_bytes()).decode()
ODD = [None, True, "", "kitchen", [], {}, [[]], -1, 0, 1, 2, 0.5, 0.999, 1e-320, 27, 1e308, 10**30]
ODD += [float("nan"), float("inf")]


@pytest.fixture(scope="module")
def later():
    return simulate(SCENARIO, days=1, seed=3, first_day=2)


def stated(text):
    """Return the JSON without its nulls, which is what keys that were added since are."""
    return json.loads(text, object_hook=lambda d: {k: v for k, v in d.items() if v is not None})


def test_a_released_model_opens_whole_and_lights_the_home(later):
    model = parse_model(RELEASED, "model.json")
    assert stated(model_text(model)) == stated(RELEASED)
    total = later.truth.score(replay(later.history, SCENARIO.home, model)).total
    assert total.waste_h < 8
    assert total.dark_events < 30


def damaged(rng):
    """Return the file with one value replaced, removed or repeated."""
    data = json.loads(RELEASED)
    parent = rng.choice([data, data["sensors"], data["person"], data["pet"], data["rooms"][2]])
    while True:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not (parent[key] and isinstance(parent[key], list | dict)) or rng.random() < 0.15:
            break
        parent = parent[key]
    if (chance := rng.random()) < 0.15:
        del parent[key]
    elif chance < 0.3 and isinstance(parent, list):
        parent.append(parent[key])
    else:
        parent[key] = rng.choice(ODD)
    return json.dumps(data)


def fault_in(text, history):
    """Return why a file is refused, or else use it."""
    try:
        model = parse_model(text, "model.json")
        model.check_fits(SCENARIO.home)
    except InputError as error:
        return str(error)
    commands = replay(history, SCENARIO.home, model)
    assert np.isfinite(
        [[*c.reason.belief.values(), *c.reason.costs.values()] for c in commands]
    ).all()
    hindsight = Hindsight(history, SCENARIO.home, model)
    assert np.isfinite(list(hindsight.score(hindsight.lit_by(commands)).values())).all()
    assert "resident" in model.describe(0.25)
    return None


@pytest.mark.filterwarnings("error")
def test_a_damaged_model_is_refused_in_one_line_or_else_works(later):
    rng, morning = random.Random(1), later.history.between(0, SCENARIO.clock(2, 8))
    faults = [fault for _ in range(50) if (fault := fault_in(damaged(rng), morning))]
    assert 25 < len(faults) < 50
    assert all("'tonttu learn'" in x and "\n" not in x and len(x) < 300 for x in faults)


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        (lambda d: d["false_alarms"].pop(), "false_alarms: needs 6 numbers"),
        (lambda d: d["pet"]["fires"][3].pop(), "pet.fires: needs 28 by 6 numbers"),
        (lambda d: d["person"]["moves"].insert(0, [0, 28, [0.1]]), "person.moves.0: needs two"),
        (lambda d: d["person"]["moves"].append([0, 27, [1]]), "from state 0 add up to over 1"),
        (lambda d: d["rooms"][1].update(name="hall"), "every room once"),
        (lambda d: d["summary"].update(days=0), "summary.days"),
    ],
)
def test_an_edit_is_named_by_its_place(edit, fault):
    data = json.loads(RELEASED)
    edit(data)
    with pytest.raises(InputError, match=f"^model.json: is a damaged tonttu model .*{fault}"):
        parse_model(json.dumps(data), "model.json")
