import json
import random
from pathlib import Path

import pytest

from tonttu.agent import Action, Agent, Cause, Event, Hold, Mode, Move, Reflex, Veto, goal_request
from tonttu.agent.moves import cheapest_plan, holds, independent_parts
from tonttu.core import InputError
from tonttu.home.config import Home, read_home
from tonttu.home.rules.assembly import assemble

EXAMPLE = Path(__file__).parents[2] / "examples/home/goals.toml"
BLINDS, PROJECTOR, LIGHT = "cover.blinds", "media_player.projector", "light.living_room"
LOCK, VACUUM, DOOR = "lock.front_door", "vacuum.robot", "binary_sensor.study_door"
START = {BLINDS: "on", PROJECTOR: "off", LIGHT: "on", LOCK: "unlocked", VACUUM: "docked"}
START |= {DOOR: "on", "person.resident": "home"}


class House:
    """Devices that obey after five seconds, unless they are deaf."""

    def __init__(self, home=None, deaf=(), others=(), checks=(), **start):
        deciders, guard = assemble(home or read_home(EXAMPLE), checks=checks)
        self.goals = deciders[-1]
        self.agent = Agent([*deciders, *others], guard, initial=START | start)
        self.deaf, self.sent, self.vetoes, self.due, self.wake_at = deaf, [], [], [], 0

    def step(self, now, event=None):
        commands, vetoes, self.wake_at = self.agent.step(now, event)
        self.vetoes += vetoes
        for command in commands:
            self.sent.append(command)
            if command.output not in self.deaf and not command.shadow:
                state = "cleaning" if command.value == Action("start") else command.value
                self.due.append((now + 5, Event(command.output, state, Cause.AGENT)))

    def run(self, until):
        while (now := min([self.wake_at, *(time for time, _ in self.due[:1])])) <= until:
            self.step(*(self.due.pop(0) if self.due and self.due[0][0] == now else [now]))
        return [(c.time, c.output, c.value) for c in self.sent]

    def ask(self, goal, verb="start", now=0):
        self.step(now, Event(goal_request(goal), verb, Cause.PERSON))
        return self


def test_the_blinds_are_confirmed_closed_before_the_projector_starts():
    house = House().ask("film-night")
    assert house.goals.progress["film-night"].left == (
        "set cover.blinds to closed",
        "start-the-projector",
        "set light.living_room to off",
    )
    assert house.run(999) == [(0, BLINDS, "off"), (5, PROJECTOR, "on"), (10, LIGHT, "off")]
    assert house.goals.progress["film-night"].status == "reached"
    assert {command.reason.source for command in house.sent} == {"goal film-night"}


def test_a_deaf_device_is_tried_twice_and_the_rest_is_still_done():
    house = House(deaf=[BLINDS]).ask("film-night")
    assert house.run(999) == [(0, BLINDS, "off"), (120, BLINDS, "off"), (240, LIGHT, "off")]
    status, text, *_ = house.goals.progress["film-night"]
    assert status == "failed"
    assert text.startswith(f"{PROJECTOR} is not on, because {BLINDS} is not closed, because")


def test_a_deaf_light_is_tried_twice_too():
    house = House(deaf=[LIGHT], **{PROJECTOR: "on"}).ask("film-night")
    assert house.run(999) == [(0, LIGHT, "off"), (30, LIGHT, "off")]


def test_when_one_way_fails_the_dearer_one_is_taken():
    settings = read_home(EXAMPLE).model_dump()
    settings["devices"]["switch.relay"] = {}
    by_relay = {"device": "switch.relay", "state": "on", "effects": {BLINDS: "closed"}, "cost": 5}
    settings["actions"]["by-relay"] = by_relay
    house = House(Home(**settings), deaf=[BLINDS]).ask("film-night")
    assert house.run(246)[2:] == [(240, "switch.relay", "on")]
    house.step(250, Event(BLINDS, "off"))
    house.run(999)
    assert house.goals.progress["film-night"].status == "reached"


