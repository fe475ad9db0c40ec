"""Saying why each device is as it is."""

from datetime import datetime

from tonttu.agent import Mode, idle_reason
from tonttu.home.history import UNAVAILABLE
from tonttu.home.rules.facts import spoken
from tonttu.live.core import Core
from tonttu.live.views import OutputView

_MODES = {
    Mode.SHADOW: "{source} is in shadow mode, so nothing is sent.",
    Mode.OFF_ONLY: "{source} is in off-only mode, so nothing is switched on.",
}


def explain(core: Core, name: str) -> OutputView:
    """Return an output's state, what is wanted of it, and what stands between the two."""
    entity, hold = core.entities.get(name), core.holds.held.get(name)
    state, setup = core.values.get(name, UNAVAILABLE), core.setup
    view = OutputView(name, (entity and entity.name) or name, state, None, "", hold and hold.until)
    if setup is None or name not in setup.outputs:
        return view._replace(why="Tonttu is not deciding anything just now; see its health.")
    agent, output = setup.agent, setup.outputs[name]
    reason, wanted, said = agent.why(name), agent.wish(name), [f"It is {spoken(name, state)}."]
    if hold:
        until = datetime.fromtimestamp(hold.until, setup.home.zone)
        longer = ", and while the room is in use" if hold.holder == "person" and output.room else ""
        said.append(f"{hold} That holds until {until:%H:%M}{longer}.")
    if reason is None:
        unsensed = "Its room has no motion or presence sensor, so it is left alone."
        idle = str(agent.readings.get(idle_reason(name)) or "Nothing has a wish for it.")
        said.append(unsensed if output.is_light else idle)
        return view._replace(why=" ".join(said))
    mode, agreed = agent.mode(name, reason.source), output.agrees(wanted, state)
    verb = "would have it" if hold or not mode.lets(wanted) else "wants it"
    said.append(f"Tonttu {verb} {spoken(name, str(wanted))}{' too' if agreed else ''}: {reason}")
    if not mode.lets(wanted):
        source = reason.source or output.source or "it"
        said.append(_MODES[mode].format(source=source[0].upper() + source[1:]))
    elif not hold:
        awaited = "" if agreed else "The device has not answered yet."
        said.append(agent.obstacle(name) or awaited)
    return view._replace(wanted=str(wanted), why=" ".join(filter(None, said)))


def explain_rooms(core: Core) -> dict[str, list[OutputView]]:
    """Return each room's outputs, explained."""
    rooms: dict[str, list[OutputView]] = {}
    if core.setup:
        rooms = {name: [] for name in core.setup.home.rooms}
        for name, output in core.setup.outputs.items():
            if output.room in rooms:
                rooms[output.room].append(explain(core, name))
    return rooms
