"""What a given policy is worth, and how often it takes each action in each state."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from tonttu.core import InputError, ModelError
from tonttu.core.distributions import distributions, numbers
from tonttu.mdp._bounds import EPSILON
from tonttu.mdp._dense import DenseChain
from tonttu.mdp._evaluation import Chain
from tonttu.mdp._kernel import Floats
from tonttu.mdp._rows import Rows, Sparse
from tonttu.mdp.iteration import Model
from tonttu.mdp.model import MDP, distribution
from tonttu.mdp.names import position
from tonttu.mdp.solution import Solution
from tonttu.mdp.solving import solve

# A solution, (states,) indices, (states, actions) chances, or action names by state name.
Policy = Solution | Mapping[Any, Any] | ArrayLike


def evaluate(model: Model, policy: Policy, *, tolerance: float = 1e-6) -> Solution:
    """Return the values of following `policy`, with `error_bound` their distance from the truth.

    The result's `policy` is the likeliest action of the one given.

    >>> model = MDP([[[1], [1]]], [[1, 3]], 0.5)
    >>> evaluate(model, [0]).values.round(5), evaluate(model, [[0.5, 0.5]]).values.round(5)
    (array([2.]), array([4.]))
    """
    shares = action_chances(model, policy)
    mixed = bool((shares.max(axis=1) < 1).any())
    if not isinstance(model, MDP) and not mixed:
        found = solve(model.restricted(shares > 0), tolerance=tolerance)
    else:
        flat = model if isinstance(model, MDP) else model.flatten()
        earned = shares * flat.rewards
        chain = MDP(
            _moves(flat, shares) if isinstance(flat.form, Rows) else _table(flat, shares)[:, None],
            earned.sum(axis=1, keepdims=True),
            flat.discount,
            terminal=flat.terminal,
            state_names=flat.state_names,
            action_names=["the policy"],
        )
        if mixed:  # Mixing the rows has rounded them, which the bound must cover.
            actions, terms = shares.shape[1], chain.precision.terms
            error = (actions + 1) * EPSILON * float(np.abs(earned).sum(axis=1).max())
            precision = chain.precision._replace(terms=terms + 2 * actions, reward_error=error)
            vars(chain).update(precision=precision)
        found = solve(chain, tolerance=tolerance)
    return replace(
        found,
        policy=shares.argmax(axis=1),
        action_values=model.back_up(found.values).action_values,
        action_names=model.action_names,
    )


def occupancy(model: Model, policy: Policy, *, start: Any = None) -> Floats:
    """Return (states, actions): the expected discounted number of times that each pair is taken.

    `start` is the model's unless given. The policy's value is `(occupancy * model.rewards).sum()`.

    >>> swap = MDP([[[0, 1]], [[1, 0]]], [[0], [0]], 0.5, start=0)
    >>> occupancy(swap, [0, 0]).round(4).ravel()
    array([1.3333, 0.6667])
    """
    flat = model if isinstance(model, MDP) else model.flatten()
    shares = action_chances(flat, policy)
    first = flat.start if start is None else distribution(start, flat.state_names)
    visits, chain = first.copy(), _backwards(flat, shares, first)
    for _ in range(2):  # The second pass knows the size of the answer, and refines it.
        visits = chain.solve(visits, 8 * EPSILON * visits.max())
    return np.maximum(visits, 0)[:, None] * shares


def action_chances(model: Model, policy: Policy) -> Floats:
    """Return any form of policy as checked (states, actions) chances."""
    states, actions = model.state_names, model.action_names
    if isinstance(policy, Mapping):
        policy = _from_names(model, policy)
    if isinstance(policy, Solution) and policy.policy.ndim > 1:
        raise InputError("a horizon has a policy for each step; give one, as `solution.policy[0]`")
    given = numbers(policy.policy if isinstance(policy, Solution) else policy, "a policy's entries")
    if given.shape == (len(states),):
        if not (fit := np.isin(given, range(len(actions)))).all():
            at = int(fit.argmin())
            raise InputError(
                f"the policy takes action {given[at]:g} in {states[at]!r}, "
                f"but the actions are 0 to {len(actions) - 1}"
            )
        given = (given[:, None] == np.arange(len(actions))).astype(float)
    elif given.shape != model.rewards.shape or isinstance(policy, Solution):
        raise InputError(
            f"a policy must be ({len(states)},) action indices or {model.rewards.shape} chances, "
            f"not of shape {given.shape}"
        )
    distributions(given, lambda at: f"the policy's chances in {states[at]!r}")
    if (wrong := (given > 0) & (model.payoffs == -np.inf)).any():
        at, action = map(int, np.argwhere(wrong)[0])
        raise InputError(f"the policy takes {actions[action]!r}, unavailable in {states[at]!r}")
    return given


def _from_names(model: Model, policy: Mapping[Any, Any]) -> Floats:
    chosen = np.full(len(model.rewards), -1.0)
    if isinstance(model, MDP):
        chosen[model.terminal] = model.available[model.terminal].argmax(axis=1)
    for state, action in policy.items():
        at = position(model.state_names, state, "state")
        chosen[at] = position(model.action_names, action, "action")
    if chosen.min() < 0:
        raise InputError(
            f"the policy has no action for {model.state_names[int(chosen.argmin())]!r}"
        )
    return chosen


def _moves(model: MDP, shares: Floats) -> Sparse:
    """Return the (states, states) transitions under a policy."""
    states, pairs = len(shares), np.flatnonzero(shares)
    entries = shares.ravel()[pairs], (pairs // shares.shape[1], pairs)
    return scipy.sparse.csr_array(entries, shape=(states, shares.size)) @ model.transitions


def _table(model: MDP, shares: Floats) -> Floats:
    """Return the same for a model whose transitions are a table."""
    return np.asarray(shares[:, None] @ np.reshape(model.form, (*shares.shape, -1)))[:, 0]


def _backwards(model: MDP, shares: Floats, start: Floats) -> Chain | DenseChain:
    """Return the chain whose values are the discounted visits under a policy."""
    if not isinstance(model.form, Rows) and model.discount < 1:
        table, rewards = _table(model, shares).T.copy(), start[:, None].copy()
        return DenseChain(table, rewards, model.discount).follow(np.zeros(len(start), np.intp))
    moves = _moves(model, shares)
    if model.discount == 1:
        moves = _ending(model, moves, start)
    chain = Chain(Rows.of(moves.T.tocsr()), start.copy(), model.discount, len(start))
    chain.lumped = 0.0
    return chain.take(np.arange(len(start)))


def _ending(model: MDP, moves: Sparse, start: Floats) -> Sparse:
    """Return the moves of the states that are reached, or raise if some never end."""
    from tonttu.mdp._graphs import distances

    reached = distances(moves, np.flatnonzero(start)) < np.inf
    endless = reached & np.isinf(distances(moves.T.tocsr(), np.flatnonzero(model.terminal)))
    if endless.any():
        raise ModelError(
            "with a discount of 1, the frequencies are unbounded, as the policy reaches no "
            f"terminal state from {model.state_names[int(endless.argmax())]!r}"
        )
    return scipy.sparse.csr_array(moves.multiply(reached[:, None]))
