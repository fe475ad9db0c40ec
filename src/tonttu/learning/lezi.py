"""Active LeZi (Gopalratnam and Cook, 2007): predicts the next event from those before it."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from os import PathLike
from typing import Any, Self

from tonttu.core import InputError, Limit
from tonttu.core.documents import Format, read_name
from tonttu.learning.q_learning import whole

ORDERS = Limit("events of context", 64)

_KEYS = "max_order", "max_nodes", "caution", "longest", "window", "phrase", "nodes"
_FORMAT = Format("tonttu active lezi", _KEYS)
_KEPT = 0.75  # The share of `max_nodes` that is left after forgetting.


class _Node:
    """A run of events: how often it came, and what followed it."""

    __slots__ = ("after", "count", "followed", "is_phrase")

    def __init__(self) -> None:
        self.after: dict[Hashable, _Node] = {}
        self.count = self.followed = 0.0
        self.is_phrase = False


class ActiveLeZi:
    """Learns a sequence one event at a time, and says what is likely next.

    The events are split into phrases as in LZ78. Every run that ends at the latest event, up to
    the longest phrase's length, is counted. Orders are blended from the shortest context up: with
    c of n followers being the event, p(k) = (c + a p(k - 1)) / (n + a), and a = `caution` * k.
    The paper escapes by a context's unfollowed counts, which trusts a context seen once too much.

    At `max_nodes` runs, all counts are halved and the rarest runs are forgotten.

    >>> lezi = ActiveLeZi()
    >>> lezi.extend(["bed", "bath", "kitchen", "bath"] * 20 + ["bed", "bath"])
    >>> lezi.predict(), round(lezi.chances()["kitchen"], 2)
    ('kitchen', 0.93)
    """

    def __init__(self, *, max_order: int = 8, max_nodes: int = 100_000, caution: float = 6) -> None:
        self._max_order = whole(max_order, "max_order")
        ORDERS.check(self._max_order)
        self._max_nodes = whole(max_nodes, "max_nodes", 4 * (self._max_order + 1))
        if not (isinstance(caution, int | float) and 0 < caution < 1e300):
            raise InputError(f"caution must be a number above 0, not {caution!r}")
        self._caution = float(caution)
        self._root, self._nodes, self._longest = _Node(), 0, 1
        self._window: deque[Hashable] = deque(maxlen=self._max_order)
        self._phrase: list[Hashable] = []  # The LZ78 phrase that is being read.
        self._contexts = [self._root]  # The window's last 0, 1, 2, ... events.

    @property
    def order(self) -> int:
        """The longest context that is used now. It grows with the longest phrase."""
        return self._longest - 1

    @property
    def nodes(self) -> int:
        """How many runs are remembered."""
        return self._nodes

    def update(self, event: Hashable) -> None:
        """Learn that `event` came next."""
        try:
            hash(event)
        except TypeError:
            raise InputError(f"an event must be hashable, as text is, not {event!r}") from None
        if event is None or event != event:
            raise InputError(f"{event!r} is no event; leave it out, or give it a name")
        if self._nodes + len(self._contexts) > self._max_nodes:
            self._forget()
        runs = [self._root]
        for context in self._contexts:
            run = context.after.get(event)
            if run is None:
                run = context.after[event] = _Node()
                self._nodes += 1
            run.count += 1
            context.followed += 1
            runs.append(run)
        self._window.append(event)
        self._phrase.append(event)
        phrase = runs[min(len(self._phrase), len(runs) - 1)]
        if phrase.is_phrase and len(self._phrase) <= self._max_order:
            self._longest = max(self._longest, len(self._phrase) + 1)
        else:
            phrase.is_phrase = True
            self._phrase.clear()
        self._contexts = runs[: self._longest]

    def extend(self, events: Iterable[Hashable]) -> None:
        """Learn each of `events` in turn."""
        for event in events:
            self.update(event)

    def restart(self) -> None:
        """Keep what was learned, but take the next event to follow nothing, as after a gap."""
        self._window.clear()
        self._phrase.clear()
        self._contexts = [self._root]

    def chances(self, after: Iterable[Hashable] | None = None) -> dict[Hashable, float]:
        """Return each known event's chance of being next, or of following the events `after`."""
        contexts = self._contexts if after is None else self._find([*after])
        chances, left = dict.fromkeys(self._root.after, 0.0), 1.0
        for order in range(len(contexts) - 1, -1, -1):
            context, escape = contexts[order], self._caution * order
            if context.after:
                share = left / (context.followed + escape)
                for event, run in context.after.items():
                    chances[event] += share * run.count
                left = share * escape
        return chances

    def predict(self, after: Iterable[Hashable] | None = None) -> Hashable:
        """Return the likeliest of `chances`, the first met among equals, or None before any."""
        chances = self.chances(after)
        return max(chances, key=chances.__getitem__, default=None)

    def count(self, run: Iterable[Hashable]) -> float:
        """Return how often a run of events has been counted."""
        node = self._node(run)
        return node.count if node else 0

    def to_data(self) -> dict[str, Any]:
        """Return all that it knows, as JSON data if the events are."""
        rows = [[depth, event, run.count, run.is_phrase] for depth, event, run in _walk(self._root)]
        settings = self._max_order, self._max_nodes, self._caution, self._longest
        return dict(zip(_KEYS, (*settings, [*self._window], [*self._phrase], rows), strict=True))

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """Return a predictor that goes on exactly as the one that gave `to_data` would."""
        try:
            lezi = cls(**{key: data[key] for key in _KEYS[:3]})
            path = [lezi._root]
            for depth, name, count, is_phrase in data["nodes"]:
                event, run, parent = read_name(name), _Node(), path[depth]
                if not (0 < count < 2**62 and 0 <= depth <= lezi._max_order):
                    raise ValueError
                run.count, run.is_phrase = count, bool(is_phrase)
                parent.after[event], parent.followed = run, parent.followed + count
                path[depth + 1 :] = [run]
            if any(event not in lezi._root.after for _, event, _ in _walk(lezi._root)):
                raise ValueError
            lezi._nodes = len(data["nodes"])
            lezi._longest = min(whole(data["longest"], "longest", 1), lezi._max_order + 1)
            lezi._window.extend(map(read_name, data["window"]))
            lezi._phrase.extend(map(read_name, data["phrase"]))
        except InputError:
            raise
        except (KeyError, IndexError, TypeError, ValueError):
            raise InputError("the predictor's counts are damaged") from None
        lezi._contexts = lezi._find([*lezi._window])
        return lezi

    def save(self, path: str | PathLike[str]) -> None:
        """Write `to_data` as versioned JSON."""
        _FORMAT.write(path, self.to_data())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read what `save` wrote."""
        with _FORMAT.read(path) as data:
            return cls.from_data(data)

    def _node(self, run: Iterable[Hashable]) -> _Node | None:
        node = self._root
        for event in run:
            if event not in node.after:
                return None
            node = node.after[event]
        return node

    def _find(self, events: list[Hashable]) -> list[_Node]:
        """Return the known contexts that `events` end with, from the shortest."""
        contexts = [self._root]
        for order in range(1, min(self.order, len(events)) + 1):
            if (node := self._node(events[-order:])) is None:
                break
            contexts.append(node)
        return contexts

    def _forget(self) -> None:
        # No run is counted more often than its parts, so the parts of what is kept are kept too.
        ranks = sorted(((-run.count, depth) for depth, _, run in _walk(self._root)))
        self._nodes = _prune(self._root, 0, ranks[int(_KEPT * self._max_nodes)])
        self._contexts = self._find([*self._window])


def _walk(node: _Node, depth: int = 0) -> Iterator[tuple[int, Hashable, _Node]]:
    for event, run in node.after.items():
        yield depth, event, run
        yield from _walk(run, depth + 1)


def _prune(node: _Node, depth: int, cut: tuple[float, int]) -> int:
    """Drop the runs that rank at `cut` or worse, halve the others, and return their number."""
    node.after = {event: run for event, run in node.after.items() if (-run.count, depth) < cut}
    for run in node.after.values():
        run.count /= 2
    node.followed = sum(run.count for run in node.after.values())
    return sum(1 + _prune(run, depth + 1, cut) for run in node.after.values())
