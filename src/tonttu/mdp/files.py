"""Reading and writing models and solutions."""

import math
from os import PathLike
from typing import Any

import numpy as np
import scipy.sparse

from tonttu.core import InputError
from tonttu.core.documents import Format, read_name, read_numbers
from tonttu.mdp._rows import Sparse
from tonttu.mdp.exploring import from_table
from tonttu.mdp.model import MDP, is_mask
from tonttu.mdp.names import position, read_names, written_names
from tonttu.mdp.solution import Solution

ARRAYS = "rewards", "transitions", "entries", "states", "actions"
_FIELDS = "values", "policy", "action_values", "error_bound", "converged", "iterations"
_MODEL = Format("tonttu mdp", ["discount"], ["table", *ARRAYS, "terminal", "start", "about"])
_SOLUTION = Format("tonttu mdp solution", ["states", "actions", *_FIELDS])


def read(path: str | PathLike[str]) -> MDP:
    """Read a model from JSON, as a table of names or as arrays."""
    with _MODEL.read(path) as data:
        if "table" not in data:
            return from_arrays(data)
        if both := [key for key in ARRAYS if key in data]:
            raise InputError(f"a model with a 'table' takes no {both[0]!r}")
        if not isinstance(data["table"], dict):
            raise InputError("'table' must map each state to its actions")
        return from_table(
            data["table"], data["discount"], terminal=_terminal(data), start=data.get("start")
        )


def write(model: MDP, path: str | PathLike[str]) -> None:
    """Write a model as JSON arrays. Reading it gives the same model, to the last digit."""
    _MODEL.write(path, to_arrays(model))


def to_arrays(model: MDP) -> dict[str, Any]:
    """Return the keys that `from_arrays` reads."""
    entries = model.transitions.tocoo()
    columns = *np.divmod(entries.row, len(model.action_names)), entries.col, entries.data
    return {
        "discount": model.discount,
        "states": written_names(model.state_names),
        "actions": written_names(model.action_names),
        "terminal": [model.state_names[at] for at in np.flatnonzero(model.terminal).tolist()],
        "start": model.start,
        "rewards": model.payoffs,
        "entries": [*zip(*(column.tolist() for column in columns), strict=True)],
    }


def read_solution(path: str | PathLike[str]) -> Solution:
    """Read what `Solution.save` wrote."""
    with _SOLUTION.read(path) as data:
        values, policy = (read_numbers(data[key], repr(key)) for key in ("values", "policy"))
        worth = read_numbers(data["action_values"], "'action_values'", null=-math.inf)
        fits = values.ndim in (1, 2) and values.shape == policy.shape == worth.shape[:-1]
        if not (fits and np.isin(policy, range(worth.shape[-1])).all()):
            raise InputError("'values', 'policy' and 'action_values' do not fit each other")
        facts = [data["error_bound"], data["converged"], data["iterations"]]
        facts_read = read_numbers(facts, "the bound and counts", null=math.inf)
        if facts_read.shape != (3,) or not facts_read[2] < math.inf:
            raise InputError("'error_bound', 'converged' and 'iterations' must be single values")
        return Solution(
            values,
            policy.astype(np.intp),
            worth,
            float(facts_read[0]),
            data["converged"] is True,
            int(facts_read[2]),
            read_names(data["states"], "states", worth.shape[-2]),
            read_names(data["actions"], "actions", worth.shape[-1]),
        )


def write_solution(solution: Solution, path: str | PathLike[str]) -> None:
    """Do the work of `Solution.save`."""
    states, actions = map(written_names, (solution.state_names, solution.action_names))
    fields = {key: np.asarray(getattr(solution, key)) for key in _FIELDS}
    _SOLUTION.write(path, {"states": states, "actions": actions, **fields})


def from_arrays(data: dict[str, Any]) -> MDP:
    """Return the model in a file's keys."""
    terminal = _terminal(data)
    if "rewards" not in data or ("transitions" in data) == ("entries" in data):
        raise InputError("a model needs a 'table', or 'rewards' and 'transitions' or 'entries'")
    rewards = read_numbers(data["rewards"], "'rewards'", null=-math.inf)
    if rewards.ndim != 2 or not rewards.size:
        raise InputError("'rewards' must have a row for each state, with a number for each action")
    states = read_names(data.get("states"), "states", rewards.shape[0])
    # A list of the states' own names, which is what `write` writes, is never a mask.
    if isinstance(terminal, list) and not (
        is_mask(terminal, len(states)) and repr(terminal) != repr(list(states))
    ):
        terminal = np.isin(range(len(states)), [position(states, end, "state") for end in terminal])
    return MDP(
        _sparse(data["entries"], *rewards.shape) if "entries" in data else data["transitions"],
        rewards,
        data["discount"],
        terminal=terminal,
        start=data.get("start"),
        state_names=states,
        action_names=read_names(data.get("actions"), "actions", rewards.shape[1]),
    )


def _terminal(data: dict[str, Any]) -> Any:
    terminal = data.get("terminal", [])
    if not isinstance(terminal, list | dict):
        raise InputError("'terminal' must list states, or map them to their values")
    return [*map(read_name, terminal)] if isinstance(terminal, list) else terminal


def _sparse(given: Any, states: int, actions: int) -> Sparse:
    entries = read_numbers(given, "'entries'") if given != [] else np.zeros((0, 4))
    if entries.ndim != 2 or entries.shape[1] != 4:
        raise InputError("each of 'entries' must be [state, action, next state, chance]")
    where = entries[:, :3]
    fit = (where >= 0) & (where < [states, actions, states]) & (where == where.round())
    if not fit.all():
        raise InputError(
            f"the entry {given[int(fit.all(axis=1).argmin())]} must number states from 0 to "
            f"{states - 1}, and actions from 0 to {actions - 1}"
        )
    state, action, target = where.T.astype(np.intp)
    cells = entries[:, 3], (state * actions + action, target)
    return scipy.sparse.csr_array(cells, shape=(states * actions, states))
