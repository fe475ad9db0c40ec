"""A planner as a decider."""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from tonttu.agent.actions import Action
from tonttu.agent.arguments import duration, several
from tonttu.agent.guard import Check
from tonttu.agent.loop import Context, Decider
from tonttu.agent.messages import Cause, Command, Event, Reason, Veto
from tonttu.agent.moves import (
    Conditions,
    Move,
    best_effort,
    holds,
    independent_parts,
    obstacle,
    relevant,
)
from tonttu.core import InputError

_MOST_FAILURES = 2  # Of one move, in one run.
_MOST_TRIES = 4  # Likewise, where something else keeps undoing it.
_PATIENCE_S = 1800  # A veto that lifts sooner than this is waited out.
_ASK_AGAIN_S = 10  # It may lift early.
_STALE_S = 600  # After a longer outage a goal is not taken up again.


def goal_request(name: str) -> str:
    """Return the name of the event whose value is "start", "stop" or "show" for a goal."""
    return f"Goal {name}"


def goal_status(name: str) -> str:
    """Return the name of the internal sensor that has a goal's status."""
    return f"Status of goal {name}"


class Goal(NamedTuple):
    """What the readings should come to be, and for how long contested outputs then stay so."""

    want: Conditions
    keep_s: float = 0


class Progress(NamedTuple):
    """How a goal stands: "idle", "running", "reached", "failed", "stopped" or "shown"."""

    status: str
    text: str
    done: tuple[str, ...]  # The names of the confirmed moves.
    left: tuple[str, ...]  # The plan, from the move that is under way.


@dataclass
class _Run:
    """One attempt at a goal, as plain data."""

    status: str = "idle"
    text: str = "It has not been started."
    changed_at: float | None = None
    done: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    tried: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    vetoed: dict[str, str] = field(default_factory=dict)  # By move, with the guard's words.
    retry_at: dict[str, float] = field(default_factory=dict)  # For the vetoes that will lift.
    resting: bool = False  # It waits for one of those, and no move is under way.
    taken_over: list[str] = field(default_factory=list)  # What a person has changed.
    kept: dict[str, Any] = field(default_factory=dict)  # Its standing wishes.


