import numpy as np
import pytest
from numpy.testing import assert_allclose

from tonttu.belief import DynamicFilter, DynamicNetwork, previous
from tonttu.core import InputError
from tonttu.networks import Decision, TooWide, Utility, Variable

YES_NO = ["yes", "no"]
FAIR = Variable("rain", YES_NO, [0.5, 0.5])
RAIN = Variable("rain", YES_NO, np.eye(2), [previous("rain")])
UMBRELLA = Variable("umbrella", YES_NO, [[0.9, 0.1], [0.1, 0.9]], ["rain"])


def random_network(rng):
    sizes = {name: int(rng.integers(1, 4)) for name in "abcde"}
    everything = sizes | {previous(name): size for name, size in sizes.items()} | {"x": 2, "y": 3}

    def variable(name, candidates):
        parents = [parent for parent in rng.permutation(candidates).tolist() if rng.random() < 0.3]
        table = rng.dirichlet(np.ones(sizes[name]), [everything[parent] for parent in parents])
        return Variable(name, range(sizes[name]), table, parents)

    names, outside = list(sizes), list(everything)[5:]
    return DynamicNetwork(
        start=[variable(name, names[at + 1 :]) for at, name in enumerate(names)][::-1],
        step=[
            *(variable(name, names[:at] + outside) for at, name in enumerate(names)),
            Decision("x", ["no", "yes"]),
            Decision("y", range(3)),
            Utility("cost", [0, -1], ["x"]),
        ],
    )


@pytest.mark.parametrize("seed", range(12))
def test_a_dynamic_network_equals_its_unrolled_form(seed):
    rng = np.random.default_rng(seed)
    model = random_network(rng)
    actions = [{"y": int(rng.integers(3)), "x": YES_NO[step % 2]} for step in range(4)]
    readings = [{"e": 0}, {"d": 0, "a": None}, {}, {"e": 0}, {"a": 0}]
    readings[3]["b"] = rng.random(len(model.variables["b"].states)).tolist()
    unrolled, tracker = model.unroll(4, actions=actions), DynamicFilter(model)

    def evidence(until):
        steps = enumerate(readings[: until + 1])
        return {f"{n}[{t}]": s for t, seen in steps for n, s in seen.items() if s is not None}

    tracker.update(readings[0])
    filtered = tracker.filter(readings[1:], actions=actions)
    smoothed = tracker.smooth(readings[1:], actions=actions)
    hindsight = unrolled.marginals(evidence(4))
    for step in range(1, 5):
        tracker.predict(actions[step - 1])
        for name, seen in readings[step].items():
            tracker.update({name: seen})
        so_far = unrolled.marginals(evidence(step))
        for name in model.variables:
            assert tracker.belief[name] == pytest.approx(so_far[f"{name}[{step}]"])
            for found, expected in (filtered, so_far), (smoothed, hindsight):
                at_step = {state: chances[step - 1] for state, chances in found[name].items()}
                assert at_step == pytest.approx(expected[f"{name}[{step}]"])
    assert tracker.log_likelihood == pytest.approx(unrolled.log_likelihood(evidence(4)))


def test_a_state_far_below_the_smallest_float_comes_back():
    tracker = DynamicFilter(DynamicNetwork(start=[FAIR], step=[RAIN, UMBRELLA]))
    readings = [{"umbrella": "no"}] * 1000 + [{"umbrella": "yes"}] * 1001
    assert_allclose(tracker.filter(readings)["rain"]["yes"][-3:], [0.1, 0.5, 0.9])
    assert_allclose(tracker.smooth(readings)["rain"]["yes"], 0.9)


def test_a_network_with_no_memory_forgets_each_reading():
    tracker = DynamicFilter(DynamicNetwork(start=[], step=[FAIR, UMBRELLA]))
    assert_allclose(tracker.filter([{"umbrella": "yes"}, None])["rain"]["yes"], [0.9, 0.5])


@pytest.mark.parametrize("count", [40, 100])
def test_too_many_carried_variables_are_refused_before_memory_runs_out(count):
    names = [f"room {number}" for number in range(count)]
    model = DynamicNetwork(
        start=[Variable(name, YES_NO, [0.5, 0.5]) for name in names],
        step=[Variable(name, YES_NO, np.eye(2), [previous(name)]) for name in names],
    )
    with pytest.raises(TooWide, match=r"table entries.*ParticleFilter"):
        DynamicFilter(model)


def weather(*extra, start=FAIR):
    return DynamicFilter(DynamicNetwork(start=[start], step=[RAIN, UMBRELLA, *extra]))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: weather(start=UMBRELLA), "'rain' depends on 'rain[t-1]', so the start needs"),
        (lambda: weather(start=Variable("rain", YES_NO[::-1], [1, 0])), "['no', 'yes'] at the"),
        (lambda: weather(Variable("wet", [0], [[1]] * 2, [previous("rian")])), "mean 'rain[t-1]'?"),
        (lambda: weather(*(Variable(a, [0], [[1]], [b]) for a, b in ["ab", "ba"])), "a cycle"),
        (lambda: weather().update({"umbrela": "yes"}), "Did you mean 'umbrella'?"),
        (lambda: weather().filter([None, {"rain": "Yes"}]), "at step 1, 'rain' has no state 'Yes'"),
        (lambda: weather().predict("go"), "the action must be None"),
        (lambda: weather(Decision("go", YES_NO)).predict(), "needs an action for 'go'"),
        (lambda: weather(Decision("go", YES_NO)).predict("yse"), "Did you mean 'yes'?"),
    ],
)
def test_mistakes_in_a_dynamic_network_are_told_in_its_names(mistake, message):
    with pytest.raises(InputError) as caught:
        mistake()
    assert message in str(caught.value)
