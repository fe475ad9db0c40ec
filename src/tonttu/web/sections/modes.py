"""Promoting and demoting a room, a rule, a schedule or a goal."""

from typing import Any, NamedTuple

from tonttu.agent import Mode
from tonttu.live.groups import Groups
from tonttu.live.link import Automation, LinkError
from tonttu.live.outputs import entity_of
from tonttu.live.service import Service
from tonttu.live.views import SourceView
from tonttu.web.section import Done, Section, Visit
from tonttu.web.wording import MODES, heading, sentence

section = Section("Modes", shown=lambda _: False)


class Offer(NamedTuple):
    """One of the owner's automations, which may be disabled."""

    automation: Automation
    others: list[str]  # The devices that would be left without it.
    ticked: bool


@section.page("mode")
async def mode(visit: Visit) -> dict[str, Any]:
    service, (source, mode) = visit.service, _asked(visit)
    unlisted = ""
    try:
        rivals = [] if mode is Mode.SHADOW else await service.automations(source.source)
    except LinkError as error:  # As with no connection, or a token that is no administrator's.
        rivals = [Automation(name, "", False, frozenset()) for name in source.disabled]
        unlisted = sentence(error)
    return {
        "source": source,
        "mode": mode,
        "offers": [_offer(rival, source, mode, service.core.interlocks.groups) for rival in rivals],
        "unlisted": unlisted,
        "at_once": _at_once(service, source, mode),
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


def _at_once(service: Service, source: SourceView, mode: Mode) -> dict[str, str]:
    """Return the standing wishes that the new mode lets through. A rule's may be days old."""
    setup, wishes = service.core.setup, {}
    for view in service.outputs():
        if setup and view.wanted and (reason := setup.agent.why(view.id)):
            output = setup.outputs[view.id]
            is_new = mode.lets(view.wanted) and not source.mode.lets(view.wanted)
            is_own = (reason.source or output.source) == source.source
            if is_own and is_new and not output.agrees(view.wanted, view.state):
                wishes[view.id] = view.wanted
    return wishes


def _offer(automation: Automation, source: SourceView, mode: Mode, groups: Groups) -> Offer:
    """Tick only what Tonttu replaces. In off-only mode, something must still switch things on."""
    ours = {x for name in map(entity_of, source.outputs) for x in (name, *groups.members(name))}
    others = sorted(x for x in automation.controls - ours if not groups.members(x))
    chosen = automation.id in source.disabled
    if mode is not source.mode:
        chosen = mode is Mode.FULL and (chosen or (source.kind == "room" and not others))
    return Offer(automation, others, chosen)
