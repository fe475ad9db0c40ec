"""How regret falls as questions are answered, drawn with Matplotlib."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from tonttu.mdp._kernel import Floats
from tonttu.regret.simulation import Trace

_FLOOR = 0.1  # Percent. The axis is linear below this, so that it can show 0.


def mean_curve(traces: Sequence[Trace]) -> Floats:
    """Return the mean share of the first regret that is left after each number of questions."""
    longest = max(trace.questions for trace in traces)
    shares = [
        np.pad(trace.regrets, (0, longest - trace.questions), "edge") / (trace.regrets[0] or 1)
        for trace in traces
    ]
    return np.asarray(np.mean(shares, axis=0))


def plot(results: Mapping[str, Mapping[str, Sequence[Trace]]]) -> Figure:
    """Draw a panel for each problem, with a line for the traces of each strategy."""
    figure = Figure(figsize=(1 + 4.5 * len(results), 4.2), layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True, squeeze=False)[0]
    for axes, (title, strategies) in zip(panels, results.items(), strict=True):
        for (strategy, traces), dashes in zip(
            strategies.items(), ["-", "--", "-.", ":"] * 9, strict=False
        ):
            axes.plot(100 * mean_curve(traces), dashes, label=strategy)
        axes.set_title(title, parse_math=False)
        axes.set_yscale("symlog", linthresh=_FLOOR, linscale=0.3)
        axes.set(xlabel="Questions answered by simulated people", xlim=(0, None), ylim=(0, 150))
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.yaxis.set_major_formatter("{x:g}%")
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("Mean regret left, of the first")
    panels[0].legend(frameon=False)
    return figure
