"""Looking over the home for things that its owner should be told of."""

from collections.abc import Mapping

from tonttu.home.config import PLACEHOLDER_LIGHT
from tonttu.home.fallback import Fallback
from tonttu.home.history import UNAVAILABLE
from tonttu.live.core import Core

_NEVER_LISTED = PLACEHOLDER_LIGHT, "notify."
_MEND = "It is left out until its new id is given on the page or in home.toml."


def watch(core: Core, link: str, renames: Mapping[str, str]) -> None:
    """Bring the notices of faulty sensors, and of missing and renamed entities, up to date."""
    if (setup := core.setup) is None:
        return
    while setup.faults:
        fault = str(setup.faults.popleft())
        core.notices.post(f"rule {fault[:40]}", "warning", fault, core.now, lasts_s=86_400)
    texts, fallback = {}, setup.decider(Fallback)
    if core.online and fallback:
        for name, room in setup.home.rooms.items():
            effect = f" A plain timer runs {name} until it recovers." * (name in fallback.timed)
            for sensor in fallback.faults.keys() & {*room.motion, *room.presence}:
                texts[sensor] = f"{sensor} {fallback.faults[sensor]}.{effect}"
        for entity in setup.names:
            if core.values.get(entity) != UNAVAILABLE or entity.startswith(_NEVER_LISTED):
                continue
            if entity in renames:
                texts[entity] = f"{entity} was renamed to {renames[entity]}. {_MEND}"
            elif entity not in core.entities and core.entities:
                texts[entity] = f"There is no {entity} in {link}. Was it renamed? {_MEND}"
    core.notices.replace("entity", texts, core.now)