class Goals(Decider):
    """Reaches goals one confirmed move at a time, and plans anew after each.

    >>> from tonttu.agent import Agent, Guard
    >>> goals = Goals(
    ...     {"film": Goal({"projector": ["on"]})},
    ...     [
    ...         Move("project", "projector", "on", needs={"blinds": ["closed"]}),
    ...         Move("darken", "blinds", "closed"),
    ...     ],
    ... )
    >>> agent = Agent([goals], Guard({"projector": None, "blinds": None}))
    >>> events = [(0, Event(goal_request("film"), "start")), (9, Event("blinds", "closed"))]
    >>> for command in agent.run(events):
    ...     print(command.time, command.output, command.value)
    0 blinds closed
    9 projector on

    A move is given up when it has failed twice, or when `veto`, the guard's, stops it for long.
    What a person changes is left as they set it. Other deciders want the `contested` outputs, so
    those are held for the goal's `keep_s`. `say` spells a reading's value for messages.
    """

    priority = math.inf

    def __init__(
        self,
        goals: Mapping[str, Goal],
        moves: Iterable[Move],
        *,
        veto: Check | None = None,
        contested: Collection[str] = (),
        say: Callable[[str, Hashable], object] = lambda name, value: value,
    ) -> None:
        listed = list(moves)
        self._moves = {move.name: move for move in listed}
        if len(self._moves) < len(listed):
            raise InputError("each move needs a name of its own")
        self._goals, self._veto, self._say = dict(goals), veto, say
        self._contested = frozenset(several(contested))
        self._requests = {goal_request(name): name for name in goals}
        self._runs = {name: _Run() for name in goals}
        self._helpful: dict[str, list[Move]] = {}
        self._parts: dict[str, list[Conditions]] = {}
        self.sources: dict[str, tuple[str, ...]] = {}  # The outputs that each goal may command.
        for name, (want, keep_s) in goals.items():
            duration(keep_s)
            for values in want.values():
                several(values)
            helpful = self._helpful[name] = relevant(want, listed)
            self._parts[name] = independent_parts(want, helpful)
            self.sources[_source(name)] = tuple(dict.fromkeys(move.output for move in helpful))
        self.inputs = {*self._requests, *chain(*([m.output, *m.outcome] for m in listed))}

    @property
    def progress(self) -> dict[str, Progress]:
        """How each goal stands."""
        return {
            name: Progress(run.status, run.text, tuple(run.done), tuple(run.left))
            for name, run in self._runs.items()
        }

    def start(self, context: Context) -> None:
        for name, run in self._runs.items():
            context.publish(goal_status(name), run.status)

    def on_event(self, context: Context, event: Event) -> None:
        if event.name in self._requests:
            self._request(context, self._requests[event.name], event)
            return
        for name, run in self._runs.items():
            by_person = event.cause is Cause.PERSON
            if by_person and event.name in run.kept:
                del run.kept[event.name]
                context.release(event.name, _source(name))
            if run.status != "running":
                continue
            move = self._moves[run.left[0]]
            if _shows(move, context):
                run.done += [] if run.resting else [move.name]
            elif by_person:
                run.taken_over.append(event.name)
                run.retry_at = {
                    x: at for x, at in run.retry_at.items() if self._moves[x].output != event.name
                }
                if event.name not in move.outcome and event.name != move.output:
                    continue  # The move under way is still waited for.
            else:
                continue
            self._go_on(context, name)

    def on_timer(self, context: Context, key: Hashable) -> None:
        name = str(key)
        if (run := self._runs.get(name)) is None:
            return
        if run.status != "running":
            self._let_go(context, name)
            return
        move = self._moves[run.left[0]]
        if not run.resting:
            (run.done if _shows(move, context) else run.failed).append(move.name)
        self._go_on(context, name)

    def _request(self, context: Context, name: str, event: Event) -> None:
        run, verb = self._runs[name], event.value
        # A rule that starts a goal whenever it ends would never let the instant pass.
        again = event.cause is Cause.AGENT and run.changed_at == context.now
        if verb == "stop":
            self._stop(context, name, "It was stopped.")
        elif verb in ("start", "show") and run.status != "running" and not again:
            outputs = self.sources[_source(name)]
            if verb == "show" or any(context.in_shadow(x, _source(name)) for x in outputs):
                self._show(context, name, send=verb == "start")
                return
            for other in self._runs:
                if not set(outputs).isdisjoint(self.sources[_source(other)]):
                    self._stop(context, other, f"The goal {name!r} took its place.")
            self._runs[name] = _Run()
            self._go_on(context, name)

    def _plan(self, context: Context, name: str, *, patient: bool = False) -> list[Move]:
        """Return the plan. A `patient` one may use the moves whose vetoes will lift."""
        lifting = self._runs[name].retry_at if patient else {}
        if patient and not lifting:
            return []
        usable = [
            move
            for move in self._helpful[name]
            if move.name in lifting or not self._barred(context, name, move)
        ]
        parts = (best_effort(part, usable, context.readings) for part in self._parts[name])
        return list(chain(*parts))

    def _barred(self, context: Context, name: str, move: Move) -> str:
        """Say why a move is out for this run, or return ""."""
        run = self._runs[name]
        if taken := [x for x in (move.output, *move.outcome) if x in run.taken_over]:
            return f"a person changed {taken[0]}"
        if move.name in run.vetoed:
            return f"the guard stopped it: {run.vetoed[move.name].removesuffix('.')}"
        if (
            not isinstance(move.value, Action)
            and context.readings.get(move.output) == "unavailable"
        ):
            return f"{move.output} is unavailable"
        if run.failed.count(move.name) >= _MOST_FAILURES:
            return f"{move.name!r} was tried twice, and did not show within {move.seconds:g} s"
        return "something keeps undoing it" if run.tried.count(move.name) >= _MOST_TRIES else ""

    def _go_on(self, context: Context, name: str) -> None:
        """Plan from the readings, and make the first move or finish."""
        run = self._runs[name]
        run.resting = False
        for waiting, time in list(run.retry_at.items()):
            if time <= context.now or not self._ask_guard(context, name, self._moves[waiting]):
                del run.retry_at[waiting], run.vetoed[waiting]
        while plan := self._plan(context, name):
            move = plan[0]
            if veto := self._ask_guard(context, name, move):
                context.send(move.output, move.value, veto.command.reason)  # To have it on record.
                run.vetoed[move.name] = veto.why
                run.tried.append(move.name)
                soon = context.now < (veto.retry_at or -math.inf) <= context.now + _PATIENCE_S
                if veto.retry_at and soon and run.tried.count(move.name) < _MOST_TRIES:
                    run.retry_at[move.name] = veto.retry_at
                continue
            self._command(context, name, move)
            run.left = [move.name for move in plan]
            context.wake_at(context.now + move.seconds, name)
            self._report(context, name, "running", f"Waiting for this step: {move.name}.")
            return
        if later := self._plan(context, name, patient=True):
            run.resting, run.left = True, [move.name for move in later]
            first = min(run.retry_at, key=run.retry_at.__getitem__)
            context.wake_at(min(run.retry_at[first], context.now + _ASK_AGAIN_S), name)
            self._report(
                context, name, "running", f"This step must wait: {first}. {run.vetoed[first]}"
            )
        else:
            self._finish(context, name)

    def _ask_guard(self, context: Context, name: str, move: Move) -> Veto | None:
        command = Command(context.now, move.output, move.value, _reason(name, move), self.name)
        return self._veto(command, context.readings) if self._veto else None

    def _finish(self, context: Context, name: str) -> None:
        run, goal = self._runs[name], self._goals[name]
        self._let_go(context, name)
        met = [x for x, values in goal.want.items() if holds({x: values}, context.readings)]
        for output in self._contested.intersection(met).difference(run.taken_over):
            self._keep(context, name, output, context.readings[output])
        context.wake_at(context.now + goal.keep_s, name)
        run.left = []
        faults = self._faults(context, name, [x for x in goal.want if x not in met])
        self._report(
            context, name, *(("failed", faults) if faults else ("reached", "All is done."))
        )

    def _command(self, context: Context, name: str, move: Move) -> None:
        run = self._runs[name]
        holdable = move.output in self._contested and not isinstance(move.value, Action)
        # A wish for the value that was last commanded sends nothing, so a second try is sent.
        if not holdable or context.value(move.output) == move.value:
            context.send(move.output, move.value, _reason(name, move))
        if holdable:
            self._keep(context, name, move.output, move.value)
        run.tried.append(move.name)

    def _keep(self, context: Context, name: str, output: str, value: Hashable) -> None:
        self._runs[name].kept[output] = value
        text = f"The goal {name!r} wants it {self._say(output, value)}."
        context.want(output, value, Reason(text, source=_source(name)))

    def _let_go(self, context: Context, name: str) -> None:
        kept = self._runs[name].kept
        for output in kept:
            context.release(output, _source(name))
        kept.clear()
        context.cancel(name)

    def _faults(self, context: Context, name: str, unmet: Iterable[str]) -> str:
        want, moves = self._goals[name].want, self._helpful[name]

        def barred(move: Move) -> str:
            return self._barred(context, name, move)

        whys = (obstacle(x, want[x], moves, context.readings, barred, self._say) for x in unmet)
        return " ".join(f"{why}." for why in whys)

    def _show(self, context: Context, name: str, *, send: bool) -> None:
        """Give the whole plan at once, since no move of it will be confirmed."""
        run = self._runs[name] = _Run(kept=self._runs[name].kept)
        plan, then = self._plan(context, name), dict(context.readings)
        for move in plan:
            then |= move.outcome
            if send and context.in_shadow(move.output, _source(name)):
                context.send(move.output, move.value, _reason(name, move))
        run.left = [move.name for move in plan]
        unmet = [x for x, xs in self._goals[name].want.items() if not holds({x: xs}, then)]
        text = f"The plan is only shown, and nothing is done. {self._faults(context, name, unmet)}"
        self._report(context, name, "shown", text.strip())

    def _stop(self, context: Context, name: str, why: str) -> None:
        self._let_go(context, name)
        if self._runs[name].status == "running":
            self._runs[name].left = []
            self._report(context, name, "stopped", why)

    def _report(self, context: Context, name: str, status: str, text: str) -> None:
        run = self._runs[name]
        if run.changed_at is None and status != "shown":  # So that rules hear of each run's end.
            context.publish(goal_status(name), "running")
        run.status, run.text, run.changed_at = status, text, context.now
        context.publish(goal_status(name), status)

    def save(self) -> dict[str, Any]:
        return {name: asdict(run) for name, run in self._runs.items()}

    def restore(self, context: Context, saved: dict[str, Any]) -> None:
        for name in self._runs.keys() & saved.keys():
            run = self._runs[name] = _Run(**saved[name])
            for output in self._goals[name].want.keys() & run.kept.keys():
                self._keep(context, name, output, run.kept[output])
            if run.status == "running":
                self._take_up(context, name)
            context.publish(goal_status(name), run.status)

    def _take_up(self, context: Context, name: str) -> None:
        run = self._runs[name]
        if not {*run.left, *run.retry_at} <= self._moves.keys():
            self._stop(context, name, "Its actions were changed while it ran.")
            return
        move = self._moves[run.left[0]]
        due = max(
            [(run.changed_at or 0) + move.seconds, *(run.retry_at.values() if run.resting else ())]
        )
        if context.now > due + _STALE_S:
            self._stop(context, name, "It was cut short by a restart.")
        else:  # The devices get time to report before the move is judged.
            wait_until = max(due, context.now + move.seconds)
            context.wake_at(context.now if _shows(move, context) else wait_until, name)


def _source(name: str) -> str:
    return f"goal {name}"


def _reason(name: str, move: Move) -> Reason:
    return Reason(f"The goal {name!r} needs this step: {move.name}.", source=_source(name))


def _shows(move: Move, context: Context) -> bool:
    return all(context.readings.get(name) == value for name, value in move.outcome.items())
