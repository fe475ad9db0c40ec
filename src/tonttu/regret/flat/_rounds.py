"""The compiled entry points: setting up, constraint generation, and the proof of its bound."""

from tonttu.mdp._kernel import Floats
from tonttu.regret.flat._master import Master, begin, settle
from tonttu.regret.flat._rivals import Box, Rivals, charge, climb, keep
from tonttu.regret.flat._search import BARRED, ROOT, SLOPE, Moves, Tree, descend, narrow, search
from tonttu.regret.flat._tableau import NOISE, add, improve, inner, kernel, pivot

# The entries of `progress`: the depth of a search that is under way, the regret that it is trying
# to beat, the rounds so far, and the bound above once there is one.
DEPTH, ENOUGH, ROUNDS, UPPER = 0, 1, 2, 3
_AT_ONCE = 4  # The most rivals that local search adds in a round.
_NODES = 64  # A search that has found a rival goes on for up to this many nodes.


@kernel
def advance(
    moves: Moves,
    box: Box,
    tree: Tree,
    rivals: Rivals,
    master: Master,
    progress: Floats,
    tolerance: float,
    work: int,
) -> bool:
    """Go on for about `work` nodes and pivots, and tell whether there is no more to do.

    With a `tolerance` below 0, our occupancy is left as it is, and one search is run against it.
    """
    if not rivals.added[0]:
        _plant(moves, box, tree)
        keep(rivals, tree.tableaus[0], tree.bases[0])
        begin(master, box, tree.tableaus[0], tree.bases[0], tree.marks[0, SLOPE])
    while work > 0:
        if tolerance >= 0 and not progress[DEPTH]:
            progress[ROUNDS] += 1
            work -= 4 * len(box.low)
            if not settle(master, box, rivals, tolerance / 4):
                return True
            progress[ENOUGH] = master.rays[-1, -1] * (1 + tolerance / 2) + 200 * NOISE
            if _explore(master, box, tree, rivals, progress[ENOUGH] + charge(box)):
                continue
        base, before = charge(box), rivals.added[0]
        depth, enough = int(progress[DEPTH]), progress[ENOUGH] + base
        depth, enough = search(moves, box, tree, rivals, depth, enough, _NODES)
        work -= _NODES
        progress[DEPTH], progress[ENOUGH] = depth, enough - base
        if tolerance >= 0 and rivals.added[0] > before:
            progress[DEPTH] = 0
        elif not depth:
            progress[UPPER] = progress[ENOUGH]
            return True
    return False


@kernel
def conclude(box: Box, tree: Tree, master: Master) -> float:
    """Return the bound below that the master's duals give, free of the errors in its pivots."""
    total, pairs, mean = 0.0, len(box.low), master.witnesses[-1]
    for at in range(pairs + 1):
        mean[at] = 0.0
    for row in range(len(master.rivals)):
        if master.rivals[row] >= 0 and master.rays[row, pairs] > 0:
            add(mean, master.rays[row, pairs], master.witnesses[row])
            total += master.rays[row, pairs]
    descend(tree, ROOT)
    best = improve(tree.tableaus[1], tree.bases[1], mean[:pairs], box.barred)
    return float((mean[pairs] - best) / total)


@inner
def _plant(moves: Moves, box: Box, tree: Tree) -> None:
    """Make the root: the best policy at the middle of the box, and bounds on the visits."""
    tableau, basis, marks, reach = tree.tableaus[0], tree.bases[0], tree.marks[0], tree.reach[0]
    states, pairs = len(basis), len(box.low)
    actions = pairs // states
    for pair in range(pairs):
        marks[BARRED, pair] = box.barred[pair]
        marks[SLOPE, pair] = (box.low[pair] + box.high[pair]) / 2
        tableau[pair // actions, pair] = 1.0
        for entry in range(moves.starts[pair], moves.starts[pair + 1]):
            tableau[moves.columns[entry], pair] -= moves.discount * moves.chances[entry]
        if not box.barred[pair]:
            basis[pair // actions] = pair
    for state in range(states):
        tableau[state, pairs] = moves.start[state]
        reach[states, state] = reach[states, states + state] = 2 / (1 - moves.discount)
    for state in range(states):
        pivot(tableau, basis, state, basis[state])
    improve(tableau, basis, marks[SLOPE], box.barred)
    narrow(moves, box.barred, reach, tree.sweep, 12 + states)


@inner
def _explore(master: Master, box: Box, tree: Tree, rivals: Rivals, enough: float) -> bool:
    """Climb from each rival that holds δ up, then from random changes to it. Tell if any gained."""
    tableau, basis, before = tree.tableaus[1], tree.bases[1], rivals.added[0]
    states, tight, seed, last = len(basis), len(master.rivals), before, 0.0
    actions = len(box.low) // states
    descend(tree, ROOT)
    for turn in range(tight * (1 + states * states // 25)):
        slot = master.rivals[(turn + 7 * before) % tight]
        if slot < 0:
            continue
        for state in range(states):
            seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
            pair, other = rivals.pairs[slot, state], state * actions + (seed >> 16) % actions
            if turn >= tight and (seed >> 8) % 3 == 0 and not box.barred[other]:
                pair = other
            if pair != basis[state]:
                pivot(tableau, basis, state, pair)
        total = climb(box, tableau, basis, tree.marks[1])
        if total > enough and abs(total - last) > NOISE:
            keep(rivals, tableau, basis)
            last = total
            if rivals.added[0] - before == _AT_ONCE:
                break
    return bool(rivals.added[0] > before)
