"""The tiger: when is one more listen worth its price? Give a file name to plot the values."""

import sys
from pathlib import Path

import numpy as np

from tonttu import pomdp

tiger = pomdp.read(Path(__file__).with_name("tiger.pomdp"))
solution = pomdp.solve(tiger)
print(f"The game is worth {solution.lower:.3f} to {solution.upper:.3f}.")

belief = tiger.start
for heard in ["roar-left", "roar-right", "roar-left", "roar-left", None]:
    action = tiger.action_names[solution.action(belief)]
    print(f"The tiger is on the left at {belief[0]:.0%}: {action}.")
    belief = tiger.update(belief, action, heard)

returns = pomdp.simulate(tiger, solution, steps=150, episodes=50, rng=1)
error = returns.std() / len(returns) ** 0.5
print(f"{len(returns)} simulated games earned {returns.mean():.1f} ± {error:.1f}.")

if len(sys.argv) > 1:
    from matplotlib.figure import Figure

    # The exact method is right for every belief, and not only for those that the start leads to.
    everywhere = pomdp.solve(tiger, method="exact", gap=0.05)
    beliefs = np.linspace([0, 1], [1, 0], 401)
    values = np.array([everywhere.value(belief) for belief in beliefs])
    actions = np.array([everywhere.action(belief) for belief in beliefs])
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for index, name in enumerate(tiger.action_names):
        axes.plot(beliefs[actions == index, 0], values[actions == index], linewidth=3, label=name)
    axes.set(xlabel="Chance that the tiger is on the left", ylabel="Value", title="The tiger")
    axes.legend(title="Best action")
    figure.savefig(sys.argv[1])
    print(f"Wrote {sys.argv[1]}.")
