"""The household's goals, rules and schedules, and the devices that they command."""

from typing import Any

from tonttu.agent.rule_decider import Rules
from tonttu.web.section import Done, Section, Visit

section = Section("Rules")
_KINDS = ("goal", "rule", "schedule", "learner")


@section.page("rules")
async def rules(visit: Visit) -> dict[str, Any]:
    service = visit.service
    house_rules = service.core.setup.decider(Rules) if service.core.setup else None
    listed = service.home.devices if service.home else {}
    devices = {entity for entity in listed if not entity.startswith("notify.")}  # With a state.
    return {
        "sources": [x for kind in _KINDS for x in service.sources() if x.kind == kind],
        "comment": house_rules.comment if house_rules else lambda _: "",
        "goals": await goals(visit),
        "devices": [output for output in service.outputs() if output.id in devices],
    }


@section.action("goal")
async def goal(visit: Visit) -> Done:
    return Done((await _ask(visit, visit.choice("to", ["start", "stop"], "request")))["text"])


@section.api("GET", "goals")
async def goals(visit: Visit) -> dict[str, Any]:
    return {name: progress._asdict() for name, progress in visit.service.goals().items()}


@section.api("POST", "goals/start")
async def start(visit: Visit) -> dict[str, Any]:
    return await _ask(visit, "start")


@section.api("POST", "goals/stop")
async def stop(visit: Visit) -> dict[str, Any]:
    return await _ask(visit, "stop")


async def _ask(visit: Visit, request: str) -> dict[str, Any]:
    service = visit.service
    name = visit.choice("name", service.goals(), "goal")
    await (service.start_goal if request == "start" else service.stop_goal)(name)
    return service.goals()[name]._asdict()