def test_what_a_person_undoes_is_left_so_and_what_a_device_undoes_is_done_again():
    for cause, closings in ((Cause.PERSON, 1), (Cause.UNKNOWN, 2)):
        house = House(deaf=[PROJECTOR]).ask("film-night")
        house.run(6)
        house.step(20, Event(BLINDS, "on", cause))
        assert [output for _, output, _ in house.run(999)].count(BLINDS) == closings
    house = House().ask("film-night")
    house.due.clear()
    house.step(2, Event(BLINDS, "opening", Cause.PERSON))
    assert house.run(999)[1:] == [(2, LIGHT, "off")]
    assert "a person changed cover.blinds" in house.goals.progress["film-night"].text


def test_a_rule_starts_a_goal_and_hears_that_a_shut_door_failed_it():
    house = House(**{DOOR: "off"})
    house.step(0, Event("person.resident", "not_home"))
    assert [output for _, output, _ in house.run(999)] == [LIGHT, LOCK, "notify.phone"]
    text = house.goals.progress["leave-the-house"].text
    assert text == f"{VACUUM} is not cleaning, because {DOOR} is not on."
    house.step(1000, Event("person.resident", "home"))
    house.step(1001, Event(DOOR, "on"))
    house.step(1002, Event("person.resident", "not_home"))
    assert house.run(2000)[3:] == [(1002, VACUUM, Action("start"))]


def test_a_lock_without_its_opt_in_is_vetoed_and_nothing_that_needs_it_is_done():
    settings = read_home(EXAMPLE).model_dump()
    settings["devices"][LOCK] = {}
    house = House(Home(**settings)).ask("leave-the-house")
    assert [output for _, output, _ in house.run(999)] == [LIGHT, "notify.phone"]
    assert [veto.command.output for veto in house.vetoes] == [LOCK]
    assert "opt_in = true" in house.goals.progress["leave-the-house"].text


@pytest.mark.parametrize(("due", "status"), [(600, "reached"), (900, "reached"), (7200, "failed")])
def test_a_veto_that_is_due_to_lift_soon_is_waited_out_while_the_rest_is_done(due, status):
    def held(command, readings):
        is_held = command.output == BLINDS and command.time < 598
        return Veto(command, "Held.", due) if is_held else None

    house = House(checks=[held]).ask("film-night")
    at = min(due, 605)
    later = [(at, BLINDS, "off"), (at + 5, PROJECTOR, "on")] if status == "reached" else []
    assert house.run(8000) == [(0, LIGHT, "off"), *later]
    assert house.goals.progress["film-night"].status == status


@pytest.mark.parametrize("ends", ["by itself", "stopped", "by a person"])
def test_a_goal_keeps_its_lights_against_the_lighting_and_an_earlier_press(ends):
    lighting = Reflex(LIGHT, [BLINDS], lambda _: ("on", "Somebody is here."))
    house = House(others=[lighting, Hold([LIGHT], seconds=900)])
    house.step(0, Event(LIGHT, "on", Cause.PERSON))
    house.ask("film-night").run(1000)
    if ends == "stopped":
        house.ask("film-night", "stop", 2000)
    if ends == "by a person":
        house.step(2000, Event(LIGHT, "on", Cause.PERSON))
    back = {"by itself": [(9015, LIGHT, "on")], "stopped": [(2000, LIGHT, "on")]}.get(ends, [])
    assert house.run(99_999)[2:] == [(10, LIGHT, "off"), *back]


def test_a_goal_or_a_rule_in_shadow_only_shows_the_plan():
    for source, shown in (("goal leave-the-house", 3), ("rule everyone-has-left", 0)):
        house = House()
        house.agent.set_modes({source: Mode.SHADOW})
        house.step(0, Event("person.resident", "not_home"))
        house.run(999)
        assert [command.shadow for command in house.sent] == [True] * shown
        progress = house.goals.progress["leave-the-house"]
        assert (progress.status, len(progress.left)) == ("shown", 3)


