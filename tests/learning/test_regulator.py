import runpy
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tonttu.core import InputError
from tonttu.learning import Imitator, Network, Regulator

EXAMPLE = Path(__file__).parents[2] / "examples/learning/sunlit_room.py"


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(EXAMPLE), run_name="__main__")


def test_the_network_beats_a_linear_model_and_holds_the_set_point(example):
    room, regulator = example["room"], example["regulator"]
    assert regulator.network.direct.shape == (7 + 4 + 7, 4)
    assert regulator.errors.network < 0.5 * regulator.errors.linear
    day = {hour: (readings, watts) for hour, readings, watts in room.day(regulator, 300)}
    assert np.mean([abs(readings - 300) for readings, _ in day.values()]) < 25
    assert day[13][1] < 0.8 * day[21][1]


def test_the_search_comes_near_to_trying_every_combination(example):
    room, regulator, rng = example["room"], example["regulator"], np.random.default_rng(0)
    every = np.array([*product(range(5), repeat=7)]) / 4
    for levels, readings in zip(*room.changes(8)[:2], strict=True):
        wanted = rng.uniform(200, 450, 4)
        miss = (regulator.predict(levels, readings, every * regulator.highest) - wanted) / max(
            wanted
        )
        costs = (miss**2).mean(axis=1) + 0.01 * every @ room.power_w / room.power_w.sum()
        setting = regulator.choose(levels, readings, wanted, steps=5, power_w=room.power_w)
        assert costs.min() - 1e-12 <= setting.cost <= 1.1 * costs.min()
        assert setting.tried < len(every) / 4


def test_of_two_lamps_that_light_alike_the_thriftier_is_used():
    before, after = np.random.default_rng(0).integers(11, size=(2, 80, 2))
    regulator = Regulator.fit(before, before @ [30, 30], after, after @ [30, 30], hidden=0)
    assert regulator.choose([5, 5], [300], 240, steps=11, power_w=[60, 9]).levels.tolist() == [0, 8]
    assert regulator.choose([5, 5], [900], 240, steps=11).levels.tolist() == [0, 0]


def test_hidden_units_are_dropped_where_they_gain_nothing():
    rng = np.random.default_rng(0)
    before, after, noise = rng.random((3, 80, 2))
    regulator = Regulator.fit(before, 100 * before, after, 100 * after + noise, rng=0)
    assert regulator.network.outer.size == 0
    assert regulator.choose([0, 0], [0, 0], [np.nan, 50]).levels == pytest.approx(
        [0, 0.5], abs=0.04
    )


def test_a_network_with_no_hidden_units_is_least_squares():
    rng = np.random.default_rng(1)
    x, y = rng.normal(50, 9, (40, 3)), rng.normal(size=(40, 2))
    ones = np.column_stack([x, np.ones(40)])
    fitted = ones @ np.linalg.lstsq(ones, y)[0]
    assert_allclose(Network.fit(x, y, hidden=0).predict(x), fitted, atol=1e-5)


def test_a_decision_is_imitated_and_survives_saving(tmp_path):
    x = np.random.default_rng(2).random((500, 2)) * [24, 200]
    taken = ["off" if lux > 80 else "dim" if hour > 20 or hour < 6 else "on" for hour, lux in x]
    Imitator.fit(x[:400], taken[:400], rng=0).save(tmp_path / "imitator.json")
    decided = map(Imitator.load(tmp_path / "imitator.json").decide, x[400:])
    assert sum(map(str.__eq__, decided, taken[400:])) >= 93


def test_a_saved_regulator_chooses_the_same(example, tmp_path):
    example["regulator"].save(tmp_path / "regulator.json")
    both = example["regulator"], Regulator.load(tmp_path / "regulator.json")
    assert_array_equal(*(regulator.choose(0, 40, 250).readings for regulator in both))


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (([0] * 6, 0, 300), "the levels must be 7 numbers, not 6"),
        ((0, [1, 2, np.nan, 4], 300), "the readings must be finite"),
        ((0, 0, -1), "the set point must be finite, and 0 or more"),
        ((0, 0, np.nan), "needs a set point"),
    ],
)
def test_a_bad_question_is_refused(example, arguments, fault):
    with pytest.raises(InputError, match=fault):
        example["regulator"].choose(*arguments)


def test_bad_examples_are_refused():
    good = np.ones((9, 2))
    with pytest.raises(InputError, match="do not fit"):
        Regulator.fit(good, good, good[:, :1], good)
    with pytest.raises(InputError, match="row 9 of the new readings"):
        Regulator.fit(good, good, good, [*good[1:], [1, np.nan]])
    with pytest.raises(InputError, match="a row for each example"):
        Imitator.fit([], [])
