import itertools
import math
import pickle
import re

import numpy as np
import pytest

from tonttu.core import InputError, ModelError
from tonttu.networks import (
    Decision,
    DecisionNetwork,
    ImpossibleEvidence,
    TooWide,
    Utility,
    Variable,
    read,
    write,
)

YES_NO = ["yes", "no"]
ECHOES = {"dry": [0.6, 0.3, 0.1], "wet": [0.3, 0.4, 0.3], "soaking": [0.1, 0.4, 0.5]}
PAYS = {"dry": -70, "wet": 50, "soaking": 200}
WILDCATTER = DecisionNetwork(
    [
        Decision("drill", YES_NO, ["echo"]),
        Decision("sound", YES_NO),
        Variable("oil", list(PAYS), [0.5, 0.3, 0.2]),
        Variable(
            "echo",
            ["diffuse", "open", "closed", "none"],
            lambda sound, oil: [*ECHOES[oil], 0] if sound == "yes" else {"none": 1},
            ["sound", "oil"],
        ),
        Utility("fee", {"yes": -10, "no": 0}, ["sound"]),
        Utility("profit", lambda drill, oil: PAYS[oil] * (drill == "yes"), ["drill", "oil"]),
    ]
)


def random_nodes(seed):
    rng, nodes, last = np.random.default_rng(seed), [], None
    for at in range(7):
        parents = [nodes[k].name for k in rng.permutation(at)[: rng.integers(3)]]
        if rng.random() < 0.35:
            nodes.append(Decision(f"n{at}", [0, 1], sorted({*parents, last} - {None})))
            last = f"n{at}"
        else:
            rows = rng.dirichlet([1, 1], [2] * len(parents))
            nodes.append(Variable(f"n{at}", [0, 1], rows.round() if at == 3 else rows, parents))
    for at in range(3):
        parents = [f"n{k}" for k in rng.permutation(7)[: at + 1]]
        nodes.append(Utility(f"u{at}", rng.normal(size=[2] * len(parents)), parents))
    return nodes


def rolled_back(nodes, evidence, early=()):
    """The value of the whole decision tree: sum over what is seen, maximise over what is chosen."""
    decisions = [node for node in nodes if isinstance(node, Decision)]
    chosen = [node.name for node in decisions]
    seen = [name for node in decisions for name in (*node.parents, node.name)]
    order = list(dict.fromkeys([*early, *seen, *(f"n{at}" for at in range(7))]))

    def value(world):
        if len(world) < len(order):
            name = order[len(world)]
            options = [evidence[name]] if name in evidence else [0, 1]
            below = [value(world | {name: option}) for option in options]
            return max(below, key=lambda pair: pair[1]) if name in chosen else sum(below)
        entry = {n: n.table[*map(world.get, n.parents)] for n in nodes if n not in decisions}
        chance = math.prod(e[world[n.name]] for n, e in entry.items() if isinstance(n, Variable))
        return chance * np.array([1, sum(e for n, e in entry.items() if isinstance(n, Utility))])

    chance, worth = value({})
    return worth / chance


def test_the_oil_wildcatter_sounds_first_and_is_worth_22_and_a_half():
    strategy = WILDCATTER.solve()
    assert strategy.expected_utility == pytest.approx(22.5)
    assert [*strategy.policies] == ["sound", "drill"]
    assert strategy.policies["sound"]() == "yes"
    drill = strategy.policies["drill"]
    found = [drill({"sound": "yes", "echo": echo}) for echo in ("diffuse", "open", "closed")]
    assert found == ["no", "yes", "yes"]
    assert WILDCATTER.decide().expected_utilities == pytest.approx({"yes": 22.5, "no": 20})
    later = WILDCATTER.decide({"sound": "yes", "echo": "closed"})
    assert (later.decision, later.best) == ("drill", "yes")
    assert later.expected_utilities == pytest.approx({"yes": 77.5, "no": -10})
    assert WILDCATTER.marginals()["drill"]["yes"] == pytest.approx(0.59)


def test_knowing_the_oil_is_worth_what_a_clairvoyant_would_gain():
    assert WILDCATTER.value_of_information("oil") == pytest.approx(0.3 * 50 + 0.2 * 200 - 22.5)
    assert WILDCATTER.value_of_information("echo", before="drill") == 0


@pytest.mark.parametrize("seed", range(40))
def test_the_strategy_is_worth_what_the_whole_decision_tree_is(seed):
    nodes = random_nodes(seed)
    network = DecisionNetwork(nodes[::-1])
    best = rolled_back(nodes, {})
    assert network.solve().expected_utility == pytest.approx(best)
    played = network.following()
    worth = sum(
        chance * node.table[case]
        for node in nodes[7:]
        for case, chance in played.joint(node.parents).items()
    )
    assert worth == pytest.approx(best)
    assert network.solve({"n0": 1}).expected_utility == pytest.approx(rolled_back(nodes, {"n0": 1}))
    if network.decisions and isinstance(nodes[0], Variable):
        gain = rolled_back(nodes, {}, ["n0"]) - best
        assert network.value_of_information("n0") == pytest.approx(gain, abs=1e-12)


