"""Why a fact is there, and why a rule does not fire."""

from dataclasses import dataclass

from tonttu.core import Place
from tonttu.rules.errors import spelled
from tonttu.rules.facts import Fact
from tonttu.rules.model import Branch, Rule, Step
from tonttu.rules.runtime import Runtime
from tonttu.rules.tables import DEAD, FACT, FIRST_SLOT, TIME, Row

DEEPEST = 50  # Levels of a derivation that are followed.


@dataclass(frozen=True, slots=True)
class Derivation:
    """A fact, the rule that made it, and the facts that the rule matched. It prints as a tree."""

    fact: Fact
    text: str  # The fact as it was when it was matched.
    rule: str | None  # None if no rule made it, or if that is no longer known.
    reason: str
    premises: tuple["Derivation", ...] = ()

    def __str__(self) -> str:
        lines = [line for premise in self.premises for line in str(premise).split("\n")]
        return "\n  ".join([f"{self.text} {self.reason}", *lines])


@dataclass(frozen=True, slots=True)
class Obstacle:
    """What keeps a rule from firing. `condition` is None if all its conditions hold."""

    rule: str
    reason: str
    condition: str | None = None
    place: Place | None = None

    def __str__(self) -> str:
        return (
            f"{self.place}: {self.rule}: {self.reason}"
            if self.place
            else f"{self.rule}: {self.reason}"
        )


def derivation(runtime: Runtime, fact: Fact, seen: set[Fact], depth: int = 0) -> Derivation:
    """Return how a fact came to be. One that comes up twice is followed once."""
    if fact.origin is None:
        return Derivation(
            fact, str(fact), None, "was given" if fact.exists else "has been retracted"
        )
    branch, token = fact.origin
    if any(row[TIME] > DEAD for row in token):
        for support in runtime.memory.supports.get(fact, ()):
            branch, token = support.branch, support.token
    name = branch.rule.full_name
    if fact in seen or depth == DEEPEST:
        return Derivation(fact, str(fact), name, f"by rule {name} ...")
    seen.add(fact)
    premises = [
        _past(row) if row[TIME] > DEAD else derivation(runtime, row[FACT], seen, depth + 1)
        for row in token
    ]
    return Derivation(fact, str(fact), name, f"by rule {name}", tuple(premises))


def _past(row: Row) -> Derivation:
    fact: Fact = row[FACT]
    text = fact.template.show(tuple(row[FIRST_SLOT : FIRST_SLOT + len(fact.fields)]))
    return Derivation(
        fact, text, None, f"has since been {'modified' if fact.exists else 'retracted'}"
    )


def obstacle(runtime: Runtime, rule: Rule) -> Obstacle:
    """Return the first condition that fails. With `or`, it is on the way that gets furthest."""
    if not rule.enabled:
        return Obstacle(rule.full_name, "is disabled")
    with runtime.frozen():
        failures = [_first_failure(runtime, branch) for branch in rule.branches]
    runtime.raise_fault()
    if all(failures):
        return max(filter(None, failures), key=lambda failure: failure[0])[1]
    waiting = (match.branch.rule for match in runtime.agenda.waiting(rule.module))
    if runtime.in_passes or rule in waiting:
        return Obstacle(rule.full_name, "is ready, and fires in its turn")
    passed_over = ", or was over its rate limit" if rule.rate else ""
    return Obstacle(rule.full_name, f"has already fired for all that it matches{passed_over}")


def _first_failure(runtime: Runtime, branch: Branch) -> tuple[int, Obstacle] | None:
    steps, passed = branch.shape.steps, 0
    for depth, (step, sites) in enumerate(zip(steps, branch.shape.sites, strict=True)):
        for count, site in enumerate(sites, 1):
            # Each `test` that follows the step's first condition added one test to the step.
            so_far = step._replace(tests=step.tests[: len(step.tests) - len(sites) + count])
            if next(runtime.search.matches(branch, (*steps[:depth], so_far)), None) is None:
                form = branch.rule.own(site.form)
                reason = f"{_failing(step, count)} {spelled(form)}"
                return passed, Obstacle(branch.rule.full_name, reason, spelled(form), form.place())
            passed += 1
    return None


def _failing(step: Step, count: int) -> str:
    return "no fact matches" if step.pattern and count == 1 else "this is false:"
