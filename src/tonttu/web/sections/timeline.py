"""What was done, stopped and overridden, each with its reason."""

import math
from collections.abc import Collection
from typing import Any

from tonttu.live.service import Service
from tonttu.web.section import Section, Visit
from tonttu.web.wording import heading

section = Section("Timeline")
_A_PAGE = 50
_KINDS = {
    "sent": "Done",
    "shadow": "In shadow",
    "veto": "Vetoed",
    "override": "Override",
    "failed": "Failed",
    "note": "Note",
}


def recent(
    service: Service,
    *,
    limit: int,
    room: str | None = None,
    kinds: Collection[str] | None = None,
    before: float = math.inf,
) -> dict[str, Any]:
    """Return the values that `entries.html` needs. `more` tells whether there are older ones."""
    entries = service.timeline(room=room, kinds=kinds, before=before, limit=limit + 1)
    return {
        "entries": entries[:limit],
        "more": len(entries) > limit,
        "kinds": _KINDS,
    }


@section.page("timeline")
async def timeline(visit: Visit) -> dict[str, Any]:
    rooms = list(visit.service.home.rooms if visit.service.home else ())
    room = visit.choice("room", ["", *rooms], "room")
    kind = visit.choice("kind", ["", *_KINDS], "kind of entry")
    before = visit.number("before", "'before'")
    found = recent(
        visit.service,
        room=room or None,
        kinds=[kind] if kind else None,
        before=before or math.inf,
        limit=_A_PAGE,
    )
    options = [(name, heading(name)) for name in rooms]
    return {"rooms": options, "room": room, "kind": kind, "before": before, **found}
