"""Trees as rules, pictures and deciders, and `tonttu tree`."""

import json
import re
import runpy
import subprocess
import sys
from itertools import product
from pathlib import Path

import clips
import numpy as np
import pytest

from tonttu.core import InputError
from tonttu.rules import Engine
from tonttu.trees import Choice, Threshold, Tree, learn_tree, read_table

SHOOTER = Path(__file__).parents[2] / "examples" / "trees" / "shooter.py"
ODD = ['say "hi"', "back\\slash", "(assert (evil))", "?x&~y|z", "; tää\n$a$", "1", "TRUE"]


def by_rules(tree, rows, output="class"):
    engine = Engine()
    engine.load(tree.to_rules(output))
    for row in rows:
        engine.reset()
        engine.load_facts(tree.to_facts(row))
        engine.run()
        [fact] = engine.facts("output")
        yield fact[1]


def odd_rows(rng, count, values):
    return [
        {ODD[0]: str(rng.choice(values)), ODD[2]: float(rng.normal()), ODD[3]: int(rng.integers(9))}
        for _ in range(count)
    ]


@pytest.mark.parametrize("seed", range(4))
def test_the_rules_give_the_trees_answers_here_and_in_clips_whatever_the_names(seed):
    rng = np.random.default_rng(seed)
    rows, unseen = odd_rows(rng, 200, ODD[:5]), odd_rows(rng, 60, ODD)
    labels = [
        ODD[(ODD.index(a) // 2 + (b > 0.3) + (c % 4 == 0) + (rng.random() < 0.1)) % 4]
        for a, b, c in map(dict.values, rows)
    ]
    tree = learn_tree(rows, labels, confidence=0.25 if seed % 2 else None)
    assert list(by_rules(tree, unseen, ODD[2])) == tree.predict(unseen)
    assert 3 < len(tree.sentences()) < str(tree).count(" of ")
    peer = clips.Environment()
    for rule in tree.to_rules().split("\n\n"):
        peer.build(rule)
    for row in unseen:
        peer.reset()
        peer.eval(f"(assert {tree.to_facts(row)})")
        peer.run()
        assert [f[1] for f in peer.facts() if f.template.name == "output"] == [
            tree.predict_one(row)
        ]


def test_the_rules_take_a_code_as_a_float_and_a_flag_as_a_number():
    tree = Tree(Choice("code", {2: Choice("home", {True: "on"}, "dim")}, "off"))
    rows = [{"code": 2.0, "home": 1}, {"code": 2.0, "home": 0}, {"code": 2.5, "home": 1}]
    assert list(by_rules(tree, rows)) == tree.predict(rows) == ["on", "dim", "off"]


def test_the_rules_keep_one_answer_as_the_facts_change():
    engine = Engine()
    engine.load(Tree(Threshold("lux", 50, "on", "off")).to_rules("lamp"))
    for lux, answer in (10, "on"), (90, "off"), (50, "on"):
        for fact in engine.facts("input"):
            fact.retract()
        engine.load_facts(f'(input "lux" {lux})')
        engine.run()
        assert [fact[1] for fact in engine.facts("output")] == [answer]


def test_sentences_merge_ranges_and_branches():
    level = Threshold("lux", 50, Threshold("lux", 5.5, "full", "dim"), "off")
    tree = Tree(Choice("room", {"hall": level, "shed": "off", "loft": "off"}, "dim"))
    assert tree.sentences("the lamp") == [
        "If room is hall and lux is at most 5.5, the lamp is full.",
        "If room is hall and lux is over 50, the lamp is off.",
        "If room is shed or loft, the lamp is off.",
        "Otherwise, the lamp is dim.",
    ]
    assert "&lt;b&gt;" in Tree(Choice("<b>", {"$a$": 1}, 2)).drawing().svg()


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ({"Lux": 3}, "no 'lux'.* Is it 'Lux'"),
        ({"lux": None}, "needs a value for 'lux'"),
        ({"lux": "dim"}, "must be a number"),
    ],
)
def test_a_hand_written_tree_refuses_a_row_that_it_cannot_answer(row, fault):
    with pytest.raises(InputError, match=fault):
        Tree(Threshold("lux", 50, "on", "off")).predict_one(row)


def next_state(state, seen):
    """The bot as a finite-state machine: each state's ways out, of which the first is taken."""
    dead, weak, enemy, sound = seen["dead"], seen["health"] <= 30, seen["enemy"], seen["sound"]
    alarm = enemy or sound
    exits = {
        "spawn": [(not dead, "wander")],
        "wander": [(dead, "spawn"), (enemy, "attack"), (sound, "chase")],
        "chase": [(dead, "spawn"), (not sound, "wander"), (weak, "retreat"), (enemy, "attack")],
        "attack": [(dead, "spawn"), (not enemy, "wander"), (weak, "retreat")],
        "retreat": [(dead, "spawn"), (not alarm or not weak, "wander")],
    }
    return next((next_state(to, seen) for taken, to in exits[state] if taken), state)


