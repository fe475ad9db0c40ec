"""The belief network, and the questions that it answers."""

import itertools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from types import MappingProxyType
from typing import Any

import numpy as np

from tonttu.core import ModelError, Place
from tonttu.core.drawing import Drawing
from tonttu.networks import pictures, sampling
from tonttu.networks._junction import JunctionTree
from tonttu.networks._piecewise import piecewise
from tonttu.networks.evidence import Catalogue, Evidence, ImpossibleEvidence, TooWide, impossible
from tonttu.networks.nodes import (
    NOTHING,
    TABLE_SIZE,
    Floats,
    Variable,
    ancestors,
    checked,
    parents_first,
)
from tonttu.networks.sampling import Estimate, Marginals, Seed

_KEPT_PARTS = 8


@dataclass(frozen=True, slots=True)
class Explanation:
    """The most probable joint state."""

    states: dict[str, Hashable]
    log_probability: float  # Given the evidence.

    @property
    def probability(self) -> float:
        """Its probability given the evidence."""
        return math.exp(self.log_probability)


class BeliefNetwork:
    """Discrete variables, each with its probabilities given its parents. Checked, then frozen.

    Evidence maps a variable to its state, or to each state's likelihood as a list or a mapping.
    `places` says where in a file each variable was defined, for errors.

    >>> network = BeliefNetwork([
    ...     Variable("home", ["yes", "no"], [0.5, 0.5]),
    ...     Variable("motion", ["on", "off"], {"yes": [0.75, 0.25], "no": [0.25, 0.75]}, ["home"]),
    ... ])
    >>> round(network.marginals({"motion": "on"})["home"]["yes"], 9)
    0.75
    """

    def __init__(self, variables: Iterable[Variable], *, places: Mapping[str, Place] = {}) -> None:
        self._variables = checked(variables, places)
        for name, node in self._variables.items():
            if not isinstance(node, Variable):
                raise ModelError(f"{name!r} is no chance variable, so it needs a DecisionNetwork")
        self.order = tuple(parents_first({n: v.parents for n, v in self._variables.items()}))
        self._ordered = [self._variables[name] for name in self.order]
        self._catalogue = Catalogue(self._ordered)
        spans = self._catalogue.spans
        self._layout = [
            (name, tuple(enumerate(variable.states, spans[name].start)))
            for name, variable in self._variables.items()
        ]
        self._tree: JunctionTree | None = None
        self._too_wide = ""
        self._part = lru_cache(_KEPT_PARTS)(self._compile_part)

    def __repr__(self) -> str:
        return f"<BeliefNetwork of {len(self.order):,} variables>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (list(self._variables.values()),)

    @property
    def variables(self) -> Mapping[str, Variable]:
        """The variables by name, as declared. `order` has their names with parents first."""
        return MappingProxyType(self._variables)

    @property
    def states(self) -> Mapping[str, Sequence[Hashable]]:
        """The states of each variable."""
        return MappingProxyType(self._catalogue.states)

    def marginals(self, evidence: Evidence = NOTHING) -> Marginals:
        """Return the exact probability of each state of every variable, the observed ones too."""
        try:
            return self._named(self._posteriors(evidence))
        except ImpossibleEvidence:
            raise impossible(evidence) from None

    def marginal(self, name: str, evidence: Evidence = NOTHING) -> dict[Hashable, float]:
        """Return one variable's probabilities, even if other parts of the network are too wide."""
        return {states[0]: chance for states, chance in self.joint([name], evidence).items()}

    def joint(
        self, names: Iterable[str], evidence: Evidence = NOTHING
    ) -> dict[tuple[Hashable, ...], float]:
        """Return the probability of each combination of these variables' states."""
        group = self._catalogue.names(names)
        states = [self._variables[name].states for name in group]
        TABLE_SIZE.check(math.prod(map(len, states)))
        try:
            chances, _ = self._ask(group, evidence)
        except ImpossibleEvidence:
            raise impossible(evidence) from None
        return dict(zip(itertools.product(*states), chances.tolist(), strict=True))

    def log_likelihood(self, evidence: Evidence) -> float:
        """Return the log of the evidence's probability, which is -inf if it is impossible."""
        try:
            return self._ask((), evidence)[1]
        except ImpossibleEvidence:
            return -math.inf

    def most_probable(self, evidence: Evidence = NOTHING) -> Explanation:
        """Return the most probable explanation: the best joint state of all the variables."""
        findings, tree = self._catalogue.findings(evidence), self._whole()
        try:
            places, log_joint = tree.sparse.most_probable(findings)
        except ImpossibleEvidence:
            raise impossible(evidence) from None
        best = set(places)
        states = {name: state for name, row in self._layout for at, state in row if at in best}
        return Explanation(states, min(log_joint - tree.posteriors(findings)[1], 0.0))

    def estimate(
        self, evidence: Evidence = NOTHING, *, samples: int = 100_000, rng: Seed = 0
    ) -> Estimate:
        """Return approximate marginals by likelihood weighting, which works at any width."""
        likelihoods = self._catalogue.likelihoods(evidence)
        shares, errors, effective = sampling.weigh(self._ordered, likelihoods, samples, rng)
        return Estimate(self._named(shares), self._named(errors), effective)

    def sample(self, count: int, *, rng: Seed = None) -> dict[str, list[Hashable]]:
        """Return a column of `count` states for each variable, drawn from the joint prior."""
        sampling.check_count(count)
        drawn, _ = sampling.draw(self._ordered, {}, count, np.random.default_rng(rng))
        return {
            name: np.fromiter(variable.states, object)[drawn[name]].tolist()
            for name, variable in self._variables.items()
        }

    def drawing(
        self, marginals: Mapping[str, Any] = NOTHING, observed: Iterable[str] = ()
    ) -> Drawing:
        """Return a picture, with any `marginals` written in and the `observed` variables marked."""
        return pictures.drawing(self._variables, marginals, observed)

    def _named(self, flat: Floats) -> Marginals:
        values = flat.tolist()
        named: Marginals = {}
        for name, row in self._layout:
            named[name] = marginal = {}
            for place, state in row:
                marginal[state] = values[place]
        return named

    def _whole(self) -> JunctionTree:
        """Return the tree of the whole network. It is compiled, or found too wide, only once."""
        if self._tree:
            return self._tree
        if self._too_wide:
            raise TooWide(self._too_wide)
        try:
            self._tree = JunctionTree(self._ordered)
        except TooWide as error:
            self._too_wide = error.fault
            raise
        return self._tree

    def _posteriors(self, evidence: Evidence) -> Floats:
        findings = self._catalogue.findings(evidence)
        try:
            tree = self._whole()
        except TooWide:
            if (flat := piecewise(self._ordered, evidence)) is None:
                raise
            return flat
        return tree.posteriors(findings)[0]

    def _ask(self, group: tuple[str, ...], evidence: Evidence) -> tuple[Floats, float]:
        """Return the joint posterior of `group`, flat, and the evidence's log-probability."""
        findings = self._catalogue.findings(evidence)
        if len(group) < 2:
            with suppress(TooWide):
                flat, log_chance = self._whole().posteriors(findings)
                answer = flat[self._catalogue.spans[group[0]]] if group else np.ones(1)
                return answer, log_chance + findings.log_scale
        names = [*group, *dict(evidence)] or self.order[:1]
        tree, catalogue = self._part(frozenset(ancestors(self._variables, names)), group)
        flat, log_chance = tree.posteriors(catalogue.findings(evidence))
        return flat[tree.spans[-1]], log_chance + findings.log_scale

    def _compile_part(
        self, needed: frozenset[str], group: tuple[str, ...]
    ) -> tuple[JunctionTree, Catalogue]:
        variables = [variable for variable in self._ordered if variable.name in needed]
        return JunctionTree(variables, [group]), Catalogue(variables)