def test_a_long_sequence_of_decisions_equals_backward_induction():
    rng = np.random.default_rng(0)
    moves, rewards = rng.dirichlet([1] * 3, (3, 2)), rng.normal(size=(3, 2))
    nodes, values = [Variable("s0", range(3), [1, 0, 0])], np.zeros(3)
    for t in range(60):
        now = [f"s{t}", f"a{t}"]
        nodes += [Decision(f"a{t}", range(2), now[:1]), Utility(f"r{t}", rewards, now)]
        nodes.append(Variable(f"s{t + 1}", range(3), moves, now))
        values = (rewards + moves @ values).max(axis=1)
    strategy = DecisionNetwork(nodes).solve()
    assert strategy.expected_utility == pytest.approx(values[0])
    assert set(strategy.policies["a30"].parents) <= {"s30"}


def test_decisions_with_no_order_never_use_what_they_cannot_know():
    coins = [Variable(name, YES_NO, [0.5, 0.5]) for name in "xy"]
    players = [Decision("a", YES_NO, ["x"]), Decision("b", YES_NO, ["y"])]
    apart = [Utility("u", np.eye(2), ["a", "x"]), Utility("v", np.eye(2), ["b", "y"])]
    assert DecisionNetwork(coins + players + apart).solve().expected_utility == pytest.approx(2)
    with pytest.raises(ModelError, match="'b' depends on 'x', which 'a' knows, but no path"):
        DecisionNetwork([*coins, *players, Utility("u", np.eye(2), ["b", "x"])]).solve()
    blind = [
        Decision("a", YES_NO),
        Decision("b", YES_NO),
        Utility("u", np.diag([1, 2]), ["a", "b"]),
    ]
    assert [policy() for policy in DecisionNetwork(blind).solve().policies.values()] == ["no"] * 2


def test_a_tie_goes_to_the_first_option_despite_rounding():
    network = DecisionNetwork([Decision("d", YES_NO), Utility("u", [0.3, 0.1 + 0.2], ["d"])])
    assert network.decide().best == network.solve().policies["d"]() == "yes"


def test_a_decision_that_sees_too_much_is_refused():
    sensors = [Variable(f"{n}", YES_NO, [[0.8, 0.2], [0.3, 0.7]], ["in"]) for n in range(40)]
    rest = [Decision("d", YES_NO, [s.name for s in sensors]), Utility("u", np.eye(2), ["d", "in"])]
    network = DecisionNetwork([Variable("in", YES_NO, [0.5, 0.5]), *sensors, *rest])
    with pytest.raises(TooWide, match="see fewer variables"):
        network.solve()
    assert network.decide(dict(zip(map(str, range(40)), itertools.repeat("no")))).best == "no"


def test_a_decision_network_survives_a_file_and_a_pickle(tmp_path):
    write(WILDCATTER, tmp_path / "oil.xml")
    assert read(tmp_path / "oil.xml").solve() == WILDCATTER.solve()
    assert pickle.loads(pickle.dumps(WILDCATTER)).solve() == WILDCATTER.solve()
    with pytest.raises(InputError, match="BIF cannot hold decisions"):
        write(WILDCATTER, tmp_path / "oil.bif")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: WILDCATTER.decide({"echo": "open"}), "'echo' follows from 'sound', so give"),
        (lambda: WILDCATTER.decide({"sound": [1, 1]}), "its evidence must be one option"),
        (lambda: WILDCATTER.decide({"sound": "no", "drill": "no"}), "no decision is left"),
        (lambda: WILDCATTER.value_of_information("echo"), "so 'sound' cannot see it"),
        (lambda: WILDCATTER.value_of_information("oil", before="dril"), "Did you mean 'drill'?"),
        (lambda: WILDCATTER.solve().policies["drill"]({"sound": "no"}), "the state of 'echo'"),
        (lambda: DecisionNetwork([Decision("d", YES_NO)]), "at least one utility"),
        (lambda: DecisionNetwork([Utility("u", math.inf)]), "'u' is inf, not within"),
        (lambda: DecisionNetwork([Utility("u", 1), Utility("v", [1], ["u"])]), "the utility 'u'"),
    ],
)
def test_mistakes_are_told_in_the_users_names(mistake, message):
    with pytest.raises(InputError, match=re.escape(message)):
        mistake()


def test_impossible_evidence_is_an_error():
    with pytest.raises(ImpossibleEvidence, match="sound=no, echo=open is impossible"):
        WILDCATTER.decide({"sound": "no", "echo": "open"})
