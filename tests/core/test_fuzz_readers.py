"""Every reader, given a damaged copy of a valid file, loads it or raises one of our errors."""

import json
import random
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from tonttu import mdp, networks, planning, pomdp, regret
from tonttu.core import TonttuError, blamed_on, read_text
from tonttu.home.config import read_home
from tonttu.home.history import read_history
from tonttu.home.rules.assembly import assemble
from tonttu.learning import ActiveLeZi, Imitator, QLearner, Regulator
from tonttu.rules import Engine
from tonttu.trees import Tree, read_table

SAMPLES = Path(__file__).parent / "samples"
EXAMPLES = Path(__file__).parents[2] / "examples"
FILM, KEYS = EXAMPLES / "planning/film-night", EXAMPLES / "planning/keys"
MUTANTS = 120

TOKEN = re.compile(r'"[^"\n]*"|-?\d[\d.]*|[\w?-]+|\s+|.')
ODD_NUMBERS = ["0", "-1", "0.5", "2", "1e308", "1e999", "NaN", "9" * 20, "9" * 400, "9" * 5000]
ODD_VALUES = ["null", "true", '""', '"\\ud800"', "[]", "[[]]", "{}", '{"a": 1}', "()", "*", "?x"]
ODD_TEXT = [*"()[]{}<>\"',;:=|#%&\\\n\t\0", "ä", "²", "٣", "İ", "\ufeff", "/*", "<!--"]


def history(path):
    return read_history(path, timezone=ZoneInfo("Europe/Helsinki"))


HEATER, HOME = regret.read(EXAMPLES / "regret/heater.json"), read_home(EXAMPLES / "home/home.toml")


def used(load, use):
    """Return a reader that also uses what it loads, which may refuse, but only in our words."""

    def read(path):
        loaded = load(path)
        with blamed_on(path):
            return use(loaded)

    return read


def kettle(method, text):
    now = 0.0
    engine = Engine(clock=lambda: now, max_firings=50)
    engine.load_file(SAMPLES / "kettle.clp")
    getattr(engine, method)(text)
    now = 10.0
    engine.run()
    engine.restore(engine.save())
    return [str(fact) for fact in engine.facts()]


def script(path):
    engine = Engine(strategy="pass", clock=lambda: 0.0)
    for name in re.findall(r"\(([a-z-]+)[ )]", read_text(EXAMPLES / "rules/companion.per")):
        with suppress(TonttuError):
            engine.define_function(name, lambda *_: 1)
    engine.load_file(path)


def house_rules(path):
    return assemble(HOME.model_copy(update={"rules": [path]}))


def tree_at_work(text):
    tree, row = Tree.from_json(text), {"room": "study", "lux": 5}
    return tree.predict([row]), tree.chances([row]), tree.why(row), tree.to_rules("x"), str(tree)


READERS = {
    SAMPLES / "hall.bif": networks.read,
    SAMPLES / "umbrella.xml": networks.read,
    EXAMPLES / "mdp/boiler.json": mdp.read,
    EXAMPLES / "mdp/room.json": mdp.read,
    SAMPLES / "sparse-mdp.json": mdp.read,
    SAMPLES / "mdp-solution.json": used(mdp.Solution.load, lambda x: x.action(x.state_names[0])),
    SAMPLES / "door.pomdp": pomdp.read,
    SAMPLES / "door.pomdpx": pomdp.read,
    SAMPLES / "pomdp-solution.json": used(pomdp.Solution.load, lambda x: x.action([0.5, 0.5])),
    SAMPLES / "q-learner.json": used(QLearner.load, lambda x: [*map(x.best, x.state_names[:1])]),
    SAMPLES / "regret.json": regret.read,
    FILM / "domain.pddl": lambda path: planning.read(path, FILM / "problem.pddl"),
    FILM / "problem.pddl": lambda path: planning.read(FILM / "domain.pddl", path),
    KEYS / "problem.pddl": lambda path: planning.read(KEYS / "domain.pddl", path),
    SAMPLES / "steps.plan": planning.read_plan,
    SAMPLES / "lamps.csv": read_table,
    SAMPLES / "lamps.arff": read_table,
    SAMPLES / "tree.json": used(read_text, tree_at_work),
    SAMPLES / "lezi.json": used(ActiveLeZi.load, lambda x: (x.count(["hall"]), x.update(1))),
    SAMPLES / "imitator.json": used(Imitator.load, lambda x: x.decide([1, 0])),
    SAMPLES / "regulator.json": used(Regulator.load, lambda x: x.predict([0], [100], [1])),
    SAMPLES / "interview.json": lambda path: regret.Interview.load(HEATER, path),
    SAMPLES / "kettle-state.json": used(read_text, lambda text: kettle("restore", text)),
    SAMPLES / "cups.fct": used(read_text, lambda text: kettle("load_facts", text)),
    EXAMPLES / "rules/companion.per": script,
    EXAMPLES / "home/watering.clp": house_rules,
    EXAMPLES / "rules/tea.clp": lambda path: Engine().load_file(path),
    SAMPLES / "history.csv": history,
    SAMPLES / "casas.txt": history,
    EXAMPLES / "home/home.toml": read_home,
    EXAMPLES / "home/goals.toml": read_home,
}
every_sample = pytest.mark.parametrize(
    "sample", READERS, ids=lambda path: f"{path.parent.name}/{path.name}"
)


