"""The report's charts, as inline SVG that takes its colours from the page."""

import io
import warnings
from collections.abc import Mapping

import numpy as np
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tonttu.home.hindsight import Usage
from tonttu.home.savings import PERIOD_DAYS, Savings

# Each is drawn in a stand-in colour, which becomes the page's variable of that name.
_COLOURS = {
    "ink": "#000000",
    "line": "#000001",
    "ours": "#000002",
    "timer": "#000003",
    "real": "#000004",
}
_LONGEST_LABEL = 16


def trade_off(savings: Savings, curve: Mapping[float, Usage], dark_cost: float) -> Markup:
    """Draw waste against dark events, for a range of dark costs and of timers."""
    axes, chosen = _axes(3.6), curve[dark_cost]
    for label, colour, points in (("Timers", "timer", savings.timers), ("Tonttu", "ours", curve)):
        _, waste, dark = np.transpose(list(points.values()))
        axes.plot(dark, waste, "o-", color=_COLOURS[colour], label=label, markersize=4)
    shown = [savings.timers[minutes] for minutes in (2, 60)] + [chosen]
    right, top = (1.15 * max(0.1, *(point[axis] for point in shown)) for axis in (2, 1))
    for minutes in (2, 5, 15, 30, 60):
        timer = savings.timers[minutes]
        _label(axes, f"{minutes} min", timer, "timer")
    axes.plot(chosen.dark_events, chosen.waste_h, "o", color=_COLOURS["ours"], markersize=10)
    _label(axes, f"dark cost {dark_cost:g}", chosen, "ours")
    axes.set(xlim=(0, right), ylim=(0, top))
    axes.set_xlabel("Times left in the dark, a day (estimated)")
    axes.set_ylabel("Hours of wasted light, a day (estimated)")
    axes.legend(frameon=False, loc="upper right")
    axes.grid(color=_COLOURS["line"])
    return _svg(axes, "trade-off")


def energy_by_room(savings: Savings) -> Markup:
    """Draw each room's kWh under each way of lighting it."""
    names = list(savings.tonttu)
    ways = [("Tonttu", "ours", savings.tonttu), ("Timer", "timer", savings.timer)]
    if savings.recorded:
        ways.append(("As recorded", "real", savings.recorded))
    axes, height = _axes(max(3.6, 1 + 0.13 * (len(ways) + 1) * len(names))), 0.8 / len(ways)
    for index, (label, colour, usage) in enumerate(ways):
        kwh = [savings.energy({n: usage[n]}).kwh if n in usage else 0 for n in names]
        rows = np.arange(len(names)) + height * (index + 0.5) - 0.4
        axes.barh(rows, kwh, height, color=_COLOURS[colour], label=label)
    labels = [n if len(n) <= _LONGEST_LABEL else n[: _LONGEST_LABEL - 1] + "…" for n in names]
    axes.set_yticks(range(len(names)), labels, parse_math=False)
    axes.invert_yaxis()
    axes.set_xlabel(f"kWh in {PERIOD_DAYS} days")
    axes.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderpad=0)
    axes.grid(axis="x", color=_COLOURS["line"])
    return _svg(axes, "rooms")


def _axes(height_in: float) -> Axes:
    axes = Figure(figsize=(4.6, height_in), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)
    return axes


def _label(axes: Axes, text: str, point: Usage, colour: str) -> None:
    where = point.dark_events, point.waste_h
    axes.annotate(text, where, (7, 4), textcoords="offset points", color=_COLOURS[colour])


def _svg(axes: Axes, name: str) -> Markup:
    file = io.StringIO()
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": name}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser draws the text, in its own fonts.
        axes.figure.savefig(file, format="svg", transparent=True, metadata=unsigned)  # type: ignore[union-attr]
    text = file.getvalue()
    for variable, colour in _COLOURS.items():
        text = text.replace(f": {colour}", f": var(--{variable})")
    # Matplotlib has escaped the labels. Its ids would repeat between two charts on one page.
    return Markup(text[text.index("<svg") :].replace('<g id="', f'<g id="{name}-'))
