"""The 4x3 grid world of Russell and Norvig: print its utilities, and plot them with the policy.

python examples/mdp/grid_world.py [PICTURE] [--step-reward -0.04]
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

from tonttu.mdp import from_table, solve

WIDTH, HEIGHT, WALL = 4, 3, (2, 2)
EXITS = {(4, 3): 1.0, (4, 2): -1.0}
CELLS = [(x, y) for y in range(1, HEIGHT + 1) for x in range(1, WIDTH + 1) if (x, y) != WALL]
MOVES = {"up": (0, 1), "right": (1, 0), "down": (0, -1), "left": (-1, 0)}


def world(step_reward):
    """A move goes as meant 8 times in 10, and otherwise to one side. Walls stop it."""

    def outcomes(x, y, dx, dy):
        for chance, cell in (
            (0.8, (x + dx, y + dy)),
            (0.1, (x + dy, y + dx)),
            (0.1, (x - dy, y - dx)),
        ):
            yield chance, cell if cell in CELLS else (x, y), step_reward

    table = {cell: {name: outcomes(*cell, *move) for name, move in MOVES.items()} for cell in CELLS}
    return from_table(table, discount=1, terminal=EXITS, start=(1, 1))


def plot(solution, title):
    figure = Figure(figsize=(6, 4.6), layout="constrained")
    axes = figure.subplots()
    utilities = np.full((HEIGHT, WIDTH), np.nan)
    for x, y in CELLS:
        utilities[y - 1, x - 1] = utility = solution.value((x, y))
        if (x, y) in EXITS:
            axes.text(x, y, f"{utility:+g}", ha="center", va="center", size=22, weight="bold")
        else:
            dx, dy = 0.18 * np.array(MOVES[solution.action((x, y))])
            axes.text(x, y - 0.3, f"{utility:.3f}", ha="center", va="center", size=13)
            tip, tail = (x + dx, y + 0.12 + dy), (x - dx, y + 0.12 - dy)
            axes.annotate("", tip, tail, arrowprops={"color": "black", "width": 2})
    edges, reach = (np.arange(n + 1) + 0.5 for n in (WIDTH, HEIGHT)), 2 * np.nanmax(abs(utilities))
    axes.pcolormesh(*edges, utilities, cmap="RdBu", vmin=-reach, vmax=reach, edgecolors="white")
    axes.set(title=title, aspect="equal", facecolor="dimgray")
    axes.set(xticks=range(1, WIDTH + 1), yticks=range(1, HEIGHT + 1))
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", default="grid_world.png")
    parser.add_argument("--step-reward", type=float, default=-0.04)
    options = parser.parse_args()
    solution = solve(world(options.step_reward))
    for y in range(HEIGHT, 0, -1):
        row = [(x, y) for x in range(1, WIDTH + 1)]
        print(*("     wall" if cell == WALL else f"{solution.value(cell):9.6f}" for cell in row))
    plot(solution, f"Utilities and best moves at {options.step_reward:g} a step").savefig(
        options.picture
    )
    print(f"Each is within {solution.error_bound:.0e}. The plot is in {options.picture}.")
