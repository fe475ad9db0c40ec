import itertools
import random
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tonttu.core import InputError, LimitError
from tonttu.core._layout import arrange
from tonttu.core.drawing import Drawing, Edge, Node

AWKWARD = ['<script>"&amp;', r"$\frac{$ \N", "居間", "bell\a"]


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")]


@pytest.mark.parametrize("direction", ["down", "right"])
def test_labels_stay_text_in_svg_with_cycles_loops_and_parallel_edges(direction):
    nodes = dict(enumerate(map(Node, AWKWARD, ["round", "box", "hexagon", "box"])))
    edges = [Edge(0, 1, "a < b"), Edge(0, 1), Edge(1, 2), Edge(2, 0, dashed=True), Edge(3, 3, "$$")]
    shown = texts(Drawing(nodes, edges, direction=direction).svg())
    assert shown == [*AWKWARD[:3], r"bell\x07", "a < b", "$$"]


def test_labels_stay_text_in_dot():
    dot = Drawing({"]; x": Node('say "\\N"\n&lt;')}, []).dot()
    assert r'n0 [label="say \"\\N\"\n&amp;lt;", ' in dot


@pytest.mark.parametrize("seed", range(10))
def test_no_two_boxes_overlap_and_edges_of_an_acyclic_graph_point_down(seed):
    rng = random.Random(seed)
    sizes = [(rng.uniform(20, 90), rng.uniform(20, 50)) for _ in range(15)]
    edges = [tuple(sorted(rng.sample(range(15), 2), reverse=True)) for _ in range(20)]
    labels = [(rng.uniform(5, 40), 10) for _ in edges]
    centres, _, spots = arrange(sizes, edges, labels)
    assert all(centres[a][1] < centres[b][1] for a, b in edges)
    boxes = zip(centres + spots, sizes + labels, strict=True)
    for (at, size), (other, other_size) in itertools.combinations(boxes, 2):
        assert any(abs(at[k] - other[k]) >= (size[k] + other_size[k]) / 2 for k in (0, 1))


def test_a_tree_keeps_its_order_and_a_long_chain_needs_no_recursion():
    edges = [((child - 1) // 2, child) for child in range(1, 15)]
    centres, _, _ = arrange([(30, 20)] * 15, edges, [(0, 0)] * 14)
    assert centres[7:] == sorted(centres[7:])
    assert centres[0][0] == pytest.approx((centres[1][0] + centres[2][0]) / 2)
    chain = list(itertools.pairwise(range(1100)))
    assert len({x for x, _ in arrange([(9, 9)] * 1100, chain, [(0, 0)] * 1099)[0]}) == 1


@pytest.mark.parametrize("nodes", [{}, {"a": Node("a")}])
@pytest.mark.parametrize(
    ("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.dot", b"digraph")]
)
def test_the_suffix_chooses_the_format(tmp_path, nodes, name, start):
    Drawing(nodes, []).save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_what_cannot_be_drawn_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"must end in one of \.svg"):
        Drawing({}, []).save(tmp_path / "a.jpg")
    with pytest.raises(InputError, match="cannot be written"):
        Drawing({}, []).save(tmp_path / "missing" / "a.png")
    with pytest.raises(LimitError, match=r"\.dot file"):
        Drawing(dict.fromkeys(range(5000), Node("")), []).svg()
    fan = [Edge(source, node) for node in range(1, 900) for source in (0, node - 1)]
    with pytest.raises(LimitError, match="bends"):
        Drawing(dict.fromkeys(range(900), Node("")), fan).svg()


def test_dot_needs_no_matplotlib():
    code = "import sys, tonttu.core.drawing as d; d.Drawing({}, []).dot(); print(*sys.modules)"
    assert "matplotlib" not in subprocess.check_output([sys.executable, "-c", code], text=True)
