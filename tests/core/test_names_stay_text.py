"""A name that looks like markup, a formula or code comes out of each writer as the same name."""

import csv
import io
from contextlib import suppress
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from tonttu import mdp, networks, planning, pomdp
from tonttu.agent import Command, Event, Reason
from tonttu.core import InputError
from tonttu.core.drawing import Drawing, Edge, Node
from tonttu.home.config import read_home
from tonttu.home.draft import Draft, DraftRoom, draft_text
from tonttu.home.draft.grouping import Listing
from tonttu.home.history import History, read_history
from tonttu.home.replay import decisions_text
from tonttu.live.editing import with_room
from tonttu.rules import Engine
from tonttu.trees import Choice, Tree

NAMES = [
    *["<b>x</b>&amp;", "]]><!--", "=1+1", "@x", "-1+x", "{{ x }}", "$x_1$", "[red]x", "x' or '1"],
    *['x") (halt) ("', "a;b", "a,b", "a|b", "a#b", "a//b", "/* a", "a:b", "a b", "a\\", "?x", "*"],
    *['x"]\n[rooms.y]', "a\tb", "a\x1b[2jb", "a\u2028b", "a\x85b", "\ud800", "keittiö 厨房", "7"],
]
every_name = pytest.mark.parametrize("name", NAMES, ids=ascii)
every_text = pytest.mark.parametrize("name", [x for x in NAMES if x != "\ud800"], ids=ascii)
UTC = ZoneInfo("UTC")


@every_text
def test_in_toml(name, tmp_path):
    draft = Draft(
        {name: DraftRoom([Listing("lights", name, name)])}, [Listing("doors", name, name)], []
    )
    (path := tmp_path / "home.toml").write_text(draft_text(draft, "UTC", name), "utf-8")
    path.write_text(with_room(path, f"{name}2", {"motion": [f"{name}2"]}, "UTC"), "utf-8")
    rooms = {key: room.lights + room.motion for key, room in read_home(path).rooms.items()}
    assert rooms == {name: (name,), f"{name}2": (f"{name}2",)}


@every_text
def test_in_csv(name, tmp_path):
    history = History.from_events([(1.8e9, Event("sensor.a", name))])
    (path := tmp_path / "history.csv").write_text(history.to_csv_text(), "utf-8")
    assert read_history(path, timezone=UTC) == history
    text = decisions_text([Command(0, name, name, Reason(name), "Rules")], UTC)
    [_, [_, *cells]] = csv.reader(io.StringIO(text))
    assert cells == [f"'{name}" if name[0] in "=@-" else name] * 3


@every_name
def test_in_a_trees_json_and_rules(name):
    tree = Tree.from_json(Tree(Choice(name, {name: name}, "other")).to_json())
    engine = Engine()
    engine.load(tree.to_rules(name))
    engine.load_facts(tree.to_facts({name: name}))
    engine.run()
    engine.restore(engine.save())
    assert [(fact[0], fact[1]) for fact in engine.facts("output")] == [(name, name)]


def test_in_a_drawing():
    nodes = {at: Node(name) for at, name in enumerate(NAMES)}
    drawing = Drawing(nodes, [Edge(0, at, name) for at, name in enumerate(NAMES)])
    shown = {each.text for each in ElementTree.fromstring(drawing.svg()).iter()}
    assert shown >= {name for name in NAMES if name.isprintable()}
    assert len(drawing.dot().splitlines()) == 5 + 2 * len(NAMES)


@every_name
def test_in_a_model_file_unless_the_format_refuses_it(name, tmp_path):
    def network(suffix):
        variables = [
            networks.Variable(name, [name, "b"], [0.5, 0.5]),
            networks.Variable("b", [name], [[1], [1]], [name]),
        ]
        networks.write(networks.BeliefNetwork(variables), tmp_path / suffix)
        return lambda: networks.read(tmp_path / suffix).variables[name].states[0]

    def decisions():
        model = mdp.MDP([[[1]]], [[0]], 0.5, state_names=[name])
        mdp.write(model, tmp_path / "m")
        return lambda: mdp.read(tmp_path / "m").state_names[0]

    def task():
        action = planning.Action(name, effect=planning.Atom(name, name))
        files = tmp_path / "domain", tmp_path / "problem"
        planning.write(planning.Task([action], goal=planning.Atom(name, name)), *files)
        return lambda: planning.read(*files).actions[0].name

    readers = [decisions()]
    for write in (lambda: network("n.bif"), lambda: network("n.xml"), task):
        with suppress(InputError):
            readers.append(write())
    assert {read() for read in readers} == {name}
    one = np.ones((1, 1, 1))
    pomdp.write(pomdp.POMDP(one, one, [[2]], 0.5, state_names=[name]), tmp_path / "p")
    assert pomdp.read(tmp_path / "p").rewards.tolist() == [[2]]
