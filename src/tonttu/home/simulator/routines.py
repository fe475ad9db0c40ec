"""How residents and their guests spend a day, from getting up to getting up again."""

from dataclasses import dataclass
from functools import partial

from tonttu.home.simulator.agenda import Agenda, Pace, Spell
from tonttu.home.simulator.chance import Chance
from tonttu.home.simulator.plans import OUTSIDE, Use
from tonttu.home.simulator.scenario import Scenario

_MINUTE, _HOUR = 60, 3600
_FRIDAY, _SATURDAY, _SUNDAY = 4, 5, 6


@dataclass(frozen=True, slots=True)
class Habits:
    """What stays the same about one person from day to day."""

    name: str
    bedroom: int
    desk: int
    commutes: bool
    rises_h: float
    retires_h: float
    showers_early: bool
    night_trips: float  # The chance of each of two trips to the bathroom.


class Household:
    """The people of a scenario. The first two residents share a bedroom."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.scenario, self.seed = scenario, seed
        plan, count = scenario.plan, scenario.residents
        self.kitchen = plan.used_as(Use.KITCHEN)[0]
        self.lounges = plan.used_as(Use.LIVING)
        self.table = [*plan.used_as(Use.DINING), self.kitchen][0]
        self.bathrooms = plan.used_as(Use.BATHROOM)
        shared, *others = plan.used_as(Use.BEDROOM)
        beds = others or self.lounges
        commuters = count // 2 if scenario.commuters is None else scenario.commuters
        self.residents = [
            self._habits(n, shared if n < 2 else beds[(n - 2) % len(beds)], commutes=n < commuters)
            for n in range(count)
        ]
        spare = [*others[max(count - 2, 0) :], self.lounges[0]][0]
        self.guests = [self._habits(n, spare, commutes=False) for n in (-1, -2, -3)]

    def live(self, day: int) -> list[list[Spell]]:
        """Return each one's spells from the morning of `day` to the next, residents first."""
        shared = _SharedDay(self, day)
        days = [_PersonalDay(shared, habits).as_resident() for habits in self.residents]
        days += [_PersonalDay(shared, guest).as_visitor() for guest in shared.visitors]
        if shared.has_house_guest:
            days.append(_PersonalDay(shared, self.guests[0]).as_house_guest())
        return [agenda.walked(self.scenario.plan) for agenda in days]

    def rising(self, habits: Habits, day: int) -> float:
        """Return when somebody wakes on `day`."""
        rng = Chance.of(self.seed, "rising", habits.name, day)
        if self.scenario.date_of(day).weekday() >= _SATURDAY:
            hour = habits.rises_h + rng.gauss(1.3, 0.6)
        else:
            hour = habits.rises_h + rng.gauss(0, 0.12 if habits.commutes else 0.4)
        return self.scenario.clock(day, min(max(hour, 5), 11))

    def _habits(self, number: int, bedroom: int, *, commutes: bool) -> Habits:
        rng = Chance.of(self.seed, "habits", number)
        rises_h = rng.uniform(6, 7.2) if commutes else rng.uniform(6.8, 8.2)
        own = bedroom if number >= 2 else self.table
        return Habits(
            name=str(number),
            bedroom=bedroom,
            desk=rng.choice(self.scenario.plan.used_as(Use.STUDY) or [own]),
            commutes=commutes,
            rises_h=rises_h,
            retires_h=rises_h + rng.uniform(15.2, 16),
            showers_early=rng.happens(0.65),
            night_trips=rng.uniform(0.15, 0.65),
        )


class _SharedDay:
    """What the household agrees on for one day: meals, an outing, guests, bathroom turns."""

    def __init__(self, household: Household, day: int) -> None:
        self.household, self.day = household, day
        scenario = household.scenario
        rng = Chance.of(household.seed, "shared", day)
        at = partial(scenario.clock, day)
        self.weekday = scenario.date_of(day).weekday()
        self.lunch = _span(at(rng.gauss(12.5, 0.35)), rng.about(20 * _MINUTE, 0.25))
        self.dinner = _span(at(rng.gauss(18.7, 0.35)), rng.about(28 * _MINUTE, 0.25))
        self.cook = rng.choice(household.residents)
        self.washer = rng.choice(household.residents)
        goes_out = rng.happens(0.6) and self.weekday >= _SATURDAY
        outing = _span(self.lunch[1] + rng.about(_HOUR, 0.3), rng.uniform(1.5, 3.3) * _HOUR)
        self.outing = outing if goes_out else None
        self.taken: dict[int, list[tuple[float, float]]] = {r: [] for r in household.bathrooms}

        week = (day + scenario.start.weekday()) // 7
        weekly = Chance.of(household.seed, "guests", week)
        evening, party = weekly.randrange(7), household.guests[1 : weekly.randint(2, 3)]
        visited = scenario.guests in ("evenings", "both") and self.weekday == evening
        self.visitors = party if visited else []
        self.visit = self.dinner[0] - rng.about(25 * _MINUTE), at(rng.gauss(22, 0.4))
        self.has_house_guest = (
            scenario.guests in ("weekends", "both") and week % 2 == 0 and self.weekday >= _FRIDAY
        )


