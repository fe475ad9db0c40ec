"""A problem as JSON."""

from os import PathLike
from typing import Any

import numpy as np
import scipy.sparse

from tonttu.core import InputError
from tonttu.core.distributions import numbers
from tonttu.core.documents import Format, read_name
from tonttu.mdp.files import ARRAYS, from_arrays, to_arrays
from tonttu.regret.problem import Problem
from tonttu.regret.weights import Constraint

_FLAT = "reward_low", "reward_high"
_FEATURES = "features", "weight_low", "weight_high", "weights", "factors"
_NOTES = "about", "minimax_regret"
_OPTIONAL = *ARRAYS, *_FLAT, *_FEATURES, *_NOTES, "terminal", "start", "constraints"
_FORMAT = Format("tonttu regret", ["discount"], _OPTIONAL, labelled=False)


def read(path: str | PathLike[str]) -> Problem:
    """Read an MDP's arrays, with bounds on its rewards or on the weights of its features."""
    with _FORMAT.read(path) as data:
        return _problem(_checked(data))


def write(problem: Problem, path: str | PathLike[str]) -> None:
    """Write a problem as JSON. Reading it gives the same model and the same set of weights."""
    fields, weights, shape = to_arrays(problem.model), problem.weights, problem.model.rewards.shape
    if problem.is_flat:
        fields["reward_low"] = weights.low.reshape(shape)
        fields["reward_high"] = weights.high.reshape(shape)
    else:
        features = scipy.sparse.csr_array(problem.features).toarray()[:, :-1]
        fields |= {
            "weights": list(problem.names),
            "features": features.reshape(*shape, -1),
            "weight_low": weights.low,
            "weight_high": weights.high,
            "factors": {
                factor: [problem.names[at] for at in members.tolist()]
                for factor, members in problem.factors.items()
            },
        }
    fields["constraints"] = [
        {"coefficients": cut[:-1], "at_most": -cut[-1], "name": label}
        for cut, label in zip(weights.cuts, weights.labels, strict=True)
    ]
    _FORMAT.write(path, fields)


def _checked(data: dict[str, Any]) -> dict[str, Any]:
    if not any(key in data for key in (*_FLAT, "features")):
        raise InputError("needs 'reward_low' and 'reward_high', or 'features'")
    for key in _FLAT if "features" in data else _FEATURES:
        if key in data:
            having = "with" if "features" in data else "without"
            raise InputError(f"a model {having} 'features' takes no {key!r}")
    if "transitions" not in data and not ("entries" in data and "rewards" in data):
        raise InputError("needs 'transitions', or 'entries' and 'rewards'")
    if "rewards" not in data:
        if len(shape := numbers(data["transitions"], "'transitions'").shape) != 3:
            raise InputError("'transitions' must have shape (states, actions, states)")
        data["rewards"] = np.zeros(shape[:2]).tolist()
    return data


def _problem(data: dict[str, Any]) -> Problem:
    model, constraints = from_arrays(data), _constraints(data.get("constraints", []))
    kind = "weight" if "features" in data else "reward"
    low, high = _bound(data.get(f"{kind}_low"), -1), _bound(data.get(f"{kind}_high"), 1)
    if kind == "reward":
        return Problem.flat(model, low, high, constraints=constraints)
    names, factors = data.get("weights"), data.get("factors", {})
    if names is not None and not isinstance(names, list):
        raise InputError("'weights' must list their names")
    if not (isinstance(factors, dict) and all(isinstance(v, list) for v in factors.values())):
        raise InputError("'factors' must map each name to a list of weights")
    return Problem(
        model,
        data["features"],
        low,
        high,
        constraints=constraints,
        names=names and [*map(read_name, names)],
        factors={name: map(read_name, members) for name, members in factors.items()},
    )


def _bound(given: Any, sign: int) -> Any:
    """Return a bound with infinity in the place of each null."""
    if isinstance(given, dict):
        return {name: _bound(value, sign) for name, value in given.items()}
    if isinstance(given, list):
        return [_bound(value, sign) for value in given]
    return sign * np.inf if given is None else given


def _constraints(given: Any) -> list[Constraint]:
    try:
        if isinstance(given, dict) and set(given) == {"A", "b"}:
            return [Constraint(a, at_most=b) for a, b in zip(given["A"], given["b"], strict=True)]
        return [Constraint(**entry) for entry in given]
    except (TypeError, ValueError):
        raise InputError(
            '\'constraints\' must be {"A": rows, "b": a limit for each}, or a list of objects '
            "with 'coefficients', 'at_least' or 'at_most', and if wanted a 'name'"
        ) from None
