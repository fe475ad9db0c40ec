"""The thermostats, and the questions on what comfort and light are worth."""

import asyncio
from typing import Any
from weakref import WeakKeyDictionary

from tonttu.core import InputError
from tonttu.home.heating.decider import Warming
from tonttu.live.asking import Asking, Standing
from tonttu.live.heating import ANSWERS, heating_source
from tonttu.live.service import Service
from tonttu.web.section import Done, Section, Visit

section = Section("Heating")
questions = Section("Questions", shown=lambda x: bool(x.core.setup and x.core.setup.model))
_ASKING: WeakKeyDictionary[Service, tuple[Asking, asyncio.Lock]] = WeakKeyDictionary()


@section.page("heating")
async def heating(visit: Visit) -> dict[str, Any]:
    service, rooms = visit.service, []
    outputs = {output.id: output for output in service.outputs()}
    sources = {source.source: source for source in service.sources()}
    agent = service.core.setup.agent if service.core.setup else None
    for decider in agent.deciders if agent else ():
        if agent and isinstance(decider, Warming):
            rooms.append(
                {
                    "source": sources[heating_source(decider.room)],
                    "output": outputs[decider.thermostat.zone.set_point],
                    "facts": decider.facts(agent.readings),
                }
            )
    return {"thermostats": rooms}


@questions.page("questions")
@questions.api("GET", "questions")
async def standing(visit: Visit) -> dict[str, Any]:
    service, (asking, lock) = visit.service, _asking(visit.service)
    async with lock:
        if service.home is None:
            return Standing(None, {}, [])._asdict()
        return (await asyncio.to_thread(asking.standing, service.home, service.store.get))._asdict()


@questions.action("answer")
async def answer(visit: Visit) -> Done:
    await _reply(visit)
    return Done("The answer was taken back." if visit.text("answer") == "undo" else "Noted.")


@questions.api("POST", "questions/answer")
async def answer_call(visit: Visit) -> dict[str, Any]:
    await _reply(visit)
    return dict(await standing(visit))


async def _reply(visit: Visit) -> None:
    service, (asking, lock) = visit.service, _asking(visit.service)
    async with lock:
        if service.home is None:
            raise InputError("there are no rooms yet, and so no questions")
        said = visit.text("question"), visit.text("answer")
        outcome = await asyncio.to_thread(asking.reply, service.home, service.store.get, *said)
        if outcome.dark_cost is not None:
            await service.edit_home({"dark_cost": outcome.dark_cost})
        await service.keep(ANSWERS, outcome.kept)


def _asking(service: Service) -> tuple[Asking, asyncio.Lock]:
    return _ASKING.setdefault(service, (Asking(), asyncio.Lock()))
