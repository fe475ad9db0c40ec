"""How the service is, and the controls for all of it: pausing, forgetting and learning."""

from datetime import datetime
from typing import Any

from tonttu.core import InputError
from tonttu.live.service import Service
from tonttu.web.section import Done, Section, Visit
from tonttu.web.wording import Clock


def _troubles(service: Service) -> int:
    return sum(notice.level != "info" for notice in service.health().notices)


section = Section("Health", waiting=_troubles)


@section.page("status")
async def status(_: Visit) -> dict[str, Any]:
    return {}


@section.action("pause")
async def pause(visit: Visit) -> Done:
    paused = visit.choice("paused", ["yes", "no"], "answer") == "yes"
    await visit.service.pause(paused)
    return Done("Tonttu is paused." if paused else "Tonttu is running again.")


@section.action("learn")
async def learn(visit: Visit) -> Done:
    await visit.service.learn()
    return Done("Tonttu is learning again. It keeps the new model only if that is no worse.")


@section.action("forget")
async def forget(visit: Visit) -> Done:
    clock = Clock.of(visit.service)
    # Where the clocks went back, an hour came twice. The period takes in both.
    start, end = _moment(visit, "from", clock, fold=0), _moment(visit, "until", clock, fold=1)
    await visit.service.forget(start, end)
    end = min(end, clock.now)
    return Done(f"Everything from {clock.when(start)} until {clock.when(end)} is forgotten.")


def _moment(visit: Visit, key: str, clock: Clock, *, fold: int) -> float:
    try:
        moment = datetime.fromisoformat(visit.text(key).strip())
        return moment.replace(tzinfo=moment.tzinfo or clock.zone, fold=fold).timestamp()
    except ValueError:
        raise InputError(f"'{key}' should be a date and time, such as 2027-01-31 18:00") from None
