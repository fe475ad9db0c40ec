"""The household's goals, rules and schedules, and the devices that they command."""

from typing import Any

from tonttu.agent import Goals, goal_request
from tonttu.live.service import Service
from tonttu.live.views import SourceView
from tonttu.web.section import Done, Section, Visit

_ORDER = {"goal": 0, "rule": 1, "schedule": 2}


def _sources(service: Service) -> list[SourceView]:
    found = (source for source in service.sources() if source.kind in _ORDER)
    return sorted(found, key=lambda source: _ORDER[source.kind])


section = Section("Rules")


@section.page("rules")
async def rules(visit: Visit) -> dict[str, Any]:
    service = visit.service
    devices = service.home.devices if service.home else {}
    return {
        "sources": _sources(service),
        "goals": await goals(visit),
        "devices": [output for output in service.outputs() if output.id in devices],
    }


@section.action("goal")
async def goal(visit: Visit) -> Done:
    return Done((await _ask(visit, visit.choice("to", ["start", "stop"], "request")))["text"])


@section.api("GET", "goals")
async def goals(visit: Visit) -> dict[str, Any]:
    setup = visit.service.core.setup
    decider = setup.decider(Goals) if setup else None
    return {name: x._asdict() for name, x in decider.progress.items()} if decider else {}


@section.api("POST", "goals/start")
async def start(visit: Visit) -> dict[str, Any]:
    return await _ask(visit, "start")


@section.api("POST", "goals/stop")
async def stop(visit: Visit) -> dict[str, Any]:
    return await _ask(visit, "stop")


async def _ask(visit: Visit, request: str) -> dict[str, Any]:
    name = visit.choice("name", await goals(visit), "goal")
    await visit.service.tell(goal_request(name), request)
    progress: dict[str, Any] = (await goals(visit))[name]
    return progress
