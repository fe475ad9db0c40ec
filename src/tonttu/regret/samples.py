"""Problems to try methods on: random ones, a data centre and a heated room."""

import itertools
import math
from typing import Any

import numpy as np
import scipy.sparse

from tonttu import mdp
from tonttu.regret.problem import Problem
from tonttu.regret.weights import Constraint

Seed = int | np.random.Generator | None
_DEGREE_HOUR = 0.017  # Euros to keep the heated room one degree warmer for an hour, by day.


def random_problem(
    states: int, actions: int, *, features: int | None = None, rng: Seed = None
) -> Problem:
    """Return a problem in which each pair leads to about log2(states) others, with discount 0.95.

    Each reward has its own bounds, up to 10 apart. With `features`, it has instead that many
    features between -1 and 1, whose weights lie between -1 and 1.
    """
    rng, pairs = np.random.default_rng(rng), states * actions
    reach = max(math.ceil(math.log2(states)), 1)
    moves = np.zeros((pairs, states))
    for row in moves:
        row[rng.choice(states, reach, replace=False)] = np.abs(rng.normal(0.5, 0.5, reach)) + 1e-3
    moves /= moves.sum(axis=1, keepdims=True)
    model = mdp.MDP(moves.reshape(states, actions, states), np.zeros((states, actions)), 0.95)
    if features is not None:
        return Problem(model, rng.uniform(-1, 1, (states, actions, features)), -1, 1)
    rewards, (below, above) = rng.uniform(0, 10, pairs), rng.uniform(0, 5, (2, pairs))
    return Problem.flat(model, rewards - below, rewards + above)


def servers(clients: int = 2, units: int = 2) -> Problem:
    """Return the problem of sharing `units` servers among clients whose demand comes and goes.

    Running a server costs 1 a step and moving one 0.5. What each client gains from each number of
    servers, at low and at high demand, is unknown. More servers or more demand never gain less.
    """
    shares = [s for s in itertools.product(range(units + 1), repeat=clients) if sum(s) <= units]
    demands = list(itertools.product(("low", "high"), repeat=clients))
    drift: Any = np.ones((1, 1))
    for client in range(clients):
        rise, fall = 0.15 + 0.1 * (client % 3), 0.3 - 0.05 * (client % 3)
        drift = np.kron(drift, [[1 - rise, rise], [fall, 1 - fall]])
    states, given = list(itertools.product(demands, shares)), np.array(shares)
    moves = np.einsum("de,ab,s->dsaeb", drift, np.eye(len(shares)), np.ones(len(shares)))
    costs = given.sum(axis=1) + 0.5 * np.maximum(given[None] - given[:, None], 0).sum(axis=2)
    model = mdp.MDP(
        moves.reshape(len(states), len(shares), -1),
        -np.tile(costs, (len(demands), 1)),
        0.95,
        state_names=states,
        action_names=shares,
    )
    features, high, constraints = {}, {}, []
    factors: dict[str, list[tuple[str, str, int]]] = {}
    for client, demand, count in itertools.product(range(clients), ("low", "high"), range(units)):
        name = f"client {client + 1}", demand, count + 1
        holds = [(now[client], held[client]) == name[1:] for now, held in states]
        features[name] = np.outer(holds, np.ones(len(shares)))
        high[name] = (count + 1) * (2 if demand == "low" else 5)
        factors.setdefault(name[0], []).append(name)
        for lesser in (name[0], demand, count), (name[0], "low", count + 1):
            if lesser in features and lesser != name:
                constraints.append(Constraint({name: 1, lesser: -1}, at_least=0))
    return Problem(model, features, 0, high, constraints=constraints, factors=factors)


def heated_room(temperatures: int = 70, *, two_sided: bool = False) -> Problem:
    """Return a day of half hours in a room whose resident is away, awake or asleep.

    The known reward is the bill, in euros. As in Tonttu's own heating, six weights say what an hour
    at one degree too cold costs: in four parts of the day, in bed, and past the first degree. Each
    is from 1 to 60 times the price of that heat. The default has 10,080 states.

    With `two_sided`, two of them are the cost of being too warm, and all are at most 0.2 euros.
    They then pull against each other and against the bill, which takes more questions to settle.
    """
    degrees, power = np.linspace(13, 24, temperatures), np.array([0, 1 / 3, 2 / 3, 1])
    phases, hours = [], np.arange(48) / 2
    for hour in hours:
        outdoors = 2 - 4 * math.cos((hour - 3) * math.pi / 12)
        after = degrees[:, None] + 0.03 * (outdoors - degrees[:, None]) + 1.6 * power
        nearness = np.interp(after, degrees, np.arange(temperatures)).reshape(-1, 1)
        warming = np.maximum(1 - np.abs(nearness - np.arange(temperatures)), 0)
        likely = [0.03, 0.02, 0.95] if not 6.5 <= hour < 22.5 else [0.1, 0.9, 0]
        likely = [0.75, 0.25, 0] if 8.5 <= hour < 16.5 else likely
        coming = 0.5 * np.eye(3) + 0.5 * np.array(likely)
        tariff = 0.3 if 7 <= hour < 22 else 0.18
        bill = np.tile(1.5 * tariff * power, (3 * temperatures, 1))
        moves = scipy.sparse.kron(coming, scipy.sparse.csr_array(warming), format="csr")
        phases.append(mdp.MDP(moves, -bill, 0.995))
    hour, who, degree, _ = np.meshgrid(hours, range(3), degrees, power, indexing="ij")
    cold = np.maximum(21 - degree, 0) * (who == 1)
    late = (hour >= 22) | (hour < 5)
    discomforts = {
        "cold morning": cold * (hour >= 5) * (hour < 10),
        "cold day": cold * (hour >= 10) * (hour < 17),
        "cold evening": cold * ((hour >= 17) & ~late | late & two_sided),
        "cold bed": np.maximum(18 - degree, 0) * (who == 2),
    }
    if two_sided:
        discomforts["warm bed"] = np.maximum(degree - 17, 0) * (who == 2)
        discomforts["stuffy"] = np.maximum(degree - 20, 0) * (who == 1)
    else:
        discomforts |= {"cold night": cold * late, "chill": np.maximum(cold - 1, 0)}
    low, high = (0, 0.2) if two_sided else (_DEGREE_HOUR, 60 * _DEGREE_HOUR)
    features = {name: -0.5 * each.reshape(-1, len(power)) for name, each in discomforts.items()}
    start = np.zeros(hour.shape[:3])
    start[0, 2, np.abs(degrees - 18).argmin()] = 1
    return Problem(mdp.cycle(phases).with_start(start.ravel()), features, low, high)
