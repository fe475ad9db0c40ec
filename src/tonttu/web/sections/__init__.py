"""The sections, in the order of the menu."""

from tonttu.web.sections import (
    habits,
    health,
    heating,
    modes,
    rooms,
    rules,
    savings,
    setup,
    timeline,
)

SECTIONS = (
    rooms.section,
    timeline.section,
    rules.section,
    habits.section,
    heating.section,
    heating.questions,
    savings.section,
    setup.section,
    health.section,
    modes.section,
)
