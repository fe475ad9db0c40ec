"""The goals of `home.toml`, and the moves that its devices can make."""

from collections.abc import Iterator, Mapping

from tonttu.agent import Action, Check, Goal, Goals, Move
from tonttu.agent import goal_request as goal_request
from tonttu.agent.moves import Conditions, cheapest_plan, independent_parts, moves_to
from tonttu.home.config import Home
from tonttu.home.history.states import normal_state
from tonttu.home.rules.facts import spoken

_SECONDS = {"cover": 120, "valve": 120, "alarm_control_panel": 180}  # With its time to leave.
_USUAL_S = 30


def build_goals(home: Home, veto: Check) -> Goals:
    """Return the decider for the home's goals. `veto` is the guard's."""
    goals = {
        name: Goal(_conditions(goal.want), 60 * goal.keep_minutes)
        for name, goal in home.goals.items()
    }
    moves = list(_declared(home))
    asked = [*(goal.want for goal in goals.values()), *(move.needs for move in moves)]
    moves += _plain(home, asked, moves)
    for goal in goals.values():
        _rehearse(goal.want, moves)
    lights = [light for room in home.rooms.values() for light in room.lights]
    return Goals(goals, moves, veto=veto, contested=lights, say=spoken)


def _conditions(table: Mapping[str, tuple[str, ...]]) -> Conditions:
    return {entity: tuple(map(normal_state, states)) for entity, states in table.items()}


def _seconds(entity: str) -> float:
    return _SECONDS.get(entity.partition(".")[0], _USUAL_S)


def _declared(home: Home) -> Iterator[Move]:
    for name, action in home.actions.items():
        effects = {entity: normal_state(state) for entity, state in action.effects.items()}
        state = None if action.state is None else normal_state(action.state)
        value = Action(action.call, tuple(action.data.items())) if action.call else state
        if state is not None:
            effects[action.device] = state
        seconds = action.seconds or _seconds(action.device)
        needs = _conditions(action.needs)
        yield Move(name, action.device, value, needs, effects, seconds, action.cost)


def _plain(home: Home, asked: list[Conditions], declared: list[Move]) -> list[Move]:
    """Return a move for each state asked of a device, unless an action is the way to it."""
    outputs = set(home.outputs)
    pairs = {(x, state): None for table in asked for x in table for state in table[x]}
    return [
        Move(f"set {entity} to {spoken(entity, state)}", entity, state, seconds=_seconds(entity))
        for entity, state in pairs
        if entity in outputs
        and not any(move.output == entity for move in moves_to(entity, [state], declared))
    ]


def _rehearse(goal: Conditions, moves: list[Move]) -> None:
    """Plan from the worst start, so that a goal that needs Numba loads it now and not in use."""
    given = {
        name: next(iter(values))
        for move in moves
        for name, values in move.needs.items()
        if not moves_to(name, values, moves)
    }
    for part in independent_parts(goal, moves):
        cheapest_plan(part, moves, given)
