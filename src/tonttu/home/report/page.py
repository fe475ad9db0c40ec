"""Filling in the report's page."""

from collections.abc import Callable
from datetime import datetime

from jinja2 import Environment, PackageLoader, StrictUndefined

from tonttu.agent import Command
from tonttu.home.config import Home
from tonttu.home.hindsight import Hindsight, Usage
from tonttu.home.model import Model
from tonttu.home.replay import replay
from tonttu.home.report import charts
from tonttu.home.report.timeline import typical_day
from tonttu.home.savings import PERIOD_DAYS, Savings

_DARK_COSTS = (0.02, 0.08, 0.25, 0.8, 3)


def render_report(
    hindsight: Hindsight,
    savings: Savings,
    home: Home,
    model: Model,
    commands: list[Command],
    *,
    note: str = "",
    progress: Callable[[float], None] | None = None,
) -> str:
    """Return the page for a replay at `home.dark_cost`. `note` stands at its top.

    The trade-off curve replays the history at each of several more dark costs.
    """
    curve = {home.dark_cost: Usage.total(savings.tonttu.values())}
    for done, cost in enumerate(_DARK_COSTS, 1):
        if cost not in curve:
            others = replay(hindsight.history, home, model, dark_cost=cost)
            curve[cost] = Usage.total(hindsight.score(hindsight.lit_by(others)).values())
        if progress:
            progress(done / (len(_DARK_COSTS) + 1))
    curve = dict(sorted(curve.items()))
    first, last = (datetime.fromtimestamp(t, home.zone) for t in hindsight.history.times[[0, -1]])
    templates = Environment(
        loader=PackageLoader("tonttu.home.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html").render(
        note=note,
        first=first.date(),
        last=last.date(),
        home=home,
        summary=model.occupancy.summary,
        household=model.describe(home.dark_cost),
        savings=savings,
        total=Usage.total,
        period=PERIOD_DAYS,
        curve=curve,
        trade_off=charts.trade_off(savings, curve, home.dark_cost),
        energy_by_room=charts.energy_by_room(savings),
        timeline=typical_day(hindsight, home, model, commands),
    )
