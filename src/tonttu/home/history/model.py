"""A home's state changes, in time order, as columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.agent import Cause, Event
from tonttu.core import csv_cell
from tonttu.home.history.ordering import order_changes
from tonttu.home.history.states import BINARY_DOMAINS, OFF, ON, normal_state

_CHUNK = 16_384


class Rows(NamedTuple):
    """Rows as a reader found them: in any order, with any spelling, and with repeats."""

    milliseconds: NDArray[np.int64]  # (rows,) since 1970 in UTC
    entities: NDArray[np.int32]  # (rows,) codes into `entity_ids`
    entity_ids: Sequence[str]
    states: NDArray[np.int32]  # (rows,) codes into `state_names`
    state_names: Sequence[str]
    causes: NDArray[np.int8]  # (rows,)


@dataclass(frozen=True, slots=True, eq=False)
class History:
    """Each entity's first state and its changes, sorted by time and then by entity id.

    >>> events = [(60, Event("light.hall", "OFF")), (0, Event("light.hall", True))]
    >>> [(time, event.value) for time, event in History.from_events(events).events()]
    [(0.0, 'on'), (60.0, 'off')]
    """

    times: NDArray[np.float64]  # (changes,) Unix seconds, in whole milliseconds
    entities: NDArray[np.int32]  # (changes,) codes into `entity_ids`
    entity_ids: tuple[str, ...]  # Sorted, in lower case.
    states: NDArray[np.int32]  # (changes,) codes into `state_names`
    state_names: tuple[str, ...]  # Sorted, spelled as `normal_state` does.
    causes: NDArray[np.int8]  # (changes,) values of `Cause`
    device_classes: Mapping[str, str] = field(default_factory=dict)
    friendly_names: Mapping[str, str] = field(default_factory=dict)
    other_ids: tuple[str, ...] = ()  # In the files, but not asked for.

    def __post_init__(self) -> None:
        for column in (self.times, self.entities, self.states, self.causes):
            column.flags.writeable = False

    @classmethod
    def from_rows(cls, parts: Sequence[Rows]) -> "History":
        """Merge rows into one history. Of two copies of a row, the known cause is kept."""
        entities, entity_ids = _recode(
            [(part.entities, [name.strip().lower() for name in part.entity_ids]) for part in parts]
        )
        spelled = [(part.states, list(map(normal_state, part.state_names))) for part in parts]
        states, state_names = _recode(spelled, also=("0", "1", OFF, ON))
        binary = np.array([name.startswith(BINARY_DOMAINS) for name in entity_ids], bool)[entities]
        for digit, word in (("0", OFF), ("1", ON)):
            states[binary & (states == state_names.index(digit))] = state_names.index(word)
        milliseconds = np.concatenate([part.milliseconds for part in parts])
        causes = np.concatenate([part.causes for part in parts])

        kept = order_changes(milliseconds, entities, states, causes)
        entities, entity_ids = _drop_unused(entities[kept], entity_ids)
        states, state_names = _drop_unused(states[kept], state_names)
        times = milliseconds[kept] / 1000
        return cls(times, entities, entity_ids, states, state_names, causes[kept])

    @classmethod
    def from_events(cls, events: Iterable[tuple[float, Event]]) -> "History":
        """Build a history from (Unix seconds, event) pairs in any order."""
        entity_codes: dict[str, int] = {}
        state_codes: dict[str, int] = {}
        table = np.fromiter(
            (
                (
                    round(time * 1000),
                    entity_codes.setdefault(name, len(entity_codes)),
                    state_codes.setdefault(str(value), len(state_codes)),
                    cause,
                )
                for time, (name, value, cause) in events
            ),
            "i8,i4,i4,i1",
        )
        times, entities, states, causes = (table[f"f{column}"] for column in range(4))
        return cls.from_rows(
            [Rows(times, entities, [*entity_codes], states, [*state_codes], causes)]
        )

    def __len__(self) -> int:
        return len(self.times)

    def __eq__(self, other: object) -> bool:
        """Two histories are equal when they hold the same changes with the same causes."""
        if not isinstance(other, History):
            return NotImplemented
        return len(self) == len(other) and all(map(tuple.__eq__, self.events(), other.events()))

    def between(self, start: float, end: float) -> "History":
        """Return the changes from `start` up to but not including `end`, with the same codes."""
        return self._take(slice(*np.searchsorted(self.times, [start, end])))

    def since(self, start: float) -> "History":
        """Return the changes from `start` on, after each entity's state at `start`."""
        first = int(np.searchsorted(self.times, start))
        _, from_end = np.unique(self.entities[:first][::-1], return_index=True)
        kept = self._take(np.r_[first - 1 - from_end, first : len(self)])
        return replace(kept, times=kept.times.clip(round(start, 3)))

    def _take(self, part: slice | NDArray[np.int64]) -> "History":
        return replace(
            self,
            times=self.times[part],
            entities=self.entities[part],
            states=self.states[part],
            causes=self.causes[part],
        )

    def changes(self, entity_id: str) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """Return one entity's times and state codes, both empty if it is not here."""
        own = self.entities == _code(self.entity_ids, entity_id.lower())
        return self.times[own], self.states[own]

    def state_code(self, name: str) -> int:
        """Return the code of a state, or -1, which no change has, if it never occurs."""
        return _code(self.state_names, name)

    def events(self) -> Iterator[tuple[float, Event]]:
        """Yield (Unix seconds, event) for each change. An event's value is its state's name."""
        shape = len(self.entity_ids), len(self.state_names), len(Cause)
        for start in range(0, len(self), _CHUNK):
            part = slice(start, start + _CHUNK)
            # Events are immutable, so each distinct one is made once for the chunk.
            keys = np.ravel_multi_index(
                (self.entities[part], self.states[part], self.causes[part]), shape
            )
            distinct, which = np.unique(keys, return_inverse=True)
            made = [
                Event(self.entity_ids[entity], self.state_names[state], Cause(cause))
                for entity, state, cause in np.transpose(np.unravel_index(distinct, shape)).tolist()
            ]
            events = map(made.__getitem__, which.tolist())
            yield from zip(self.times[part].tolist(), events, strict=True)

    def to_csv_text(self) -> str:
        """Return the changes as Home Assistant's download has them: by entity, in UTC."""
        order = np.argsort(self.entities, kind="stable")
        ids, names = list(map(csv_cell, self.entity_ids)), list(map(csv_cell, self.state_names))
        blocks = ["entity_id,state,last_changed\n"]
        for start in range(0, len(self), _CHUNK):
            part = order[start : start + _CHUNK]
            moments = np.rint(self.times[part] * 1000).astype(np.int64).view("datetime64[ms]")
            columns = self.entities[part], self.states[part], np.datetime_as_string(moments)
            rows = zip(*(column.tolist() for column in columns), strict=True)
            blocks.append("".join([f"{ids[e]},{names[s]},{time}Z\n" for e, s, time in rows]))
        return "".join(blocks)


def _code(names: tuple[str, ...], name: str) -> int:
    return names.index(name) if name in names else -1


def _recode(
    parts: Sequence[tuple[NDArray[np.int32], Sequence[str]]], also: Iterable[str] = ()
) -> tuple[NDArray[np.int32], tuple[str, ...]]:
    """Join columns that each have their own names into one, with one sorted list of names."""
    names = tuple(sorted(set(also).union(*(own for _, own in parts))))
    code = {name: index for index, name in enumerate(names)}
    columns = [np.array([code[name] for name in own], np.int32)[codes] for codes, own in parts]
    return np.concatenate(columns), names


def _drop_unused(
    codes: NDArray[np.int32], names: tuple[str, ...]
) -> tuple[NDArray[np.int32], tuple[str, ...]]:
    used = np.zeros(len(names), bool)
    used[codes] = True
    return (used.cumsum(dtype=np.int32) - 1)[codes], tuple(names[i] for i in np.flatnonzero(used))
