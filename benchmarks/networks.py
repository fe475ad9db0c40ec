"""tonttu.networks beside pyAgrum (pip install pyagrum pandas), on one core, by CPU time.

    python benchmarks/networks.py [--data FOLDER]

FOLDER holds .bif networks and, at any depth, .xml decision networks. Without it, networks are
generated. Each side's answers are compared before it is timed, and each keeps its best round.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum
import pyagrum.influence_diagram as diagrams

from tonttu import networks
from tonttu.networks import BeliefNetwork, Decision, DecisionNetwork, Utility, Variable
from tonttu.networks.triangulation import eliminate

CASES = 8
ROWS, FEW_ROWS, EM_ROWS = 20_000, 2_000, 100


def seconds(work, budget=0.3):
    times = []
    while len(times) < 50 and sum(times) < budget:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def random_network(count, reach, most_states, zeros, rng):
    """Each variable has up to three parents among the `reach` before it."""
    sizes, variables = rng.integers(2, most_states + 1, count), []
    for at, size in enumerate(sizes):
        parents = rng.permutation(np.arange(max(at - reach, 0), at))[: rng.integers(1, 4)]
        table = rng.random((*sizes[parents], size))
        table *= (rng.random(table.shape) >= zeros) | (table == table.max(-1, keepdims=True))
        table /= table.sum(-1, keepdims=True)
        states = [f"s{state}" for state in range(size)]
        variables.append(Variable(f"v{at}", states, table, [f"v{parent}" for parent in parents]))
    return BeliefNetwork(variables)


def random_decisions(steps, rng):
    """A hidden state, a reading of it, and a decision that remembers every reading."""
    three, nodes = ["a", "b", "c"], []
    for t in range(steps):
        before = [f"state{t - 1}", f"act{t - 1}"] if t else []
        nodes += [
            Variable(f"state{t}", three, rng.dirichlet([1] * 3, [3] * len(before)), before),
            Variable(f"seen{t}", three, rng.dirichlet([1] * 3, 3), [f"state{t}"]),
            Decision(f"act{t}", three, [f"seen{t}"]),
            Utility(f"worth{t}", rng.normal(size=(3, 3)), [f"state{t}", f"act{t}"]),
        ]
    return DecisionNetwork(nodes)


def generate(folder, rng):
    shapes = [(10, 5, 2, 0), (60, 8, 4, 0), (150, 14, 3, 0.4), (600, 8, 3, 0.2)]
    for count, *shape in shapes:
        networks.write(random_network(count, *shape, rng), folder / f"random{count:03}.bif")
    for steps in (2, 4):
        networks.write(random_decisions(steps, rng), folder / f"decisions{steps}.xml")


def inference(path, rng):
    """Yield each task's name, and our time and the faster pyAgrum engine's."""
    ours, peer = networks.read(path), pyagrum.loadBN(str(path))
    names, drawn = list(ours.variables), ours.sample(CASES, rng=rng)
    cases = [
        {name: drawn[name][case] for name in rng.permutation(names)[:5].tolist()}
        for case in range(CASES)
    ]
    engines = [pyagrum.LazyPropagation(peer), pyagrum.ShaferShenoyInference(peer)]

    def marginals(engine, evidence):
        engine.setEvidence(evidence)
        engine.makeInference()
        return [engine.posterior(name) for name in names]

    def explanation(evidence):
        engines[0].setEvidence(evidence)
        return engines[0].mpeLog2Posterior()[1] * np.log(2)

    def each(ask, *first):
        return seconds(lambda: [ask(*first, evidence) for evidence in cases]) / CASES

    found = [p for marginal in ours.marginals(cases[0]).values() for p in marginal.values()]
    expected = [p for posterior in marginals(engines[0], cases[0]) for p in posterior.tolist()]
    np.testing.assert_allclose(found, expected, atol=1e-5)  # pyAgrum reads 32-bit floats.
    yield "All marginals", each(ours.marginals), min(each(marginals, e) for e in engines)

    best = ours.most_probable(cases[0]).log_probability
    try:
        np.testing.assert_allclose(best, explanation(cases[0]), atol=1e-3)
        yield "Most probable explanation", each(ours.most_probable), each(explanation)
    except pyagrum.GumException as error:
        print(f"No explanation of {path.stem} is timed, as pyAgrum stops: {error}\n")

    def first_answer():
        eliminate.cache_clear()  # It would remember the order from the round before.
        networks.read(path).marginals(cases[0])

    yield (
        "From the file to the first marginals",
        seconds(first_answer),
        seconds(lambda: marginals(pyagrum.LazyPropagation(pyagrum.loadBN(str(path))), cases[0])),
    )
    yield from from_rows(ours, peer, rng)


def from_rows(ours, peer, rng):
    """Yield the same for drawing rows, and for learning from them."""
    generator = pyagrum.BNDatabaseGenerator(peer)
    yield (
        f"Drawing {FEW_ROWS:,} rows",
        seconds(lambda: ours.sample(FEW_ROWS, rng=rng)),
        seconds(lambda: generator.drawSamples(FEW_ROWS)),
    )
    if len(ours.variables) > 100:
        return

    def peer_learn(frame, rounds=0):
        learner = pyagrum.BNLearner(frame, peer, ["?"])
        learner.useSmoothingPrior(1)
        if rounds:
            learner.useEM(1e-12)
            learner.EMsetMaxIter(rounds)
        return learner.learnParameters(peer.dag())

    frame = pd.DataFrame(ours.sample(ROWS, rng=rng))
    yield (
        f"Learning from {ROWS:,} rows",
        seconds(lambda: networks.learn(ours, frame)),
        seconds(lambda: peer_learn(frame)),
    )
    gaps = rng.random((EM_ROWS, frame.shape[1])) < 0.1
    holed, marked = frame[:EM_ROWS].mask(gaps), frame[:EM_ROWS].mask(gaps, "?")
    yield (
        f"Three rounds of EM on {EM_ROWS:,} rows, with a tenth of the cells missing",
        seconds(lambda: networks.learn(ours, holed, iterations=3, tolerance=0)),
        seconds(lambda: peer_learn(marked, 3)),
    )


def deciding(path):
    ours, peer = networks.read(path), diagrams.loadID(str(path))

    def peer_solve():
        engine = diagrams.ShaferShenoyLIMIDInference(peer)
        engine.addNoForgettingAssumption(list(ours.decisions))
        engine.makeInference()
        return engine.MEU()["mean"]

    worth = ours.solve().expected_utility
    np.testing.assert_allclose(worth, peer_solve(), rtol=1e-4)
    yield f"{path.stem} (worth {worth:.4g})", seconds(ours.solve), seconds(peer_solve)


def show(title, rows):
    print(f"\n### {title}\n\n| Network | Tonttu, ms | pyAgrum, ms | Ratio |\n|---|--:|--:|--:|")
    for name, ours, peer in rows:
        print(f"| {name} | {ours * 1e3:,.3f} | {peer * 1e3:,.3f} | {peer / ours:.1f}x |")
    mean = statistics.geometric_mean(peer / ours for _, ours, peer in rows)
    print(f"| Geometric mean | | | {mean:.1f}x |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, help="a folder of networks")
    folder, rng, tables = parser.parse_args().data, np.random.default_rng(1), {}
    pyagrum.setNumberOfThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        if not folder:
            generate(folder := Path(scratch), rng)
        for path in sorted(folder.glob("*.bif")):
            for task, *times in inference(path, rng):
                tables.setdefault(task, []).append((path.stem, *times))
        for path in sorted(folder.rglob("*.xml")):
            tables.setdefault("The best strategy", []).extend(deciding(path))
    for task, rows in tables.items():
        show(task, rows)


if __name__ == "__main__":
    main()
