"""A tree as an outline, a picture and CLIPS text."""

import math
from collections.abc import Hashable, Iterator, Mapping
from decimal import Decimal
from numbers import Integral, Real

from tonttu.core import printable
from tonttu.core.drawing import Drawing, Edge
from tonttu.core.drawing import Node as Drawn
from tonttu.trees.conditions import Among, Condition, Within, branches, number, simplified
from tonttu.trees.nodes import Choice, Leaf, Node, Threshold, children


def _shown(node: Threshold | Choice) -> Iterator[tuple[Condition, Node]]:
    for (condition, branch), _ in zip(branches(node), children(node), strict=False):
        yield condition, branch


def _answer(leaf: Leaf) -> str:
    right = leaf.counts.get(leaf.label, 0)
    counted = f" ({number(round(right, 1))} of {number(round(leaf.weight, 1))})"
    return f"{leaf.label}{counted if leaf.counts else ''}"


def outline(node: Node, indent: str = "") -> Iterator[str]:
    """Yield a line for each branch."""
    if isinstance(node, Leaf):
        yield _answer(node)
        return
    for condition, branch in _shown(node):
        question = f"{indent}{node.column} is {condition}"
        if isinstance(branch, Leaf):
            yield printable(f"{question}: {_answer(branch)}".replace("\n", " "))
        else:
            yield printable(question.replace("\n", " "))
            yield from outline(branch, indent + "|   ")


def drawing(root: Node) -> Drawing:
    """Return the tree as a graph."""
    nodes, edges, drawn = [root], [], {}
    for index, node in enumerate(nodes):
        if isinstance(node, Leaf):
            drawn[index] = Drawn(_answer(node).replace(" (", "\n("), "box", "good")
            continue
        drawn[index] = Drawn(node.column)
        for condition, branch in _shown(node):
            edges.append(Edge(index, len(nodes), str(condition)))
            nodes.append(branch)
    return Drawing(drawn, edges)


def literal(value: object) -> str:
    """Return a value as a CLIPS constant. Text is always a string, so it cannot become code."""
    if isinstance(value, bool) or type(value).__name__ == "bool":  # NumPy has its own.
        return "TRUE" if value else "FALSE"
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real | Decimal):
        return number(max(-1e308, min(float(value), 1e308)))
    return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"') + '"'


def clips_facts(row: Mapping[str, Hashable]) -> str:
    """Return a row as the facts that `clips_rules` reads."""
    return "\n".join(f"(input {literal(name)} {literal(value)})" for name, value in row.items())


def clips_rules(root: Node, output: str) -> str:
    """Return rules that keep one fact, (output OUTPUT LABEL), true to the `input` facts."""
    rules, usual = simplified(root)
    name, prefix = literal(output), "tree-" + "".join(map(_in_symbol, output))
    texts = []
    for index, (conditions, label) in enumerate(rules, 1):
        patterns = "".join(
            f"\n    (input {literal(column)} {_constraint(condition, f'?x{at}')})"
            for at, (column, condition) in enumerate(conditions)
        )
        conclusion = f"(assert (output {name} {literal(label)}))"
        texts.append(f"(defrule {prefix}-{index}\n  (logical{patterns})\n  => {conclusion})\n")
    texts.append(
        f"(defrule {prefix}-otherwise\n  (declare (salience -1))\n"
        f"  (logical (not (output {name} ~{literal(usual)})))\n"
        f"  => (assert (output {name} {literal(usual)})))\n"
    )
    return "\n".join(texts)


def _in_symbol(character: str) -> str:
    return character if character.isascii() and character.isalnum() else f"_{ord(character):x}_"


def _constraint(condition: Within | Among, variable: str) -> str:
    if isinstance(condition, Among):
        values = list(map(literal, condition.values))
        return ("&".join(f"~{x}" for x in values) or "?") if condition.negated else "|".join(values)
    tests = [f":(> {variable} {number(condition.low)})"] if condition.low > -math.inf else []
    tests += [f":(<= {variable} {number(condition.high)})"] if condition.high < math.inf else []
    return "&".join([variable, *tests])
