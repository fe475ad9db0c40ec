import itertools
import math
import pickle
import re
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tonttu.core import InputError, LimitError, ModelError
from tonttu.networks import BeliefNetwork, Decision, ImpossibleEvidence, TooWide, Variable

YES_NO = ["yes", "no"]
RAIN = Variable("rain", YES_NO, [0.2, 0.8])
WET = Variable("wet", YES_NO, [[1, 0], [0.1, 0.9]], ["rain"])


@pytest.fixture(params=["sparse", "factored"])
def either_form(request, monkeypatch):
    """Small networks never choose matrix products by themselves."""
    if request.param == "factored":
        monkeypatch.setattr("tonttu.networks._junction._PRODUCT_COST", 0)
        monkeypatch.setattr("tonttu.networks._junction._ENTRY_COST", 0)


def some_evidence(network, rng):
    return {
        name: (rng.random(len(v.states)) * 5).tolist()
        if rng.random() < 0.3
        else str(rng.choice(v.states))
        for name, v in network.variables.items()
        if rng.random() < 0.3
    }


def grid(side):
    def cell(row, column):
        parents = [f"{row - 1},{column}"] * (row > 0) + [f"{row},{column - 1}"] * (column > 0)

        def chances(*above):
            return np.array([1 + above.count("yes"), 1 + above.count("no")]) / (2 + len(above))

        return Variable(f"{row},{column}", YES_NO, chances, parents)

    return BeliefNetwork(cell(row, column) for row in range(side) for column in range(side))


def test_a_positive_test_for_a_rare_illness_leaves_it_unlikely():
    ill = Variable("ill", YES_NO, [0.008, 0.992])
    test = Variable("test", ["+", "-"], {"yes": [0.98, 0.02], "no": [0.03, 0.97]}, ["ill"])
    assert round(BeliefNetwork([ill, test]).marginals({"test": "+"})["ill"]["yes"], 4) == 0.2085


def test_a_blood_type_shared_by_one_in_a_hundred_makes_guilt_one_in_eight_thousand():
    guilty = Variable("guilty", YES_NO, [1 / 800_000, 799_999 / 800_000])
    match = Variable("match", YES_NO, [[1, 0], [0.01, 0.99]], ["guilty"])
    posterior = BeliefNetwork([guilty, match]).marginal("guilty", {"match": "yes"})
    assert 1 / posterior["yes"] == pytest.approx(8000.99)


def test_the_door_is_believed_as_the_fractions_say():
    door = ["open", "shut"]
    network = BeliefNetwork(
        [
            Variable("door", door, [0.5, 0.5]),
            Variable("after closing", door, [[0.1, 0.9], [0, 1]], ["door"]),
        ]
    )
    assert network.marginals({"door": [0.6, 0.3]})["door"]["open"] == pytest.approx(2 / 3)
    both = network.marginals({"door": {"shut": 0.3 * 0.6, "open": 0.6 * 0.5}})
    assert both["door"]["open"] == pytest.approx(5 / 8)
    assert both["after closing"]["shut"] == pytest.approx(15 / 16)


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.usefixtures("either_form")
def test_every_exact_answer_equals_brute_force(seed, random_network, full_joint):
    network, rng = random_network(seed, 4 + seed % 8, seed % 3 / 4), np.random.default_rng(seed)
    names = list(network.variables)
    for _ in range(6):
        evidence = some_evidence(network, rng)
        joint = full_joint(network, evidence)
        if not joint.any():
            assert network.log_likelihood(evidence) == -math.inf
            for ask in (network.marginals, network.most_probable):
                with pytest.raises(ImpossibleEvidence):
                    ask(evidence)
            continue
        assert network.log_likelihood(evidence) == pytest.approx(math.log(joint.sum()))
        joint = joint / joint.sum()
        for axis, marginal in enumerate(network.marginals(evidence).values()):
            assert_allclose([*marginal.values()], np.einsum(joint, range(len(names)), [axis]))
        axes = rng.permutation(len(names))[:3].tolist()
        found = network.joint([names[axis] for axis in axes], evidence)
        assert_allclose([*found.values()], np.einsum(joint, range(len(names)), axes).ravel())
        best = network.most_probable(evidence)
        at = tuple(network.variables[name].states.index(best.states[name]) for name in names)
        assert_allclose([joint[at], best.probability], joint.max())


