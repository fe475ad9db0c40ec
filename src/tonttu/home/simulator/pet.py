"""A cat: long naps in a few favourite places, and prowls that peak at dawn and dusk."""

from tonttu.home.simulator.agenda import Agenda, Pace, Spell
from tonttu.home.simulator.chance import Chance
from tonttu.home.simulator.plans import Use
from tonttu.home.simulator.scenario import Scenario


def prowl(scenario: Scenario, seed: int, day: int) -> list[Spell]:
    """Return the cat's spells from five in the morning of `day` to the same time next day."""
    plan, rng = scenario.plan, Chance.of(seed, "pet", day)
    sofa, bowl = plan.used_as(Use.LIVING)[0], plan.used_as(Use.KITCHEN)[0]
    beds = [sofa, *Chance.of(seed, "pet").choices(plan.used_as(Use.BEDROOM), k=2), sofa]
    begin, end = scenario.clock(day, 5), scenario.clock(day + 1, 5)
    agenda = Agenda(begin, sofa, rng)
    while agenda.now < end - 3600:
        room = agenda.room
        for _ in range(rng.randint(1, 4)):
            room = bowl if rng.happens(0.25) else rng.choice(plan.neighbours[room])
            agenda.spend(1.5, room, rng.choice([Pace.BUSY, Pace.SEATED]), spread=0.6)
        hour = 5 + (agenda.now - begin) / 3600
        nap_s = rng.about(1500 if hour < 8 or 17 < hour < 22 else 6000, 0.5)
        agenda.until(min(agenda.now + nap_s, end - 600), rng.choice(beds), Pace.ASLEEP)
    agenda.until(end, sofa, Pace.ASLEEP)
    return agenda.walked(plan)
