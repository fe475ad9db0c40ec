"""tonttu.mdp beside QuantEcon (pip install quantecon), and Q-learning, on one core, by CPU time.

    python benchmarks/mdp.py [--seed N]

The models are generated. A time runs from the arrays to values within 1e-6, checks included.
QuantEcon keeps the better of two settings, and the two sides' values are compared.
"""

import argparse
import itertools
import statistics
import time
import tracemalloc
from functools import partial

import numpy as np
import scipy.sparse
from quantecon.markov import DiscreteDP

from tonttu.learning import QLearner
from tonttu.mdp import MDP, solve


def timed(work, budget=0.2):
    times = []
    while len(times) < 20 and sum(times) < budget:
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def matrix(targets, chances):
    """Return sparse rows from (states, actions, outcomes) next states and their chances."""
    states, actions, outcomes = targets.shape
    starts = np.arange(0, targets.size + 1, outcomes, dtype=np.int32)
    parts = (
        np.broadcast_to(chances, targets.shape).flatten(),
        targets.astype(np.int32).ravel(),
        starts,
    )
    rows = scipy.sparse.csr_array(parts, shape=(states * actions, states))
    rows.sum_duplicates()
    return rows


def floor(states, rng, *, again=False):
    """A slippery floor of uneven cost. Its goal absorbs, or pays and sends one back to a corner."""
    side = round(states**0.5)
    cells = np.pad(np.arange(side * side).reshape(side, side), 1, mode="edge")
    around = cells[:-2, 1:-1], cells[1:-1, 2:], cells[2:, 1:-1], cells[1:-1, :-2]
    targets = np.stack(around, axis=-1).reshape(-1, 4)[:, (np.arange(4)[:, None] + [0, 1, 3]) % 4]
    rewards = -rng.choice([0.04, 0.4], (side * side, 1), p=[0.9, 0.1]).repeat(4, axis=1)
    goal = rng.integers(side * side // 2, side * side)
    targets[goal], rewards[goal] = (0, 1) if again else (goal, 0)
    return matrix(targets, [0.8, 0.1, 0.1]), rewards


def shuffled_floor(states, rng):
    moves, rewards = floor(states, rng)
    order = rng.permutation(len(rewards))
    return moves[(4 * order[:, None] + np.arange(4)).ravel()][:, order].sorted_indices(), rewards[
        order
    ]


def random_graph(states, rng):
    chances = rng.dirichlet(np.ones(5), (states, 4))
    return matrix(rng.integers(states, size=chances.shape), chances), rng.random((states, 4))


def queue(states, rng):
    """Work arrives, and is served at one of four speeds whose price varies."""
    speeds, length = np.linspace(0.15, 0.6, 4), np.arange(states)
    chances = np.column_stack([speeds, 0.7 - speeds, np.full(4, 0.2), np.full(4, 0.1)])
    targets = (length[:, None, None] + np.array([[-1, 0, 1, 2]] * 4)).clip(0, states - 1)
    return matrix(targets, chances), -np.sqrt(length / states)[:, None] - rng.random(
        (states, 1)
    ) * speeds**2


def stock(states, rng):
    """A shop orders one of four amounts, and meets a random demand."""
    orders, demand = np.array([0, 3, 6, 12]), rng.dirichlet(np.full(8, 3))
    held = np.minimum(np.arange(states)[:, None] + orders, states - 1)
    left = np.maximum(held[..., None] - np.arange(8), 0)
    costs = 0.3 * orders + 0.5 * (orders > 0) + held / states * rng.uniform(2, 4, (states, 1))
    return matrix(left, demand), (held[..., None] - left) @ demand - costs


FAMILIES = {
    "Floor": floor,
    "Floor, shuffled": shuffled_floor,
    "Floor, with restarts": partial(floor, again=True),
    "Random graph": random_graph,
    "Queue": queue,
    "Stock": stock,
}


def ours(moves, rewards, discount):
    return solve(MDP(moves, rewards, discount)).values


def peer(moves, rewards, discount, method, steps):
    pairs = np.divmod(np.arange(rewards.size), rewards.shape[1])
    model = DiscreteDP(rewards.ravel(), moves, discount, *pairs)
    return model.solve(method, epsilon=2e-6, max_iter=10**5, k=steps).v


def solvers(rng):
    print("| Model | States | Discount | Tonttu, ms | QuantEcon, ms | Ratio |\n" + "|---" * 6 + "|")
    moves, rewards = floor(100, rng, again=True)
    ours(moves, rewards, 0.999), peer(scipy.sparse.csr_matrix(moves), rewards, 0.9, "mpi", 20)
    ratios = []
    for name, states, discount in itertools.product(FAMILIES, (900, 40_000), (0.95, 0.999)):
        moves, rewards = FAMILIES[name](states, rng)
        mine, values = timed(partial(ours, moves, rewards, discount))
        other = partial(peer, scipy.sparse.csr_matrix(moves), rewards, discount)
        # Its policy iteration wins where mixing is slow, and fills in on the other models.
        slow = discount > 0.99 and name in ("Floor, with restarts", "Queue", "Stock")
        first, expected = timed(partial(other, "mpi", 100))
        theirs = min(first, timed(partial(other, "pi" if slow else "mpi", 20))[0])
        np.testing.assert_allclose(values, expected, rtol=0, atol=2e-6)
        ratios.append(theirs / mine)
        times = f"{mine * 1e3:.2f} | {theirs * 1e3:.2f} | {ratios[-1]:.1f}x"
        print(f"| {name} | {states:,} | {discount} | {times} |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x.\n")


def scattered(states, rng):
    return rng.dirichlet(np.ones(states), (states, 5)), rng.random((states, 5))


def drifting(states, rng):
    """Each action shifts the state a little, and noise can take it anywhere."""
    places = np.arange(states)
    offsets = places[:, None, None] + np.arange(-4, 5, 2)[:, None] - places
    weights = np.exp(-np.abs(offsets) / (1 + states / 100))
    rewards = np.sin(9 * places / states)[:, None] - 0.2 * rng.random((states, 5))
    return weights / weights.sum(axis=2, keepdims=True), rewards


def dense(rng):
    print("| Dense model, discount 0.98 | States | Tonttu, ms | QuantEcon, ms | Ratio |")
    print("|---" * 5 + "|")

    def theirs(moves, rewards, method):
        return DiscreteDP(rewards, moves, 0.98).solve(method, epsilon=2e-6).v

    for family, states in itertools.product((scattered, drifting), (10, 100, 1000)):
        model = family(states, rng)
        np.testing.assert_allclose(ours(*model, 0.98), theirs(*model, "pi"), rtol=0, atol=2e-6)
        mine = timed(partial(ours, *model, 0.98))[0]
        best = min(timed(partial(theirs, *model, method))[0] for method in ("pi", "mpi"))
        times = f"{mine * 1e3:.2f} | {best * 1e3:.2f} | {best / mine:.1f}x"
        print(f"| {family.__name__.title()} | {states:,} | {times} |", flush=True)
    print()


def memory(rng):
    print(
        "| Model, discount 0.99 | States | Transitions | Seconds | Peak MB | Bytes a transition |"
    )
    print("|---|---|---|---|---|---|")
    for name, states in itertools.product(("Floor", "Random graph", "Queue"), (90_000, 10**6)):
        moves, rewards = FAMILIES[name](states, rng)
        tracemalloc.start()
        start = time.process_time()
        assert solve(MDP(moves, rewards, 0.99)).converged
        seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        sizes = f"{peak / 1e6:.0f} | {peak / moves.nnz:.0f}"
        print(f"| {name} | {states:,} | {moves.nnz:,} | {seconds:.2f} | {sizes} |", flush=True)


def q_learning(rng):
    print("\n| Q-learning | States | Million steps a second |\n|---|---|---|")
    for name, states in itertools.product(("Floor", "Random graph"), (100, 10_000)):
        model = MDP(*FAMILIES[name](states, rng), 0.95)
        learner = QLearner.for_model(model, rng=rng)
        learner.practise(model, 1)
        seconds, _ = timed(partial(learner.practise, model, 5_000_000))
        print(f"| `practise`, {name.lower()} | {states:,} | {5 / seconds:.1f} |")

    def by_hand():
        for state in range(states):
            learner.update(state, learner.choose(state), 1.0, 0)

    print(f"| `choose` and `update` | {states:,} | {states / timed(by_hand)[0] / 1e6:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    seed = parser.parse_args().seed
    for part in solvers, dense, memory, q_learning:
        part(np.random.default_rng(seed))