def test_the_best_joint_state_is_not_each_variables_best():
    first = Variable("first", YES_NO, [0.4, 0.6])
    second = Variable("second", YES_NO, [[1, 0], [0.5, 0.5]], ["first"])
    assert BeliefNetwork([first, second]).most_probable().states["first"] == "yes"


@pytest.mark.usefixtures("either_form")
def test_evidence_far_too_unlikely_for_a_float_is_still_weighed_exactly():
    sensors = [Variable(f"s{n}", YES_NO, [[0.9, 0.1], [0.1, 0.9]], ["rain"]) for n in range(1001)]
    network = BeliefNetwork([RAIN, WET, *sensors])
    tied = {f"s{n}": YES_NO[n < 500] for n in range(1000)}
    assert network.marginals(tied)["s1000"]["yes"] == pytest.approx(0.2 * 0.9 + 0.8 * 0.1)
    assert network.log_likelihood(tied) == pytest.approx(500 * math.log(0.09))
    overruled = {f"s{n}": "yes" for n in range(1000)} | {"wet": "no"}
    assert network.marginals(overruled)["rain"] == {"yes": 0, "no": 1}
    assert network.marginals()["rain"]["yes"] == pytest.approx(0.2)


@pytest.mark.usefixtures("either_form")
def test_a_state_whose_prior_underflows_is_still_possible():
    steps = [Variable(f"{n + 1}", YES_NO, [[1e-9, 1 - 1e-9], [0, 1]], [f"{n}"]) for n in range(60)]
    network = BeliefNetwork([Variable("0", YES_NO, [0.5, 0.5]), *steps])
    assert network.marginals({"60": "yes"})["0"]["yes"] == 1


def test_impossible_evidence_is_named_and_spoils_nothing():
    network = BeliefNetwork([RAIN, WET])
    with pytest.raises(ImpossibleEvidence, match="rain=yes, wet=no is impossible"):
        network.marginals({"rain": "yes", "wet": "no"})
    with pytest.raises(InputError, match="none of 100 samples"):
        network.estimate({"rain": "yes", "wet": "no"}, samples=100)
    assert network.marginals({"wet": "yes"})["rain"]["yes"] == pytest.approx(0.2 / 0.28)


def test_a_wide_network_is_refused_before_memory_runs_out_and_can_be_sampled():
    network = grid(26)
    tracemalloc.start()
    with pytest.raises(TooWide, match=r"needs [\d,]{13,} table entries.*likelihood weighting"):
        network.marginals()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    exact = network.marginal("0,0", {"0,1": "yes"})["yes"]
    assert exact == pytest.approx(2 / 3)
    estimate = network.estimate({"0,1": "yes"}, samples=4000)
    assert estimate.marginals["0,0"]["yes"] == pytest.approx(exact, abs=0.03)


def test_a_network_that_is_wide_only_through_unobserved_children_is_answered_exactly():
    roots = [Variable(f"{n}", YES_NO, [0.5, 0.5]) for n in range(34)]
    either = [[1, 0], [1, 0], [1, 0], [0, 1]]
    pairs = itertools.combinations(map(str, range(34)), 2)
    network = BeliefNetwork(
        roots + [Variable(f"{a}|{b}", YES_NO, either, [a, b]) for a, b in pairs]
    )
    found = network.marginals({"0|1": "yes"})
    assert [found[n]["yes"] for n in ("0", "1|2", "2|3")] == pytest.approx([2 / 3, 5 / 6, 3 / 4])
    with pytest.raises(ImpossibleEvidence, match="0=yes"):
        network.marginals({"0|1": "no", "0": "yes"})
    with pytest.raises(TooWide):
        network.marginals(dict.fromkeys(network.order[34:], "yes"))


def test_sampling_errs_by_about_its_standard_error(random_network):
    misses = []
    for seed in range(12):
        network = random_network(seed, zeros=0)
        evidence = some_evidence(network, np.random.default_rng(seed))
        estimate = network.estimate(evidence, samples=20_000, rng=seed)
        assert 100 < estimate.effective_samples <= 20_000.001
        for name, marginal in network.marginals(evidence).items():
            if 0 < (exact := marginal["s0"]) < 1:
                error = estimate.marginals[name]["s0"] - exact
                misses.append(error / estimate.standard_errors[name]["s0"])
    assert 0.7 < np.std(misses) < 1.3


