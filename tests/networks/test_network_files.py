import random
import re

import numpy as np
import pytest

from tonttu.core import InputError
from tonttu.networks import BeliefNetwork, Variable, read, write

BIF = """network porch {
}
variable lux {
  type discrete [ 3 ] { None, >=7.5, Dim/Grey };
}
variable lamp {
  type discrete [ 2 ] { on, off };
}
probability ( lux ) {
  table 0.5, 0.25, 0.25;
}
probability ( lamp | lux ) {
  (Dim/Grey) 0.5, 0.5;
  (None) 0.9, 0.1;
  (>=7.5) 0.2, 0.8;
}
"""
QUOTED = """/* A { comment; */ Network "the porch" { property "at http://example.org;" ; }
probability ( "lamp" "lux" ) { table 0.9 0.2 0.5 // on
  1e-1 .8 0.5 ; }
variable "lux" { property position = (1, 2) ; type discrete[3] { "None" ">=7.5" "Dim/Grey" }; }
VARIABLE lamp { type discrete[2] {on /* lit */ off} }
probability(lux){default 0.5 0.25 0.25;};"""
XML = """<?xml version="1.0" encoding="US-ASCII"?>
<!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> <!ATTLIST BIF VERSION CDATA #REQUIRED> ]>
<BIF VERSION="0.3"><NETWORK><NAME>porch</NAME>
<VARIABLE TYPE="nature"><NAME>lux</NAME>
  <OUTCOME>None</OUTCOME><OUTCOME>&gt;=7.5</OUTCOME><OUTCOME> Dim/Grey </OUTCOME></VARIABLE>
<variable><name>lamp</name><outcome>on</outcome><outcome>off</outcome></variable>
<DEFINITION><FOR>lux</FOR><TABLE>0.5 0.25 0.25</TABLE></DEFINITION>
<DEFINITION><FOR>lamp</FOR><GIVEN>lux</GIVEN>
  <TABLE>0.9 0.1 <!-- bright --> 0.2 0.8 0.5 0.5</TABLE></DEFINITION>
</NETWORK></BIF>
"""


def contents(network):
    return [(n, v.states, v.parents, v.table.tolist()) for n, v in network.variables.items()]


@pytest.fixture
def reading(tmp_path):
    def reading(text, encoding="utf-8"):
        (tmp_path / "net").write_bytes(text.encode(encoding))
        return read(tmp_path / "net")

    return reading


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [BIF, BIF.replace("\n", "\r\n"), BIF.replace("(Dim/Grey)", "default"), QUOTED, XML, "\n" + XML],
    ids=["plain", "windows", "default", "quoted", "xml", "late xml"],
)
def test_every_dialect_gives_the_same_network(reading, text, encoding):
    assert contents(reading(text, encoding)) == [
        ("lux", ("None", ">=7.5", "Dim/Grey"), (), [0.5, 0.25, 0.25]),
        ("lamp", ("on", "off"), ("lux",), [[0.9, 0.1], [0.2, 0.8], [0.5, 0.5]]),
    ]


def test_names_may_hold_spaces_without_quotes(reading):
    network = reading(BIF.replace("lux", "day light").replace("None", "pitch dark"))
    assert network.marginals({"day light": "pitch dark"})["lamp"]["on"] == pytest.approx(0.9)


def test_rounded_rows_are_rescaled(reading):
    network = reading(BIF.replace("0.5, 0.25, 0.25", "0.333, 0.333, 0.333"))
    assert network.variables["lux"].table == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize("name", ["a.bif", "a.xml"])
def test_writing_and_reading_loses_no_digit_and_no_name(tmp_path, random_network, name):
    odd = ["a b", "x,y", "<&>", "};(", "//", "/*", "table", "property", "sää|", "", "-1.5"]
    variables = [*random_network(3).variables.values(), Variable("a; b", odd, np.ones(11) / 11)]
    network = BeliefNetwork([*variables, Variable("c|", odd, np.eye(11), ["a; b"])])
    write(network, tmp_path / name)
    assert contents(read(tmp_path / name)) == contents(network)


@pytest.mark.parametrize(
    ("states", "name", "message"),
    [
        (['5"', "b"], "a.bif", "BIF cannot hold the name"),
        (["\a", "b"], "a.xml", "XMLBIF cannot hold the name"),
        ([1, "1"], "a.xml", "as text, are named '1'"),
        (["a", "b"], "a.net", "must end in one of .bif"),
    ],
)
def test_what_would_not_read_back_is_not_written(tmp_path, states, name, message):
    with pytest.raises(InputError, match=message):
        write(BeliefNetwork([Variable("v", states, [1, 0])]), tmp_path / name)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (BIF, "(None)", "(Nine)", ":14: 'lux' has no state 'Nine'. Did you mean 'None'?"),
        (BIF, "(None)", "(>=7.5)", ":15: 'lamp' has the row '>=7.5' twice"),
        (BIF, "(None) 0.9, 0.1;", "", ":12: 'lamp' has no row given lux=None"),
        (BIF, "0.9, 0.1", "0.9, 0.2", ":12: the probabilities of 'lamp' given lux=None sum to 1.1"),
        (BIF, "0.9, 0.1", "0,9, 0,1", ":14: 'lamp' needs 2 numbers here, but has 4"),
        (BIF, "0.9, 0.1", "0.9, O.1", ":14: 'O.1' is not a number"),
        (BIF, "0.9, 0.1;", "0.9, 0.1", ":14: expected a line such as"),
        (BIF, "lamp | lux", "lamp | lix", ":12: the network has no variable 'lix'. Did you"),
        (BIF, "[ 3 ]", "[ 4 ]", ":3: 'lux' is said to have 4 states, but lists 3"),
        (BIF, "Dim/Grey }", "None }", ":3: 'lux' needs states that all differ"),
        (BIF, "lamp | lux", "lamp | lux" + ", lux" * 20, "entries in its tables is past the limit"),
        (BIF, "discrete [ 2 ]", "continuous", ":7: expected a line such as 'type discrete"),
        (BIF, "variable lamp", "variable lux", ":6: the variable 'lux' is declared twice"),
        (BIF, "0.8;\n}", "0.8;", "but found the end of the file"),
        (BIF, BIF, "", "net: holds no variables"),
        (XML, "0.5 0.5<", "0.5<", ":9:3: 'lamp' needs 6 numbers, but has 5"),
        (XML, "<GIVEN>lux", "<GIVEN>lix", ":8:28: the network has no variable 'lix'"),
        (XML, "</GIVEN>", "", "not valid XML: mismatched tag"),
        (XML, '"0.3"', '"0.5"', "but found <BIF> 0.5"),
        (XML, '"nature"', '"gaussian"', "'lux' has the type 'gaussian'"),
    ],
    ids=lambda value: value[:12],
)
def test_a_fault_is_told_with_its_line(reading, text, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        reading(text.replace(old, new))


@pytest.mark.parametrize("text", [BIF, QUOTED, XML], ids=["plain", "quoted", "xml"])
def test_a_damaged_file_is_read_or_refused_with_a_place(reading, text):
    rng, places = random.Random(0), []
    for _ in range(300):
        at = rng.randrange(len(text))
        try:
            reading(text[:at] + rng.choice(["", *'"/,;(){}|0-']) + text[at + rng.randrange(9) :])
        except InputError as error:
            places.append(error.place)
    assert len(places) > 100
    assert all(places)
