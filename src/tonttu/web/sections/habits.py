"""What presses have shown of each light, in sentences."""

from typing import Any

from tonttu.home.habits.habit import Habit
from tonttu.live.service import Service
from tonttu.web.section import Section, Visit


def _habits(service: Service) -> dict[str, Habit]:
    if not (setup := service.core.setup) or not setup.model:
        return {}
    followed = setup.model.habits_at(setup.home.dark_cost)
    return {light: x for light, x in followed.items() if light in setup.outputs}


section = Section("Habits", shown=lambda service: bool(_habits(service)))


@section.page("habits")
async def habits(visit: Visit) -> dict[str, Any]:
    return {"habits": _habits(visit.service)}
