"""A habit as it stands in the model file."""

import json
from collections.abc import Collection, Hashable
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, NonNegativeInt

from tonttu.home.habits.habit import TO, UNWANTED, WANTED, Finding, Habit, columns
from tonttu.trees import Leaf, Threshold, Tree
from tonttu.trees.nodes import walk


class _Finding(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tree: dict[str, Any]
    mistakes: NonNegativeInt
    mistakes_without: NonNegativeInt

    @classmethod
    def of(cls, finding: Finding) -> Self:
        return cls(**{**finding._asdict(), "tree": json.loads(finding.tree.to_json())})

    def build(self, known: Collection[str], labels: Collection[Hashable]) -> Finding:
        tree = Tree.from_json(json.dumps(self.tree))
        for node in walk(tree.root):
            if isinstance(node, Leaf):
                continue
            if not (isinstance(node, Threshold) and node.column in known and node.weight):
                raise ValueError(f"a habit asks a wrong question about {node.column!r}")
        if odd := [label for label in tree.labels if label not in labels]:
            raise ValueError(f"a habit has the unknown answer {odd[0]!r}")
        return Finding(tree, self.mistakes, self.mistakes_without)


class StoredHabit(BaseModel):
    """Checked as it is read, so that no tree can fail while the home runs."""

    model_config = ConfigDict(extra="forbid")

    presses: NonNegativeInt
    wanted: _Finding | None
    level: _Finding | None
    kept: _Finding | None = None

    @classmethod
    def of(cls, habit: Habit) -> Self:
        """Return a habit's stored form."""
        wanted, level, kept = (_Finding.of(x) if x else None for x in habit.findings)
        return cls(presses=habit.presses, wanted=wanted, level=level, kept=kept)

    def build(self, rooms: Collection[str]) -> Habit:
        """Return the habit, in a home with these sensed rooms, or raise `ValueError`."""
        arriving, leaving, either = columns(rooms), columns(rooms, TO), (WANTED, UNWANTED)
        return Habit(
            self.presses,
            self.wanted.build(arriving, either) if self.wanted else None,
            self.level.build(arriving, range(1, 101)) if self.level else None,
            self.kept.build(leaving, either) if self.kept else None,
        )
