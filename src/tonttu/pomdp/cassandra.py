"""Cassandra's .pomdp format, as the grammar of pomdp-solve defines it."""

import math
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from os import PathLike

import numpy as np
import scipy.sparse

from tonttu.core import InputError, ModelError, Place, TonttuError, did_you_mean
from tonttu.core.distributions import labels
from tonttu.pomdp._entries import ANY, ENTRIES, Entries
from tonttu.pomdp._words import Words
from tonttu.pomdp.model import (
    POMDP,
    Floats,
    Indices,
    Sparse,
    check_size,
    checked_belief,
    normalise,
    observing,
    spread,
)

_KINDS = ("states", "actions", "observations")
_HEADINGS = ("discount", "values", *_KINDS, "start")
_AXES = {
    "T": ("actions", "states", "states"),
    "O": ("actions", "states", "observations"),
    "R": ("actions", "states", "states", "observations"),
}
_SHORTHANDS = ("uniform", "identity", "reset")
_RESERVED = {*_HEADINGS, *_AXES, *_SHORTHANDS, "reward", "cost", "include", "exclude"}


def parse(text: str, path: str | PathLike[str], discount: float | None = None) -> POMDP:
    """Return the model in `text`, which errors place in `path`. `discount` replaces the file's."""
    return _Reader(Words(text, path)).model(discount)


