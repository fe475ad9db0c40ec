"""Kernels that find which entries of a junction tree can be above zero, and lay those out.

`scopes` has a row for each table: clique c is row 2c, its separator is row 2c + 1, and the factors
follow. Its variables are a run of `variables`, and its entries, in C order, a run of `masks`.
`nodes` is as `_messages` describes it, and `homes` has the clique of each factor.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.core.kernels import inner, kernel
from tonttu.networks._messages import (
    DOWN,
    END_SLOT,
    FIRST_ENTRY,
    FIRST_SLOT,
    PARENT,
    SIZE,
    UP,
    Slots,
)
from tonttu.networks.nodes import Floats, Ints

Mask = NDArray[np.uint8]

FIRST_VARIABLE, END_VARIABLE, FIRST_MASK, END_MASK, KEPT = range(5)
RUN = 256  # A clique is gone through in runs of at least this many entries.


class Tables(NamedTuple):
    """What the kernels share. `scratch` has room for the offsets of any clique."""

    scopes: Ints
    variables: Ints
    sizes: Ints
    masks: Mask
    scratch: Slots


@inner
def _run(scopes: Ints, table: int) -> slice:
    return slice(scopes[table, FIRST_MASK], scopes[table, END_MASK])


@inner
def _offsets(tables: Tables, clique: int, part: int) -> tuple[Slots, Slots]:
    """Return where in the table `part` each run of a clique begins, and each entry of a run is."""
    scopes, variables, out = tables.scopes, tables.variables, tables.scratch
    own, stride, begin, length = scopes[part, END_VARIABLE] - 1, 1, 1, 1
    out[0] = out[1] = 0
    within = out[:1]
    for at in range(scopes[clique, END_VARIABLE] - 1, scopes[clique, FIRST_VARIABLE] - 1, -1):
        size, step = tables.sizes[variables[at]], 0
        if own >= scopes[part, FIRST_VARIABLE] and variables[own] == variables[at]:
            own, step, stride = own - 1, stride, stride * size
        for entry in range(begin + length, begin + length * size):
            out[np.uint64(entry)] = out[np.uint64(entry - length)] + step
        length *= size
        if begin == 1 and (length >= RUN or at == scopes[clique, FIRST_VARIABLE]):
            within, begin, length = out[1 : 1 + length], 1 + length, 1
            out[begin] = 0
    return out[begin : begin + length], within


@inner
def _restrict(tables: Tables, clique: int, part: int) -> None:
    """Rule out the entries of a clique that the table `part` rules out."""
    mask, allowed, count = (
        tables.masks[_run(tables.scopes, clique)],
        tables.masks[_run(tables.scopes, part)],
        0,
    )
    for entry in range(len(allowed)):
        count += allowed[entry]
    if count == len(allowed):
        return
    (runs, within), count = _offsets(tables, clique, part), 0
    for run in range(len(runs)):
        own, theirs = mask[run * len(within) :], allowed[runs[run] :]
        for at in range(len(within)):
            own[at] &= theirs[within[at]]
    for entry in range(len(mask)):
        count += mask[entry]
    tables.scopes[clique, KEPT] = count


@inner
def _project(tables: Tables, clique: int, part: int) -> None:
    """Allow just those entries of the table `part` that occur in a clique."""
    mask, found = tables.masks[_run(tables.scopes, clique)], tables.masks[_run(tables.scopes, part)]
    whole = tables.scopes[clique, KEPT] == len(mask)
    for entry in range(len(found)):
        found[entry] = whole
    if whole:
        return
    runs, within = _offsets(tables, clique, part)
    for run in range(len(runs)):
        own, theirs = mask[run * len(within) :], found[runs[run] :]
        for at in range(len(within)):
            theirs[within[at]] |= own[at]


@inner
def _gather(tables: Tables, clique: int, part: int, out: Slots) -> None:
    """Write where in the table `part` a clique's kept entries are. `out` has room for one more."""
    mask, (runs, within), count = (
        tables.masks[_run(tables.scopes, clique)],
        _offsets(tables, clique, part),
        0,
    )
    for run in range(len(runs)):
        own, start = mask[run * len(within) :], runs[run]
        for at in range(len(within)):
            out[np.uint64(count)] = start + within[at]
            count += own[at]


@kernel
def find_support(tables: Tables, nodes: Ints, homes: Ints) -> None:
    """Narrow the masks of the cliques and separators to what the factors' masks allow together."""
    for factor in range(len(homes)):
        _restrict(tables, 2 * homes[factor], 2 * len(nodes) + factor)
    for turn in range(1 - len(nodes), len(nodes)):  # Up to the root, and down again.
        node = abs(turn)
        own, parent = 2 * node, 2 * nodes[node, PARENT]
        if tables.scopes[own, KEPT]:
            _project(tables, own if turn < 0 else parent, own + 1)
            _restrict(tables, parent if turn < 0 else own, own + 1)


@kernel
def lay_out(
    tables: Tables,
    nodes: Ints,
    homes: Ints,
    slot: int,
    places: Slots,
    factor_logs: Floats,
    numbers: Slots,
    index: Slots,
    logs: Floats,
) -> int:
    """Fill in `nodes`, `index` and the `logs` of the entries' factors. Return the number of slots.

    A leaf has its slots already, all below `slot`, and `places` has those of each leaf's entries in
    turn. `factor_logs` has the factors' entries in turn, and `numbers` is scratch.
    """
    scopes, entry, link, place = tables.scopes, 0, 0, 0
    for node in range(len(nodes)):
        row, separator = nodes[node], 2 * node + 1
        used, row[SIZE] = tables.masks[_run(tables.scopes, separator)], scopes[2 * node, KEPT]
        if row[SIZE]:
            row[FIRST_SLOT], slots = slot, numbers
            for at in range(len(used)):
                numbers[at], slot = slot, slot + used[at]
            row[END_SLOT] = slot
        else:
            slots, place = places[place:], place + len(used)
        row[FIRST_ENTRY], entry = entry, entry + row[SIZE]
        for column, clique in (UP, 2 * node), (DOWN, 2 * row[PARENT]):
            row[column], out = link, index[link:]
            link += scopes[clique, KEPT]
            if scopes[clique, KEPT]:
                _gather(tables, clique, separator, out)
            for at in range(scopes[clique, KEPT]):
                out[at] = slots[out[at]]
    for factor in range(len(homes)):
        row, part = nodes[homes[factor]], 2 * len(nodes) + factor
        _gather(tables, 2 * homes[factor], part, numbers)
        own = logs[row[FIRST_ENTRY] :]
        theirs = factor_logs[scopes[part, FIRST_MASK] - scopes[2 * len(nodes), FIRST_MASK] :]
        for at in range(row[SIZE]):
            own[at] += theirs[numbers[at]]
    return slot
