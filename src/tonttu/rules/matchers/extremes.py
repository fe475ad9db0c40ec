"""Rules pick the least of some facts by `(not (job (due ?d&:(< ?d ?mine))))`, or the greatest.

If any row passes such a test then the least does, so the test need only meet that row.
"""

from bisect import bisect
from collections.abc import Callable, Sequence
from operator import itemgetter

from tonttu.rules.functions import BUILT_IN
from tonttu.rules.model import Step
from tonttu.rules.tables import DEAD, TIME, Row, time_of

_BELOW = {BUILT_IN[name]: name[0] == "<" for name in ("<", "<=", ">", ">=")}
_FEW = 6  # Rows that are quicker to go through.
_KEPT = 256  # Buckets whose answer is remembered.


def extreme_for(step: Step) -> Callable[[Sequence[Row]], Sequence[Row]] | None:
    """Return what narrows a bucket, if a step's one test compares a slot with an earlier one."""
    assert step.pattern
    if step.pattern.own or len(step.tests) != 1 or step.tests[0][0] != "call":
        return None
    _, function, args = step.tests[0]
    if function not in _BELOW or [arg[0] for arg in args] != ["field", "field"]:
        return None
    left, right = (arg[1] == step.pattern.position for arg in args)
    if left == right:
        return None
    return _narrower(itemgetter(args[right][2]), min if _BELOW[function] == left else max)


def _narrower(
    value: Callable[[Row], object], pick: Callable[..., Row]
) -> Callable[[Sequence[Row]], Sequence[Row]]:
    # By a bucket's id: the bucket, so that the id stays its own, its newest time, and the answer.
    known: dict[int, tuple[Sequence[Row], int, tuple[Row]]] = {}

    def narrow(bucket: Sequence[Row]) -> Sequence[Row]:
        if len(bucket) < _FEW:
            return bucket
        rows, seen = bucket, known.get(id(bucket))
        if seen and seen[2][0][TIME] < DEAD:
            if bucket[-1][TIME] <= seen[1]:
                return seen[2]
            rows = [*seen[2], *bucket[bisect(bucket, seen[1], key=time_of) :]]
        try:
            best = pick(rows, key=value)
        except TypeError:  # Not all are numbers, which the test will report.
            return bucket
        if value(best) != value(best):  # A NaN has hidden the answer.
            return bucket
        if len(known) == _KEPT:
            known.clear()
        known[id(bucket)] = bucket, bucket[-1][TIME], (best,)
        return (best,)

    return narrow
