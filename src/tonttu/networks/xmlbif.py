"""XMLBIF 0.3, which holds decision networks too."""

import math
import re
from collections.abc import Mapping
from xml.sax.saxutils import escape

import numpy as np

from tonttu.core import InputError, ModelError, Place
from tonttu.core.xml_file import Element
from tonttu.networks.bif import comma_hint, floats
from tonttu.networks.nodes import PARENTS, Decision, Node, Utility, Variable, unknown_variable

_CHANCE = ("nature", "chance", "discrete")
_TYPES = {Variable: "nature", Decision: "decision", Utility: "utility"}


def parse(root: Element) -> tuple[list[Node], dict[str, Place]]:
    """Return the nodes of a document, and where each is defined."""
    if root.tag.upper() != "BIF" or root.get("VERSION", "0.3") != "0.3":
        found = f"<{root.tag}> {root.get('VERSION')}".strip()
        raise InputError(f'expected <BIF VERSION="0.3">, but found {found}', root.place)
    network = root.one("NETWORK")
    declared = _by_name(network.all("VARIABLE"), "NAME")
    defined = _by_name(network.all("DEFINITION", "PROBABILITY"), "FOR")
    states = {n: [o.text for o in e.all("OUTCOME", "VALUE")] for n, e in declared.items()}
    for definition in defined.values():
        for used in definition.all("FOR", "GIVEN"):
            if used.text not in declared:
                raise ModelError(unknown_variable(used.text, declared), used.place)
    nodes: list[Node] = []
    for name, element in declared.items():
        kind = element.get("TYPE", "nature").lower()
        parents = [e.text for e in defined[name].all("GIVEN")] if name in defined else []
        if kind == "decision":  # A table here is some policy, which solving replaces.
            nodes.append(Decision(name, states[name], parents))
            continue
        if kind not in (*_CHANCE, "utility"):
            fault = f"{name!r} has the type {kind!r}, not 'nature', 'decision' or 'utility'"
            raise InputError(fault, element.place)
        if name not in defined:
            raise ModelError(f"{name!r} has no <DEFINITION>", element.place)
        PARENTS.check(len(parents), defined[name].place)
        shape = [len(states[axis]) for axis in parents + [name] * (kind in _CHANCE)]
        listed = defined[name].one("TABLE")
        try:
            values = floats(listed.text)
        except InputError as error:
            raise InputError(error.fault, listed.place) from None
        if len(values) != (needed := math.prod(shape)):
            fault = f"{name!r} needs {needed} numbers, but has {len(values)}"
            raise ModelError(fault + comma_hint(listed.text), listed.place)
        if kind in _CHANCE:
            rows = np.reshape(values, (-1, shape[-1] or 1))
            nodes.append(Variable(name, states[name], rows, parents))
        else:
            nodes.append(Utility(name, values, parents))
    return nodes, {name: element.place for name, element in (declared | defined).items()}


def text(nodes: Mapping[str, Node]) -> str:
    """Return XMLBIF that reads back to the same digits."""
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<BIF VERSION="0.3">', "<NETWORK>"]
    lines.append("<NAME>unknown</NAME>")
    for name, node in nodes.items():
        # Other programs expect a utility to have one outcome, and every node a property.
        states = [0] if isinstance(node, Utility) else node.states
        lines += [f'<VARIABLE TYPE="{_TYPES[type(node)]}">', _line("NAME", name)]
        lines += [*(_line("OUTCOME", state) for state in states), "  <PROPERTY/>", "</VARIABLE>"]
    for name, node in nodes.items():
        lines += ["<DEFINITION>", _line("FOR", name), *(_line("GIVEN", p) for p in node.parents)]
        if not isinstance(node, Decision):
            lines.append(_line("TABLE", " ".join(map(repr, node.table.ravel().tolist()))))
        lines.append("</DEFINITION>")
    return "\n".join([*lines, "</NETWORK>", "</BIF>", ""])


def _by_name(elements: list[Element], tag: str) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for element in elements:
        if found.setdefault(name := element.one(tag).text, element) is not element:
            raise ModelError(f"{name!r} has a second <{element.tag}>", element.place)
    return found


def _line(tag: str, name: object) -> str:
    word = str(name)
    if word != word.strip() or re.search("[\0-\b\v-\x1f\ud800-\udfff\ufffe\uffff]", word):
        raise InputError(f"XMLBIF cannot hold the name {word!r}")
    return f"  <{tag}>{escape(word)}</{tag}>"
