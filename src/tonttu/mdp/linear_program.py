"""The linear program over occupancy frequencies, solved by HiGHS."""

from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
import scipy.sparse

from tonttu.mdp._bounds import Backup
from tonttu.mdp._rows import Sparse
from tonttu.mdp.iteration import Rounds, policy_iteration
from tonttu.mdp.model import MDP


def flow_matrix(model: MDP) -> Sparse:
    """Return the (states, states * actions) matrix F of the linear program's constraints.

    Frequencies x >= 0 that are 0 for unavailable actions belong to a policy if and only if
    `F @ x.ravel() == model.start`. That policy's value is `(x * model.rewards).sum()`.
    """
    states, actions = model.rewards.shape
    pairs = states * actions
    own = scipy.sparse.csr_array(
        (np.ones(pairs), np.arange(pairs), np.arange(0, pairs + 1, actions)), shape=(states, pairs)
    )
    return scipy.sparse.csr_array(own - model.discount * model.transitions.T)


def linear_program(model: MDP, backup: Backup, tolerance: float) -> Rounds:
    """Yield the program's dual values. Policy iteration then adds any digits that they lack."""
    import highspy

    usable = np.flatnonzero(model.available)
    flows, rewards = flow_matrix(model)[:, usable].tocsc(), model.rewards.ravel()[usable]
    scale, ones = np.abs(rewards).max() or 1.0, np.ones(flows.shape[0])
    highs: Any = highspy.Highs()  # type: ignore[no-untyped-call,unused-ignore]
    highs.silent()
    highs.setOptionValue("presolve", "off")  # It finds little here, and cannot be interrupted.
    highs.setOptionValue("simplex_strategy", 4)  # Primal, which is up to seven times as fast here.
    highs.HandleUserInterrupt = True
    highs.addRows(len(ones), ones, ones, 0, [], [], [])
    bounds = np.zeros(len(usable)), np.full(len(usable), np.inf)
    matrix = flows.nnz, flows.indptr[:-1], flows.indices, flows.data
    highs.addCols(len(usable), -rewards / scale, *bounds, *matrix)
    # In a thread, so that a time limit and Ctrl-C can stop it.
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(highs.run)
        try:
            while not wait([job], timeout=0.05).done:
                yield None
        finally:
            highs.cancelSolve()
    if (found := highs.getSolution()).dual_valid:
        yield (backup := model.back_up(-scale * np.array(found.row_dual)))
    yield from policy_iteration(model, backup, tolerance)
