import math
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from tonttu.core import InputError
from tonttu.networks import BeliefNetwork, Variable, learn

SHAPE = {"lamp": ["dark"]}
COLUMNS = {"dark": ["yes", "yes", "yes", "no"], "lamp": ["on", "on", "off", "off"]}
FRAME = pd.DataFrame(COLUMNS)


@pytest.mark.parametrize(
    "table", [COLUMNS, FRAME, FRAME.astype("category"), FRAME.to_dict("records")]
)
def test_with_no_prior_the_probabilities_are_the_shares(table):
    fit = learn(SHAPE, table, prior=0)
    assert_allclose(fit.network.variables["lamp"].table, [[1, 0], [1 / 3, 2 / 3]])
    assert fit.log_likelihood == pytest.approx(math.log(0.5**2 * 0.25**2))
    assert (fit.iterations, fit.converged) == (0, True)


def test_a_case_never_seen_stays_possible_and_gives_no_nan():
    states = {"dark": ["yes", "no", "dusk"]}
    assert learn(SHAPE, COLUMNS, states=states).network.marginal("dark")["dusk"] == 1 / 7
    table = learn(SHAPE, COLUMNS, states=states, prior=0).network.variables["lamp"].table
    assert table[2].tolist() == [0.5, 0.5]


@pytest.mark.parametrize("gap", [None, math.nan, "", pd.NA])
def test_a_row_with_a_missing_child_still_counts_for_its_parent(gap):
    table = {"dark": [*COLUMNS["dark"], "no"], "lamp": [*COLUMNS["lamp"], gap]}
    network = learn(SHAPE, table, prior=0, tolerance=1e-12).network
    assert network.marginal("dark")["no"] == pytest.approx(2 / 5)
    assert network.marginal("lamp", {"dark": "no"})["off"] == pytest.approx(1, abs=1e-6)


def test_em_undoes_the_bias_of_gaps_that_depend_on_what_is_seen():
    dark = Variable("dark", [False, True], [0.5, 0.5])
    truth = BeliefNetwork([dark, Variable("lamp", [0, 1], [[0.9, 0.1], [0.2, 0.8]], ["dark"])])
    table = truth.sample(8000, rng=0)
    lost = np.array(table["lamp"]) * np.random.default_rng(1).random(8000) > 0.3
    table["dark"] = [None if gone else seen for gone, seen in zip(lost, table["dark"], strict=True)]
    fit = learn(truth, pd.DataFrame(table))
    assert fit.converged
    for name, variable in truth.variables.items():
        assert_allclose(fit.network.variables[name].table, variable.table, atol=0.03)


def test_each_round_of_em_raises_the_likelihood_that_brute_force_finds(random_network, full_joint):
    truth, rng = random_network(2, 5), np.random.default_rng(0)
    columns = truth.sample(40, rng=0)
    rows = [{n: c[at] for n, c in columns.items() if rng.random() < 0.8} for at in range(40)]
    fits = [learn(truth, rows, prior=0, iterations=rounds) for rounds in (1, 2, 3)]
    assert fits[0].log_likelihood < fits[1].log_likelihood < fits[2].log_likelihood
    assert (fits[2].iterations, fits[2].converged) == (3, False)
    expected = sum(math.log(full_joint(fits[2].network, row).sum()) for row in rows)
    assert fits[2].log_likelihood == pytest.approx(expected)


def test_a_hidden_cause_is_found_from_its_effects():
    effects = [Variable(name, [0, 1], [[0.9, 0.1], [0.2, 0.8]], ["home"]) for name in "abcd"]
    table = BeliefNetwork([Variable("home", [0, 1], [0.3, 0.7]), *effects]).sample(5000, rng=0)
    fit = learn(
        {name: ["home"] for name in "abcd"}, table, states={"home": [0, 1]}, hidden=["home"]
    )
    assert_allclose(sorted(fit.network.marginal("home").values()), [0.3, 0.7], atol=0.03)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"Dark": ["no"], "lamp": ["on"]}, {}, "no column 'dark'. Did you mean 'Dark'?"),
        ({"dark": ["no"], "lamp": []}, {}, "column 'lamp' has 0 rows, not 1"),
        ({"dark": [], "lamp": []}, {}, "no rows"),
        ({"dark": [0.31], "lamp": ["on"]}, {}, "'dark' holds fractions"),
        (COLUMNS, {"states": {"lamp": ["on", "of"]}}, "in row 3, 'lamp' has no state 'off'"),
        (COLUMNS, {"hidden": ["dark"]}, "'dark' has no value in the table, so give its states"),
        (COLUMNS, {"prior": -1}, "must be 0 or more"),
        ("rows.csv", {}, "must be a data frame"),
    ],
)
def test_mistakes_are_told_in_the_users_names(table, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        learn(SHAPE, table, **options)


def test_a_polars_frame_is_a_table():
    frame = pl.DataFrame(
        {"home": ["yes", "yes", "no", "yes"], "motion": [True, False, False, None]}
    )
    network = learn({"motion": ["home"]}, frame, prior=0).network
    assert network.marginal("home") == pytest.approx({"no": 0.25, "yes": 0.75})


def test_a_list_of_edges_is_no_structure():
    with pytest.raises(InputError, match="must map each variable to its parents"):
        learn([("home", "motion")], {"home": ["yes"], "motion": ["on"]})