class _Reader:
    """A statement is a keyword, fields that each follow a colon, and then its body."""

    def __init__(self, words: Words) -> None:
        self.words = words
        self.is_colon = words.codes == words.code(":")
        self.heads = self._heads()
        self.ends = np.append(self.heads[1:], words.count)
        self.tables: dict[str, Indices] = {}  # Which statements fill each table.
        self.headings: dict[str, tuple[int, Indices]] = {}  # Each one's keyword and body.
        self._sort_statements()
        self.names = {kind: self._declared(kind) for kind in _KINDS}
        with self._blaming(self.headings["states"][0]):
            states, actions, observations = (len(self.names[kind]) for kind in _KINDS)
            check_size(states, actions, observations)
        self.vocabularies = {kind: words.vocabulary(self.names[kind]) for kind in _KINDS}
        self.start = self._start()

    def model(self, discount: float | None) -> POMDP:
        states, actions, observations = (self.names[kind] for kind in _KINDS)
        count = len(actions)
        transitions = self._distributions(
            "T",
            lambda cells: cells[:, 1] * count + cells[:, 0],
            lambda row: f"transitions from {states[row // count]!r} under {actions[row % count]!r}",
        )
        sensing = self._distributions(
            "O", lambda cells: cells[:, 0] * len(states) + cells[:, 1], observing(states, actions)
        )
        rewards = self._sign() * _expected(self._entries("R"), transitions, sensing)
        return POMDP(
            transitions,
            sensing,
            rewards,
            self._discount() if discount is None else discount,
            start=self.start,
            state_names=states,
            action_names=actions,
            observation_names=observations,
        )

    def _heads(self) -> Indices:
        """Return the position of each statement's keyword."""
        words = self.words
        heads = np.flatnonzero(self.is_colon[1:] & ~np.roll(self.is_colon, 1)[:-1])
        for qualifier in ("include", "exclude", "Include", "Exclude", "INCLUDE", "EXCLUDE"):
            heads[words.codes[heads] == words.code(qualifier)] -= 1
        if not words.count:
            raise InputError("holds no model", Place(words.path))
        if not len(heads) or heads[0]:
            raise words.error(0, f"expected a heading such as 'states:', but found {words[0]!r}")
        return heads

    def _sort_statements(self) -> None:
        words, keywords = self.words, self.words.codes[self.heads]
        is_table = np.zeros(len(keywords), bool)
        for table in _AXES:
            fills = (keywords == words.code(table)) | (keywords == words.code(table.lower()))
            self.tables[table] = np.flatnonzero(fills)
            is_table |= fills
        for head, end in zip(self.heads[~is_table], self.ends[~is_table], strict=True):
            if (heading := words[head].lower()) not in _HEADINGS:
                hint = did_you_mean(heading, [*_HEADINGS, *_AXES])
                raise words.error(head, f"unknown keyword {words[head]!r}.{hint}")
            if heading in self.headings:
                raise words.error(head, f"'{heading}:' is given twice")
            self.headings[heading] = head, np.arange(head + 3 - self.is_colon[head + 1], end)

    def _heading(self, heading: str) -> tuple[int, Indices]:
        if heading not in self.headings:
            raise InputError(f"has no '{heading}:' line", Place(self.words.path))
        head, body = self.headings[heading]
        if not len(body):
            raise self.words.error(head, f"nothing follows '{heading}:'")
        return head, body

    def _declared(self, kind: str) -> Sequence[Hashable]:
        head, body = self._heading(kind)
        names = [self.words[position] for position in body]
        with self._blaming(head):
            if any(name.endswith(",") for name in names):
                raise InputError(f"the {kind} need spaces between them, and no commas")
            if len(names) > 1 or not self.words.are_numbers(body):
                return labels(names, len(names), kind)
            if not re.fullmatch("0*[1-9][0-9]{0,17}", names[0]):
                raise InputError(f"{names[0]} cannot be the number of {kind}")
            return range(int(names[0]))

    def _discount(self) -> float:
        head, body = self._heading("discount")
        values = self.words.numbers(body)
        if len(values) > 1 or not 0 <= values[0] <= 1:
            raise self.words.error(head, "the discount must be one number from 0 to 1")
        return float(values[0])

    def _sign(self) -> int:
        if "values" not in self.headings:
            return 1
        head, body = self._heading("values")
        word = self.words[body[0]].lower().removesuffix("s")
        if len(body) > 1 or word not in ("reward", "cost"):
            raise self.words.error(head, "'values:' must be 'reward' or 'cost'")
        return 1 if word == "reward" else -1

    def _start(self) -> Floats:
        words, states = self.words, len(self.names["states"])
        if "start" not in self.headings:
            return np.full(states, 1 / states)
        head, body = self._heading("start")
        is_row = words[head + 1] == ":" and words.are_numbers(body)
        with self._blaming(head):
            if is_row and len(body) == states and (states > 1 or words[body[0]] != "0"):
                return checked_belief(words.numbers(body), range(states), "the start")
            if is_row and len(body) > 1:
                raise InputError(f"the start needs {states} probabilities, not {len(body)}")
            listed = np.ones(states, bool)
            if len(body) > 1 or words[body[0]].lower() != "uniform":
                chosen = self._indices(body, "states")
                listed = np.isin(np.arange(states), chosen) | (ANY in chosen)
            listed ^= words[head + 1].lower() == "exclude"
            if not listed.any():
                raise InputError("the start excludes every state")
        return listed / int(listed.sum())

    def _indices(self, positions: Indices, kind: str) -> Indices:
        return self.words.indices(positions, self.vocabularies[kind], self.names[kind], kind[:-1])

    def _entries(self, table: str) -> Entries:
        """Gather a table's statements. An entry's rank is the position of its word."""
        axes, words = _AXES[table], self.words
        entries = Entries(*(len(self.names[kind]) for kind in axes))
        heads, ends = self.heads[self.tables[table]], self.ends[self.tables[table]]
        fields = np.ones(len(heads), np.intp)
        for field in range(1, len(axes)):
            fields += (fields == field) & self.is_colon[heads + 1 + 2 * field]
        where = np.full((len(heads), len(axes)), ANY)
        for axis, kind in enumerate(axes):
            where[fields > axis, axis] = self._indices(heads[fields > axis] + 2 + 2 * axis, kind)
        bodies = heads + 1 + 2 * fields
        is_short = np.zeros(len(heads), bool)
        for code in np.unique(words.codes[bodies[ends - bodies == 1]]):
            if (word := words.spelled[code].lower()) in _SHORTHANDS and table != "R":
                chosen = (words.codes[bodies] == code) & (ends - bodies == 1)
                is_short |= chosen
                self._shorthand(word, table, entries, where[chosen], fields[chosen], bodies[chosen])
        for given in range(1, len(axes) + 1):
            chosen = (fields == given) & ~is_short
            self._numbers(entries, where[chosen], given, bodies[chosen], ends[chosen])
        return entries

    def _numbers(
        self, entries: Entries, where: Indices, given: int, bodies: Indices, ends: Indices
    ) -> None:
        """Add statements that name `given` axes, and list the values over the others."""
        rest = entries.shape[given:]
        size = math.prod(rest)
        for wrong in np.flatnonzero(ends - bodies != size)[:1]:
            self.words.numbers(np.arange(bodies[wrong], ends[wrong]))
            fault = f"needs {size:,} number{'s' * (size > 1)}, not {ends[wrong] - bodies[wrong]:,}"
            raise self.words.error(bodies[wrong] - 1, f"this statement {fault}")
        if not len(bodies):
            return
        positions = bodies[:, None] + np.arange(size)
        values = self.words.numbers(positions)
        if not rest:
            entries.add(where, values[:, 0], bodies)
            return
        entries.add(where, 0, bodies - 1)
        statement, offset = np.nonzero(values)
        cells = where[statement]
        cells[:, given:] = np.column_stack(np.unravel_index(offset, rest))
        entries.add(cells, values[statement, offset], positions[statement, offset])

    def _shorthand(
        self,
        word: str,
        table: str,
        entries: Entries,
        where: Indices,
        fields: Indices,
        bodies: Indices,
    ) -> None:
        _, rows, columns = entries.shape
        allowed = {
            "uniform": fields < 3,
            "identity": (fields == 1) & (rows == columns),
            "reset": (fields < 3) & (table == "T"),
        }[word]
        if not allowed.all():
            raise self.words.error(bodies[allowed.argmin()], f"{word!r} has no meaning here")
        if word == "uniform":
            entries.add(where, 1 / columns, bodies)
            return
        row = self.start if word == "reset" else np.ones(rows)
        targets = np.flatnonzero(row)
        ENTRIES.check(len(where) * len(targets), Place(self.words.path))
        cells = where.repeat(len(targets), axis=0)
        cells[:, 1 if word == "identity" else 2 :] = np.tile(targets, len(where))[:, None]
        entries.add(where, 0, bodies - 1)
        entries.add(cells, row[cells[:, 2]], bodies.repeat(len(targets)))

    def _distributions(
        self, table: str, row_of: Callable[[Indices], Indices], describe: Callable[[int], str]
    ) -> Sparse:
        """Return T or O as a matrix. A faulty row is blamed on the last line that adds to it."""
        entries = self._entries(table)
        cells, values, ranks = entries.cells()
        rows, shape = row_of(cells), (entries.shape[0] * entries.shape[1], entries.shape[2])
        matrix = scipy.sparse.csr_array((values, (rows, cells[:, 2])), shape=shape)
        faulty: list[int] = []

        def note(row: int) -> str:
            faulty.extend(ranks[rows == row])
            return describe(row)

        try:
            normalise(matrix, note)
        except ModelError as error:
            error.place = self.words.place(max(faulty)) if faulty else None
            raise
        return matrix

    @contextmanager
    def _blaming(self, position: int) -> Iterator[None]:
        try:
            yield
        except TonttuError as error:
            error.place = error.place or self.words.place(position)
            raise


