"""Plans as pictures."""

from collections import defaultdict
from itertools import pairwise

from tonttu.core.drawing import Drawing, Edge, Node
from tonttu.planning.plans import BranchingPlan, ParallelPlan, PartialOrderPlan, Plan

_START, _GOAL = Node("start", "box", "marked"), Node("goal", "box", "good")


def drawing(plan: Plan) -> Drawing:
    """Return the plan's steps, with an arrow from each to those that follow it."""
    if isinstance(plan, BranchingPlan):
        nodes, edges = {0: _START}, list[Edge]()
        _add_tree(plan, 0, "", nodes, edges)
        return Drawing(nodes, edges)
    start, goal = -1, len(plan)
    nodes = {start: _START, **{at: Node(str(step)) for at, step in enumerate(plan)}, goal: _GOAL}
    pairs = list(pairwise(range(len(plan))))
    if isinstance(plan, ParallelPlan | PartialOrderPlan):
        pairs = list(plan.orderings)
    reasons: defaultdict[tuple[int, int], list[str]] = defaultdict(list)
    for producer, literal, consumer in plan.links if isinstance(plan, PartialOrderPlan) else ():
        ends = start if producer is None else producer, goal if consumer is None else consumer
        reasons[ends].append(str(literal))
    sources, targets = map(set, zip((goal, start), *pairs, *reasons, strict=True))
    pairs += [(start, at) for at in range(max(1, goal)) if at not in targets]
    pairs += [(at, goal) for at in range(goal) if at not in sources]
    edges = [Edge(*ends, "\n".join(literals)) for ends, literals in reasons.items()]
    # In a partial order, an ordering without a link is there to protect another link.
    dashed = isinstance(plan, PartialOrderPlan)
    edges += [Edge(*ends, dashed=dashed) for ends in pairs if ends not in reasons]
    return Drawing(nodes, edges)


def _add_tree(
    plan: BranchingPlan, last: int, label: str, nodes: dict[int, Node], edges: list[Edge]
) -> None:
    end = Node(f"{plan.branch.observed}?", "hexagon") if plan.branch else _GOAL
    for node in (*(Node(str(step)) for step in plan.steps), end):
        edges.append(Edge(last, len(nodes), label))
        last, label = len(nodes), ""
        nodes[last] = node
    if plan.branch:
        _add_tree(plan.branch.if_true, last, "yes", nodes, edges)
        _add_tree(plan.branch.if_false, last, "no", nodes, edges)
