"""The rooms: who is where, and why each light is as it is."""

from typing import Any

from tonttu.web.section import Done, Section, Visit
from tonttu.web.sections.timeline import recent

section = Section("Rooms")


@section.page("")
async def rooms(visit: Visit) -> dict[str, Any]:
    service = visit.service
    return {
        "rooms": service.rooms(),
        "others_act": any(x.kind != "room" and x.mode != "shadow" for x in service.sources()),
        "savings": service.savings(),
        **recent(service, limit=4),
    }


@section.page("room")
async def room(visit: Visit) -> dict[str, Any]:
    rooms = {room.name: room for room in visit.service.rooms()}
    name = visit.choice("name", rooms, "room")
    return {"room": rooms[name], **recent(visit.service, room=name, limit=8)}


@section.action("release")
async def release(visit: Visit) -> Done:
    outputs = {output.id: output for output in visit.service.outputs()}
    output = outputs[visit.choice("output", outputs, "device")]
    await visit.service.release(output.id)
    return Done(f"{output.name} is no longer held.")