def test_threads_and_copies_give_the_same_answers(random_network):
    network = random_network(1, zeros=0)
    cases = [some_evidence(network, np.random.default_rng(seed)) for seed in range(200)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(network.marginals, cases))
    assert answers == list(map(pickle.loads(pickle.dumps(network)).marginals, cases))


@pytest.mark.parametrize(
    "table",
    [
        [[[1, 0], [0.5, 0.5]], [[0.5, 0.5], [0, 1]]],
        [[1, 0], [0.5, 0.5], [0.5, 0.5], [0, 1]],
        lambda rain, wet: [0.5, 0.5] if rain != wet else {rain == "yes": 1},
        {
            ("no", "no"): {False: 1},
            ("yes", "yes"): [1, 0],
            ("yes", "no"): [0.5, 0.5],
            ("no", "yes"): [0.5, 0.5],
        },
    ],
)
def test_each_form_of_table_gives_the_same_frozen_array(table):
    slip = Variable("slip", [True, False], table, ["rain", "wet"])
    found = BeliefNetwork([slip, WET, RAIN]).variables["slip"].table
    assert found.tolist() == [[[1, 0], [0.5, 0.5]], [[0.5, 0.5], [0, 1]]]
    assert not found.flags.writeable


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (Variable("a", YES_NO, [0.5, 0.5], ["rain"]), "'a' has shape (2,), but the states of"),
        (Variable("a", YES_NO, [[1, 0], [0.5, 0.4]], ["rain"]), "'a' given rain=no sum to 0.9"),
        (Variable("a", YES_NO, [1.5, -0.5]), "-0.5, which is not a probability"),
        (Variable("a", YES_NO, [math.nan, 1]), "nan, which is not a probability"),
        (Variable("a", YES_NO, np.eye(2), ["rian"]), "no variable 'rian'. Did you mean 'rain'?"),
        (Variable("a", YES_NO, np.eye(2), ["a"]), "cycle: 'a' -> 'a'"),
        (Variable("a", YES_NO, {"yes": [1, 0]}, ["rain"]), "'a' has no row given rain=no"),
        (Variable("a", YES_NO, {"Yes": [1, 0]}, ["rain"]), "no state 'Yes'. Did you mean 'yes'?"),
        (Variable("a", YES_NO, np.eye(2), ["rain", "rain"]), "the parent 'rain' twice"),
        (Variable("a", ["on", "on"], [1, 0]), "two states of 'a' are named 'on'"),
        (Variable("a", "on", [1, 0]), "'a' needs a list of states"),
        (Variable("a", {"on", "off"}, [1, 0]), "'a' needs a list of states"),
        (Decision("a", YES_NO), "needs a DecisionNetwork"),
        (RAIN, "two nodes are named 'rain'"),
    ],
)
def test_a_faulty_model_is_told_in_the_users_names(node, message):
    with pytest.raises(ModelError, match=re.escape(message)):
        BeliefNetwork([RAIN, node])


def test_a_cycle_is_spelled_out():
    with pytest.raises(ModelError, match="cycle: 'wet' -> 'rain' -> 'wet'"):
        BeliefNetwork([WET, Variable("rain", YES_NO, np.eye(2), ["wet"])])


def test_a_huge_table_is_refused_before_it_is_filled():
    parents = [Variable(f"{n}", YES_NO, [1, 0]) for n in range(30)]
    with pytest.raises(LimitError, match="entries in one table"):
        BeliefNetwork([*parents, Variable("a", YES_NO, lambda *_: [1, 0], [*map(str, range(30))])])


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ({"Rain": "yes"}, "no variable 'Rain'. Did you mean 'rain'?"),
        ({"rain": True}, "'rain' has no state True. It has 'yes', 'no'"),
        ({"rain": [1, 2, 3]}, "one number for each of ['yes', 'no']"),
        ({"rain": {"yes": 0.8}}, "one number for each of ['yes', 'no']"),
        ({"rain": [-1, 1]}, "the likelihoods of 'rain' include -1"),
        ({"rain": [0, 0]}, "the likelihoods of 'rain' are all 0"),
        (["rain"], "evidence must map variables to states"),
    ],
)
def test_faulty_evidence_is_told_in_the_users_names(evidence, message):
    with pytest.raises(InputError, match=re.escape(message)):
        BeliefNetwork([RAIN, WET]).marginals(evidence)
