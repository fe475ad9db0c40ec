"""`tonttu tree`: learn a decision tree from a table."""

import json
import random
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from tonttu.cli.options import AsJson, check_outputs
from tonttu.cli.showing import say, show_json, warn
from tonttu.core import InputError, blamed_on, did_you_mean, write_files
from tonttu.core.drawing import check_suffix


def tree(
    data: Annotated[Path, typer.Argument(help="A table, in CSV or ARFF.")],
    target: Annotated[str, typer.Option(help="The column to predict.")],
    id3: Annotated[bool, typer.Option("--id3", help="Use ID3, which does not prune.")] = False,
    ignore: Annotated[
        list[str] | None, typer.Option(help="A column to leave out. May be repeated.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Picks the rows that are held out.")] = 0,
    draw: Annotated[Path | None, typer.Option(help="Draw the tree: .svg, .png or .dot.")] = None,
    rules: Annotated[Path | None, typer.Option(help="Write it as rules, in CLIPS text.")] = None,
    as_json: AsJson = False,
) -> None:
    """Learn a decision tree from three quarters of a table, and test it on the rest."""
    check_outputs([draw, rules], [data])
    if draw:
        check_suffix(draw)
    with blamed_on(data):
        from tonttu.trees import learn_tree, read_table

        table = read_table(data)
        target = _find(target, table)
        labels = table[target]
        for name in {target, *(_find(name, table) for name in ignore or ())}:
            del table[name]
        if not table:
            raise InputError("has no other column to learn from")
        train, test = _split(labels, seed)

        def part(rows: list[int]) -> dict[str, list[Any]]:
            return {name: [cells[row] for row in rows] for name, cells in table.items()}

        options: dict[str, Any] = {"criterion": "gain", "min_leaf": 1, "confidence": None}
        learned = learn_tree(part(train), [labels[row] for row in train], **options if id3 else {})
    predicted = learned.predict(part(test))
    accuracy = sum(labels[row] == x for row, x in zip(test, predicted, strict=True)) / len(test)
    usual = Counter(labels[row] for row in train).most_common(1)[0][0]
    baseline = sum(labels[row] == usual for row in test) / len(test)
    if draw:
        learned.drawing().save(draw)
    if rules:
        write_files({rules: learned.to_rules(target)})
    if as_json:
        sizes = {"trained": len(train), "held_out": len(test), "nodes": learned.n_nodes}
        scores = {"accuracy": accuracy, "majority_accuracy": baseline}
        show_json({"target": target, **sizes, **scores, "tree": json.loads(learned.to_json())})
        return
    nodes = f"{learned.n_nodes:,} nodes" if learned.n_nodes > 1 else "One leaf"
    say(f"{learned}\n\n{nodes}, learned from {len(train):,} rows.")
    say(
        f"Accuracy on the {len(test):,} held-out rows: {accuracy:.1%}. "
        f"The commonest class alone gets {baseline:.1%}."
    )


def _find(name: str, table: dict[str, Any]) -> str:
    """Return the column of this name, in any letter case."""
    alike = [column for column in table if column.casefold() == name.strip().casefold()]
    if name not in table and len(alike) != 1:
        way_out = did_you_mean(name, table) or f" The columns are {', '.join(list(table)[:30])}."
        raise InputError(f"has no column {name!r}.{way_out}")
    return name if name in table else alike[0]


def _split(labels: list[Any], seed: int) -> tuple[list[int], list[int]]:
    """Hold out every fourth row of each class, leaving out the rows that have none."""
    rows = [row for row, label in enumerate(labels) if label is not None]
    if len(rows) < 4:
        raise InputError(f"has {len(rows)} rows with a target, too few to hold out a quarter")
    if len(rows) < len(labels):
        warn(f"{len(labels) - len(rows):,} rows have no target, and are left out")
    if fraction := next((x for x in labels if isinstance(x, float) and x % 1), None):
        raise InputError(f"the target holds {fraction}; a tree predicts classes, not measurements")
    random.Random(seed).shuffle(rows)
    rows.sort(key=labels.__getitem__)
    return sorted(set(rows) - set(rows[3::4])), rows[3::4]