def _expected(rewards: Entries, transitions: Sparse, sensing: Sparse) -> Floats:
    """Average rewards over the next state and the observation, where they depend on those."""
    actions, states = rewards.shape[:2]
    pairs, chances = np.arange(states * actions), np.ones(states * actions)
    after = seen = np.zeros_like(pairs)
    if rewards.names(2) or rewards.names(3):
        pairs, after, chances = spread(transitions, pairs)
        seen = np.zeros_like(pairs)
    if rewards.names(3):
        move, seen, likelihoods = spread(sensing, pairs % actions * states + after)
        pairs, after, chances = pairs[move], after[move], chances[move] * likelihoods
    values, _ = rewards.at(np.column_stack([pairs % actions, pairs // actions, after, seen]))
    return np.bincount(pairs, chances * values).astype(float).reshape(states, actions)


def text(model: POMDP) -> str:
    """Return a model as text that gives it back to the last digit."""
    if model.first_beliefs().shape[0] > 1:
        raise InputError("a .pomdp file cannot say that part of the first state is seen")
    lines = ["# Cassandra's format, as of pomdp-solve version 5"]
    lines += [f"discount: {model.discount!r}", "values: reward"]
    spelled = []
    for kind, names in zip(
        _KINDS, (model.state_names, model.action_names, model.observation_names), strict=True
    ):
        is_legal = all(_is_legal(name) for name in names)
        spelled.append([str(name) for name in (names if is_legal else range(len(names)))])
        lines.append(f"{kind}: {' '.join(spelled[-1]) if is_legal else len(names)}")
        if not (is_legal or isinstance(names, range)):
            lines += [f"#   {index} is {name!a}" for index, name in enumerate(map(str, names))]
    states, actions, observations = spelled
    lines.append(f"start: {' '.join(map(repr, model.start.tolist()))}")
    pairs = [f"{action} : {state}" for state, action in product(states, actions)]
    lines += _statements("T", model.transitions, pairs, states)
    arrivals = [f"{action} : {state}" for action, state in product(actions, states)]
    lines += _statements("O", model.sensing, arrivals, observations)
    rewards = scipy.sparse.csr_array(model.rewards.reshape(-1, 1))
    lines += _statements("R", rewards, pairs, ["* : *"])
    return "\n".join(lines) + "\n"


def _is_legal(name: Hashable) -> bool:
    is_word = isinstance(name, str) and re.fullmatch("[A-Za-z][A-Za-z0-9_-]*", name)
    return bool(is_word) and name not in _RESERVED


def _statements(table: str, matrix: Sparse, rows: list[str], columns: list[str]) -> list[str]:
    entries = (part.tolist() for part in spread(matrix, np.arange(len(rows))))
    return [
        f"{table}: {rows[row]} : {columns[column]} {value!r}"
        for row, column, value in zip(*entries, strict=True)
    ]
