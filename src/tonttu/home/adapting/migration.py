"""Reading what the adapter learned in version 1 of its format, which held a table of values."""

from statistics import fmean
from typing import Any

from tonttu.home.adapting.chooser import kind_of
from tonttu.home.adapting.experience import Worth
from tonttu.home.adapting.situation import Situation, spell
from tonttu.home.adapting.targets import amount

_HOURS = {
    "night": (0, 2, 4),
    "morning": (6, 8, 10),
    "midday": (12, 14, 15),
    "evening": (17, 19, 22),
}


def from_table(adapter: dict[str, Any], until: float) -> dict[str, Any]:
    """Return the adapter's data in the present format."""
    nothing = {"left_s": {}, "room": ["", 0], "latest": ["", 0]}
    return {
        "surroundings": {"lezi": adapter["lezi"], **nothing},
        "choosers": {name: _chooser(old, until) for name, old in adapter["choosers"].items()},
    }


def _chooser(old: dict[str, Any], until: float) -> dict[str, Any]:
    """Turn each row on a part of the day into a few moments in that part."""
    actions = {action: amount(value) for value, action in old["values"]}
    middle = fmean(actions.values()) if len(actions) > 1 else 0.5
    moments: dict[str, list[tuple[float, ...]]] = {}
    for (value, view, (event, used, part, week)), row in old["table"]:
        if view == 0 and (others := [x for x in actions if actions[x] != amount(value)]):
            best = max(others, key=row.__getitem__)
            worth = Worth(row[best], row[0], actions[best]) if row[best] > 0 else Worth()
            unchanged, weekend = spell(3600 * (0.5 if used else 20)), week == "weekend"
            moments.setdefault(kind_of(event, is_up=amount(value) > middle), []).extend(
                Situation(until / 86_400, hour, unchanged, weekend=int(weekend)) + worth
                for hour in _HOURS[part]
            )
    return {
        "lasts_s": [(amount(value) > middle, lasts_s) for value, lasts_s in old["lasts_s"].items()],
        "account": old["account"],
        "wanted": [0, middle, middle],
        "moments": moments,
    }
