"""What has been saved so far, and each room's record."""

from typing import Any

from tonttu.web.section import Section, Visit

section = Section("Savings")


@section.page("savings")
async def savings(visit: Visit) -> dict[str, Any]:
    return {"savings": visit.service.savings(), "rooms": visit.service.rooms()}