def _span(begin: float, seconds: float) -> tuple[float, float]:
    return begin, begin + seconds


class _PersonalDay:
    """Writes one person's agenda, one part of the day after another."""

    def __init__(self, shared: _SharedDay, habits: Habits) -> None:
        self.shared, self.habits, self.house = shared, habits, shared.household
        self.plan = self.house.scenario.plan
        self.rng = Chance.of(self.house.seed, "agenda", habits.name, shared.day)
        self.at = partial(self.house.scenario.clock, shared.day)
        self.agenda = Agenda(self.house.rising(habits, shared.day), habits.bedroom, self.rng)
        self.toilet_due = self.agenda.now

    def as_resident(self) -> Agenda:
        habits = self.habits
        self._get_up()
        if habits.commutes and self.shared.weekday < _SATURDAY and self.rng.happens(0.92):
            self._go_out(self.at(self.rng.gauss(17, 0.5)))
            self.agenda.spend(3, habits.bedroom, Pace.BUSY)
        else:
            self._day_at_home()
        self._evening()
        self._night()
        return self.agenda

    def as_visitor(self) -> Agenda:
        self._arrive(self.shared.visit[0])
        self._evening()
        self.agenda.spend(2, 0, Pace.BUSY)
        self.agenda.spend(10, OUTSIDE, Pace.WALKING, spread=0)
        return self.agenda

    def as_house_guest(self) -> Agenda:
        if self.shared.weekday == _FRIDAY:
            self._arrive(self.shared.visit[0])
        else:
            self._get_up()
            if self.shared.weekday == _SUNDAY:
                self._meal(self.shared.lunch, cooking_min=0)
                self.agenda.spend(12, self.habits.bedroom, Pace.BUSY)
                self._go_out(self.at(24))
                return self.agenda
            self._day_at_home()
        self._evening()
        self._night()
        return self.agenda

    def _arrive(self, time: float) -> None:
        self.agenda = Agenda(time, OUTSIDE, self.rng)
        self.agenda.spend(1.5, 0, Pace.BUSY)
        self.toilet_due = time + self.rng.about(2 * _HOUR)

    def _get_up(self) -> None:
        agenda, bedroom = self.agenda, self.habits.bedroom
        agenda.spend(1.5, bedroom, Pace.SEATED, spread=0.7)
        self._bathroom(12 if self.habits.showers_early else 4, Pace.BUSY)
        agenda.spend(5, bedroom, Pace.BUSY)
        agenda.spend(6, self.house.kitchen, Pace.BUSY)
        agenda.spend(22 if self.shared.weekday >= _SATURDAY else 13, self.house.table, Pace.SEATED)
        agenda.spend(2, self.house.kitchen, Pace.BUSY)
        self._bathroom(3, Pace.BUSY)

    def _day_at_home(self) -> None:
        rng, shared = self.rng, self.shared
        if rng.happens(0.4) and self.agenda.now < self.at(10):
            self._pass_time(self.at(rng.uniform(9.3, 10.5)))
            self._go_out(min(self.agenda.now + rng.about(70 * _MINUTE), shared.lunch[0]))
        self._meal(shared.lunch, cooking_min=12)
        if shared.outing:
            self._pass_time(shared.outing[0])
            self._go_out(shared.outing[1])
        elif rng.happens(0.5):
            self._pass_time(self.at(rng.uniform(13.5, 15.5)))
            self._go_out(min(self.agenda.now + rng.about(90 * _MINUTE), self.at(18)))
        elif rng.happens(0.35):
            self._pass_time(self.at(rng.uniform(13.5, 15)))
            self.agenda.spend(1, self.habits.bedroom, Pace.SEATED)
            self.agenda.spend(40, self.habits.bedroom, Pace.ASLEEP)

    def _evening(self) -> None:
        shared, habits = self.shared, self.habits
        self._meal(shared.dinner, cooking_min=35 if habits is shared.cook else 0)
        if habits is shared.washer:
            self.agenda.spend(12, self.house.kitchen, Pace.BUSY)
        if shared.visitors:
            self._pass_time(shared.visit[1], in_company=True)
        elif self.rng.happens(0.15):
            self._go_out(min(self.agenda.now + self.rng.about(100 * _MINUTE), self.at(23.5)))

    def _night(self) -> None:
        agenda, rng, habits = self.agenda, self.rng, self.habits
        late_h = 0.7 if self.shared.weekday in (_FRIDAY, _SATURDAY) else 0
        self._pass_time(self.at(habits.retires_h + late_h + rng.gauss(-0.3, 0.4)))
        self._bathroom(5 if habits.showers_early else 13, Pace.BUSY)
        agenda.spend(2, habits.bedroom, Pace.BUSY)
        if rng.happens(0.5):
            agenda.spend(15, habits.bedroom, Pace.STILL, spread=0.5)
        morning = self.house.rising(habits, self.shared.day + 1)
        for _ in range(2):
            trip = agenda.now + rng.uniform(1.5, 5) * _HOUR
            if rng.happens(habits.night_trips) and trip < morning - _HOUR:
                agenda.until(trip, habits.bedroom, Pace.ASLEEP)
                self._bathroom(2, Pace.SEATED)
                if rng.happens(0.15):
                    agenda.spend(1, self.house.kitchen, Pace.BUSY)
        agenda.until(morning, habits.bedroom, Pace.ASLEEP)

    def _meal(self, span: tuple[float, float], *, cooking_min: float) -> None:
        self._pass_time(span[0] - self.rng.about(cooking_min * _MINUTE, 0.3))
        self.agenda.until(span[0], self.house.kitchen, Pace.BUSY)
        self.agenda.until(span[1], self.house.table, Pace.SEATED)
        self.agenda.spend(1.5, self.house.kitchen, Pace.BUSY)

    def _go_out(self, back: float) -> None:
        if back > self.agenda.now + 15 * _MINUTE:
            self.agenda.spend(1.2, 0, Pace.BUSY)
            self.agenda.until(back, OUTSIDE, Pace.WALKING)
            self.agenda.spend(0.8, 0, Pace.BUSY)

    def _bathroom(self, minutes: float, pace: Pace) -> None:
        """Go to the nearest bathroom that is free, or wait for the first that will be."""
        agenda, seconds = self.agenda, self.rng.about(minutes * _MINUTE, 0.35)

        def turn(room: int) -> tuple[float, int, int]:
            begin = agenda.now
            for taken, freed in sorted(self.shared.taken[room]):
                if taken < begin + seconds and begin < freed:
                    begin = freed
            return begin, len(self.plan.route(agenda.room, room)), room

        begin, _, room = min(map(turn, self.house.bathrooms))
        agenda.until(begin, agenda.room, Pace.SEATED)
        agenda.until(begin + seconds, room, pace)
        self.shared.taken[room].append((begin, agenda.now))
        self.toilet_due = agenda.now + self.rng.about(2.7 * _HOUR, 0.3)

    def _pass_time(self, end: float, *, in_company: bool = False) -> None:
        """Fill the time with pastimes, and with the breaks and errands between them."""
        agenda, rng = self.agenda, self.rng
        while agenda.now < end - 4 * _MINUTE:
            if agenda.now > self.toilet_due:
                self._bathroom(2.5, Pace.SEATED)
            talk = self.house.lounges[0], Pace.SEATED, 45
            room, pace, minutes = talk if in_company else self._pastime()
            agenda.until(min(agenda.now + rng.about(minutes * _MINUTE, 0.6), end), room, pace)
            if agenda.now < end and rng.happens(0.5):
                fetch_from = rng.choice([self.house.kitchen, rng.randrange(len(self.plan.names))])
                if fetch_from not in self.house.bathrooms:
                    agenda.spend(0.8, fetch_from, Pace.BUSY, spread=0.8)
        if agenda.room not in self.house.bathrooms:
            agenda.until(end, agenda.room, Pace.SEATED)

    def _pastime(self) -> tuple[int, Pace, float]:
        house, rng = self.house, self.rng
        chores = [room for room in range(len(self.plan.names)) if room not in house.bathrooms]
        laundry = self.plan.used_as(Use.UTILITY) or [house.kitchen]
        pastimes = [  # The room, pace and usual minutes, then the weights by day and by evening.
            ((house.lounges[0], Pace.STILL, 40), 2, 8),  # Television.
            ((rng.choice(house.lounges), Pace.STILL, 25), 2, 2),  # A book.
            ((self.habits.desk, Pace.SEATED, 35), 3, 1),
            ((house.kitchen, Pace.SEATED, 10), 1, 0.7),  # Coffee.
            ((rng.choice(chores), Pace.BUSY, 6), 2.5, 0.5),
            ((rng.choice(laundry), Pace.BUSY, 5), 0.7, 0.3),
        ]
        choices, by_day, by_evening = zip(*pastimes, strict=True)
        weights = by_evening if self.agenda.now > self.shared.dinner[0] else by_day
        choice: tuple[int, Pace, float] = rng.choices(choices, weights)[0]
        return choice