def test_the_shooters_tree_its_rules_a_state_machine_and_the_learned_tree_agree():
    bot = runpy.run_path(str(SHOOTER))
    seen, moves, commands = bot["play"](bot["MOVE"], bot["happenings"](1, 1000))
    state = "wander"
    assert moves == [state := next_state(state, row) for row in seen]
    flags = [False, True]
    every = [
        dict(zip(bot["START"], x, strict=True)) for x in product(flags, [10, 30, 40], flags, flags)
    ]
    expected = [next_state("spawn", row) for row in every]
    for tree in bot["MOVE"], learn_tree(seen, moves):
        assert tree.predict(every) == list(by_rules(tree, every)) == expected
    triggers = {command.time: command.value for command in commands if command.output == "trigger"}
    trigger = "hold"
    for time, row in enumerate(seen[3:]):
        trigger = triggers.get(time, trigger)
        assert (trigger == "fire") == (row["enemy"] and not row["dead"])


CLEAN = "room,lux,lamp\nhall,1.5,on\nshed,,off\nhall,1200,off\n"
TABLE = {"room": ["hall", "shed", "hall"], "lux": [1.5, None, 1200], "lamp": ["on", "off", "off"]}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "My lamps;;\n\nroom;lux;lamp\nhall;1,5;on\n;;\nshed;NA;off\nHALL;1.200,0;Off\n",
        "Lamps, by room\nroom\tlux\tlamp\t\nhall\t1.5\ton\t\nshed\t?\toff\t\nhall\t1200\toff\t\n",
        ",room,lux,lamp\n0,hall,1.5,on\n1,shed,,off\n2,hall,1200,off\n",
        "% Lamps\n@RELATION x\n@attribute 'room' {hall, shed}\n@Attribute lux REAL\n"
        "@attribute lamp{on,off}\n@DATA\n'hall', 1.5, on % lit\nshed,?,off\n\"hall\",1.2e3,off\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    (path := tmp_path / "table").write_text(text)
    assert read_table(path) == TABLE


def tonttu_tree(tmp_path, text, *options):
    (tmp_path / "t.csv").write_text(text)
    command = [sys.executable, "-m", "tonttu", "tree", "t.csv", *options]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)


LAMPS = "lux,lamp\n" + "".join(f"{x},on\n{x + 500},off\n" for x in range(20))


def test_the_command_holds_out_a_quarter_and_writes_rules_and_a_picture(tmp_path):
    options = "--target", "LAMP", "--json", "--rules", "r.clp", "--draw", "t.dot"
    result = json.loads(tonttu_tree(tmp_path, LAMPS, *options).stdout)
    assert (result["held_out"], result["accuracy"], result["nodes"]) == (10, 1, 3)
    assert '(output "lamp"' in (tmp_path / "r.clp").read_text()
    assert "at most" in (tmp_path / "t.dot").read_text()


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (LAMPS.replace("lamp", "lamps"), "t.csv: has no column 'lamp'. Did you mean 'lamps'?"),
        (LAMPS + "dark,on\n", "t.csv:42: column 'lux' holds numbers, but 'dark' is not one"),
        (LAMPS + "7\n", "t.csv:42: the row has 1 cells, but there are 2 columns"),
        ("lux,lamp\n", "t.csv:1: the table has no rows"),
        (
            "",
            "t.csv: is empty, or has only one column; put commas between the cells",
        ),
    ],
)
def test_the_command_names_what_is_wrong_with_a_table(tmp_path, text, fault):
    done = tonttu_tree(tmp_path, text, "--target", "lamp")
    assert (done.returncode, done.stderr) == (1, f"error: {fault}\n")


def test_the_commonest_spelling_stands_for_the_others(tmp_path):
    rooms = ["KEITTIÖ", "keittiö", "keittio\N{COMBINING DIAERESIS}", "keittiö"]
    (path := tmp_path / "t").write_text("room,lux\n" + ",1\n".join([*rooms, ""]), "utf-8")
    assert read_table(path)["room"] == ["keittiö"] * 4


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('lux,lamp\n1,on\n2,"off\n3,on\n4,off\n', "t:3: a quotation mark is never closed"),
        ("t,y\n20.5,a\nc. 3.5,b\n19,a\n18,b\n7,a\n", "t:3: column 't' holds numbers, but 'c. 3.5'"),
        ("room,lux,y\nhall,1,5,on\nshed,2,5,off\n", "t:2: the row has 4 cells, but there are 3"),
        ('a,b\n1,"x\n' + "1,2\n" * 50_000, "is a quotation mark never closed?"),
        (
            "@attribute lamp {on, 'off %'} % Two.\n@data\n'off %'\nOn\n",
            "t:4: 'lamp' has no value 'On'. Did you mean 'on'?",
        ),
    ],
    ids=["quote", "word", "decimal comma", "quote in a long file", "undeclared value"],
)
def test_a_slip_that_would_change_the_table_is_refused(tmp_path, text, fault):
    (path := tmp_path / "t").write_text(text)
    with pytest.raises(InputError, match=re.escape(fault)):
        read_table(path)


def test_long_runs_of_empty_lines_and_digits_are_read_in_one_pass(tmp_path):
    (path := tmp_path / "t").write_text("a,b\n" + "1" * 60_000 + "x,2" + "\n" * 200_000)
    assert read_table(path)["b"] == [2]


def test_ignoring_every_column_is_named(tmp_path):
    done = tonttu_tree(tmp_path, LAMPS, "--target", "lamp", "--ignore", "lamp", "--ignore", "lux")
    assert done.stderr == "error: t.csv: has no other column to learn from\n"