def with_another_value(data, rng):
    """Swap one part of JSON data for a value of another kind or shape."""
    if not (data and isinstance(data, dict | list)) or rng.random() < 0.2:
        return rng.choice([None, True, -1, 2.5, 10**400, "", "x", [], {}, [data], {"x": data}])
    key = rng.choice(list(data) if isinstance(data, dict) else range(len(data)))
    data[key] = with_another_value(data[key], rng)
    return data


def mutant(text, rng):
    """Make one or two slips, each to a token, a run of tokens or a line."""
    if text.startswith("{") and rng.random() < 0.5:
        return json.dumps(with_another_value(json.loads(text), rng))
    for _ in range(rng.choice([1, 1, 2])):
        parts = (TOKEN.findall(text) if rng.random() < 0.8 else text.splitlines(True)) or [""]
        places = [at for at, part in enumerate(parts) if part.strip()] or [0]
        numbers = [at for at in places if parts[at][-1:].isdigit()] or places
        at, other = rng.choice(places), rng.choice(places)
        match rng.randrange(10):
            case 0:
                del parts[at : at + rng.choice([1, 1, 3, 8, len(parts)])]
            case 1:
                parts.insert(at, parts[other])
            case 2:
                parts[at], parts[other] = parts[other], parts[at]
            case 3:
                parts[at] = rng.choice(ODD_VALUES)
            case 4:
                parts.insert(at, rng.choice(ODD_TEXT))
            case 5 | 6:
                parts[rng.choice(numbers)] = rng.choice(ODD_NUMBERS)
            case _:  # A word for a word keeps the syntax, and so reaches the later checks.
                words = [at for at in places if len(parts[at]) > 1] or places
                parts[rng.choice(words)] = rng.choice(["", *(parts[at] for at in words)])
        text = "".join(parts)
    return text


@every_sample
def test_a_damaged_file_loads_or_gets_one_of_our_errors(sample, tmp_path):
    read, text, path = READERS[sample], read_text(sample), tmp_path / sample.name
    read(sample)
    rng, refused = random.Random(sample.name), []
    for _ in range(MUTANTS):
        path.write_text(damaged := mutant(text, rng), encoding="utf-8")
        try:
            read(path)
        except TonttuError as error:
            refused.append(error)
        except Exception as error:
            error.add_note(f"The file was:\n{damaged[:3000]}")
            raise
    assert 0 < len(refused) < MUTANTS
    assert all(error.place for error in refused)
    if read in (mdp.read, regret.read):  # People type these, so each fault has words of its own.
        assert not any("damaged" in error.fault for error in refused)


@every_sample
@pytest.mark.parametrize("opening", ["(and ", "[", '{"a": ', "<a>", "a = ["])
def test_deep_nesting_is_refused(sample, opening, tmp_path):
    (path := tmp_path / sample.name).write_text(opening * 5000)
    with pytest.raises(TonttuError):
        READERS[sample](path)


def test_a_damaged_recorder_database_is_read_or_gets_one_of_our_errors(tmp_path):
    rng, sql, refused = random.Random(0), read_text(SAMPLES / "recorder.sql"), []
    cells = list(re.finditer(r"x?'[^']*'|NULL|\b\d[\d.]*", sql))
    odd = [
        "NULL",
        "''",
        "'x'",
        "x'ff00'",
        "CAST(x'ff' AS TEXT)",
        "-1",
        "1",
        "1e999",
        "9e18",
        "'[]'",
    ]
    for _ in range(MUTANTS):
        cell = rng.choice(cells)
        with closing(sqlite3.connect(":memory:")) as database:
            database.executescript(sql[: cell.start()] + rng.choice(odd) + sql[cell.end() :])
            data = bytearray(database.serialize())
        if rng.random() < 0.4:
            data[rng.choice([at for at, byte in enumerate(data) if byte])] = rng.randrange(256)
        (path := tmp_path / "recorder.db").write_bytes(data[: rng.choice([None] * 9 + [9000])])
        try:
            history(path).to_csv_text()
        except TonttuError as error:
            refused.append(error)
    assert 0 < len(refused) < MUTANTS
    assert all(error.place for error in refused)


def test_what_the_first_release_stored_still_opens_whole():
    def read(name):
        return READERS[SAMPLES / name](SAMPLES / name)

    assert read("lezi.json")[0] == 4
    assert read("imitator.json") == "on"
    assert read("regulator.json") == pytest.approx([500], abs=1)
    assert read("tree.json")[0] == ["yes"]
    assert [reply.answer for reply in read("interview.json").history] == ["first"]
    assert {"(guest aino)", "(ready)"} < set(read("kettle-state.json"))
