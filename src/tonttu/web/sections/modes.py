"""Promoting and demoting a room, a rule, a schedule or a goal."""

from typing import Any, NamedTuple

from tonttu.agent import Mode
from tonttu.live.groups import Groups
from tonttu.live.link import Automation
from tonttu.live.outputs import entity_of
from tonttu.live.views import SourceView
from tonttu.web.section import Done, Section, Visit
from tonttu.web.wording import MODES, heading

section = Section("Modes", shown=lambda _: False)


class Offer(NamedTuple):
    """One of the owner's automations, which may be disabled."""

    automation: Automation
    others: list[str]  # The devices that would be left without it.
    ticked: bool


@section.page("mode")
async def mode(visit: Visit) -> dict[str, Any]:
    service, (source, mode) = visit.service, _asked(visit)
    # Going back to shadow must work with no connection.
    rivals = [] if mode is Mode.SHADOW else await service.automations(source.source)
    return {
        "source": source,
        "mode": mode,
        "offers": [_offer(rival, source, mode, service.core.interlocks.groups) for rival in rivals],
        "room": next((room for room in service.rooms() if room.source == source.source), None),
        "then": "./" + visit.text("then").removeprefix("./"),
    }


@section.action("set-mode")
async def set_mode(visit: Visit) -> Done:
    source, mode = _asked(visit)
    await visit.service.set_mode(source.source, mode, disable=visit.texts("disable"))
    said = f"{heading(source.name)} is now set to {MODES[mode].label.lower()}."
    return Done(said, visit.text("then"))


def _asked(visit: Visit) -> tuple[SourceView, Mode]:
    sources = {source.source: source for source in visit.service.sources()}
    source = sources[visit.choice("source", sources, "room, rule or goal")]
    return source, Mode(visit.choice("mode", [mode.value for mode in Mode], "mode"))


def _offer(automation: Automation, source: SourceView, mode: Mode, groups: Groups) -> Offer:
    """Tick only what Tonttu replaces. In off-only mode, something must still switch things on."""
    ours = {x for name in map(entity_of, source.outputs) for x in (name, *groups.members(name))}
    others = sorted(x for x in automation.controls - ours if not groups.members(x))
    chosen = automation.id in source.disabled
    if mode is not source.mode:
        chosen = mode is Mode.FULL and (chosen or (source.kind == "room" and not others))
    return Offer(automation, others, chosen)
