"""The sections, in the order of the menu."""

from tonttu.web.sections import health, modes, rooms, rules, savings, setup, timeline

SECTIONS = (
    rooms.section,
    timeline.section,
    rules.section,
    savings.section,
    setup.section,
    health.section,
    modes.section,
)