def test_a_new_goal_takes_the_place_of_one_that_shares_its_devices():
    house = House().ask("film-night").ask("leave-the-house", now=1)
    assert (PROJECTOR, "on") not in [step[1:] for step in house.run(999)]
    assert [progress.status for progress in house.goals.progress.values()] == ["stopped", "reached"]


@pytest.mark.parametrize(("back_at", "status"), [(30, "reached"), (7200, "stopped")])
def test_a_goal_goes_on_after_a_short_outage_only(back_at, status):
    saved = json.loads(json.dumps(House().ask("film-night").agent.save(), allow_nan=False))
    house = House(**{BLINDS: "off"})
    house.agent.resume(back_at, saved)
    house.wake_at = back_at
    assert len(house.run(9000)) == (2 if status == "reached" else 0)
    assert house.goals.progress["film-night"].status == status


def test_a_rule_that_restarts_a_failed_goal_does_not_hang_the_agent(tmp_path):
    rule = "(defrule again (goal film-night failed) => (start-goal film-night))"
    (tmp_path / "r.clp").write_text(rule)
    home = read_home(EXAMPLE).model_copy(update={"rules": (tmp_path / "r.clp",)})
    house = House(home, **{BLINDS: "unavailable", LIGHT: "off"}).ask("film-night")
    assert house.run(999) == []
    assert "cover.blinds is unavailable" in house.goals.progress["film-night"].text


def cheapest_by_brute_force(goal, moves, start):
    costs, waiting = {tuple(start.items()): 0}, [start]
    for state in waiting:
        for move in (move for move in moves if holds(move.needs, state)):
            after, cost = state | move.outcome, costs[tuple(state.items())] + move.cost
            if cost < costs.get(tuple(after.items()), 1e9):
                costs[tuple(after.items())] = cost
                waiting.append(after)
    return min((cost for state, cost in costs.items() if holds(goal, dict(state))), default=None)


def test_the_parts_of_a_goal_together_cost_what_brute_force_finds_for_the_whole():
    rng, names, solved = random.Random(3), "abcde", 0
    for _ in range(300):

        def some(most):
            return {name: rng.randrange(3) for name in rng.sample(names, rng.randint(0, most))}

        def conditions(table):
            return {name: {value, rng.randrange(3)} for name, value in table.items()}

        moves = [
            Move(str(n), rng.choice(names), n % 3, conditions(some(1)), some(1), 1, 1 + n % 4)
            for n in range(9)
        ]
        goal, state = conditions(some(4)), {name: rng.randrange(3) for name in names}
        plans = [cheapest_plan(part, moves, state) for part in independent_parts(goal, moves)]
        best = cheapest_by_brute_force(goal, moves, state)
        assert (None in plans) == (best is None)
        if best:
            solved += 1
            for move in (move for plan in plans for move in plan):
                assert holds(move.needs, state)
                state, best = state | move.outcome, best - move.cost
            assert (holds(goal, state), best) == (True, 0)
    assert solved > 50


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ('[goals.g]\nwant = { "light.hal" = "on" }', "5:10", "Did you mean 'light.hall'?"),
        ("[goals.g]\nwant = {}", "5:1", "should not be empty"),
        ('[goals.g]\nwant = ["light.hall"]', "5:1", '{ "light.hall" = "on" }'),
        ("[goals.g]", "4:8", "'want' is missing"),
        ('[actions.a]\ndevice = "switch.x"\nstate = "on"', "5:1", 'Add [devices."switch.x"]'),
        ('[actions.a]\ndevice = "light.hall"', "4:10", "needs a 'state'"),
        ('[actions.a]\ndevice = "light.hall"\nneds = {}', "6:1", "Did you mean 'needs'?"),
    ],
)
def test_a_mistake_in_a_goal_gets_its_place(tmp_path, text, place, words):
    path = tmp_path / "home.toml"
    path.write_text(f'timezone = "UTC"\n[rooms.hall]\nlights = "light.hall"\n{text}')
    with pytest.raises(InputError) as caught:
        read_home(path)
    assert f"home.toml:{place}: " in str(caught.value)
    assert words in str(caught.value)
