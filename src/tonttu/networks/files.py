"""Reading and writing networks as BIF and XMLBIF."""

from os import PathLike
from pathlib import Path

import numpy as np

from tonttu.core import InputError, Limit, ModelError, Place, blamed_on, read_text, write_files
from tonttu.core.distributions import EXACT, labels
from tonttu.core.xml_file import parse_xml
from tonttu.networks import bif, xmlbif
from tonttu.networks.decisions import DecisionNetwork
from tonttu.networks.network import BeliefNetwork
from tonttu.networks.nodes import Floats, Utility, Variable

NETWORK_SIZE = Limit("bytes", 2**28)
ROUNDING = 1e-3  # Published networks have rows this far from summing to 1.
_XML = (".xml", ".bifxml", ".xmlbif", ".xbif")


def read(path: str | PathLike[str]) -> BeliefNetwork | DecisionNetwork:
    """Read BIF or XMLBIF, whatever its name. Decisions or utilities make a `DecisionNetwork`."""
    with blamed_on(path):
        return _network(read_text(path, limit=NETWORK_SIZE), path)


def _network(text: str, path: str | PathLike[str]) -> BeliefNetwork | DecisionNetwork:
    is_xml = text.lstrip().startswith("<")
    nodes, places = xmlbif.parse(parse_xml(text, path)) if is_xml else bif.parse(text, path)
    if not nodes:
        raise ModelError("holds no variables")
    variables = [node for node in nodes if isinstance(node, Variable)]
    _undo_rounding([variable.table for variable in variables])
    if len(variables) < len(nodes):
        return DecisionNetwork(nodes, places=places)
    return BeliefNetwork(variables, places=places)


def write(network: BeliefNetwork | DecisionNetwork, path: str | PathLike[str]) -> None:
    """Write BIF to .bif, or XMLBIF to .xml, .bifxml, .xmlbif or .xbif. States become text."""
    nodes = network.variables if isinstance(network, BeliefNetwork) else network.nodes
    for name, node in nodes.items():
        if not isinstance(node, Utility):
            labels(map(str, node.states), len(node.states), f"states of {name!r}, as text,")
    if (suffix := Path(path).suffix.lower()) in _XML:
        text = xmlbif.text(nodes)
    elif suffix != ".bif":
        raise InputError(f"the name must end in one of .bif, {', '.join(_XML)}", Place(path))
    elif isinstance(network, BeliefNetwork):
        text = bif.text(network.variables)
    else:
        raise InputError("BIF cannot hold decisions; write a .xml file instead", Place(path))
    write_files({Path(path): text})


def _undo_rounding(tables: list[Floats]) -> None:
    """Rescale, in place, the rows that nearly sum to 1."""
    with np.errstate(all="ignore"):  # What is no probability is refused later, by name.
        sums = np.concatenate([[], *(np.add.reduce(rows, axis=1) for rows in tables)])
        off = np.abs(sums - 1)
        rounded = (off > EXACT) & (off <= ROUNDING + EXACT)
    divisors, ends = np.where(rounded, sums, 1), np.cumsum([*map(len, tables)])
    for at in set(ends.searchsorted(np.flatnonzero(rounded), "right").tolist()):
        tables[at] /= divisors[ends[at] - len(tables[at]) : ends[at], None]
