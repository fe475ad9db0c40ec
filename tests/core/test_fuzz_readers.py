"""Every reader, given a damaged copy of a valid file, loads it or raises one of our errors."""

import json
import random
import re
import tracemalloc
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from tonttu import mdp, networks, planning, pomdp, regret
from tonttu.core import LimitError, TonttuError, read_text
from tonttu.home.config import read_home
from tonttu.home.history import read_history
from tonttu.learning import QLearner
from tonttu.rules import Engine
from tonttu.trees import Tree, read_table

SAMPLES = Path(__file__).parent / "samples"
EXAMPLES = Path(__file__).parents[2] / "examples"
FILM, KEYS = EXAMPLES / "planning/film-night", EXAMPLES / "planning/keys"
MUTANTS = 200

TOKEN = re.compile(r'"[^"\n]*"|-?\d[\d.]*|[\w?-]+|\s+|.')
ODD_NUMBERS = ["0", "-1", "0.5", "2", "1e308", "1e999", "NaN", "9" * 20, "9" * 400, "9" * 5000]
ODD_VALUES = ["null", "true", '""', '"\\ud800"', "[]", "[[]]", "{}", '{"a": 1}', "()", "*", "?x"]
ODD_TEXT = [*"()[]{}<>\"',;:=|#%&\\\n\t\0", "ä", "²", "٣", "İ", "\ufeff", "/*", "<!--"]


def history(path):
    return read_history(path, timezone=ZoneInfo("Europe/Helsinki"))


READERS = {
    SAMPLES / "hall.bif": networks.read,
    SAMPLES / "umbrella.xml": networks.read,
    EXAMPLES / "mdp/boiler.json": mdp.read,
    EXAMPLES / "mdp/room.json": mdp.read,
    SAMPLES / "sparse-mdp.json": mdp.read,
    SAMPLES / "mdp-solution.json": mdp.Solution.load,
    SAMPLES / "door.pomdp": pomdp.read,
    SAMPLES / "door.pomdpx": pomdp.read,
    SAMPLES / "pomdp-solution.json": pomdp.Solution.load,
    SAMPLES / "q-learner.json": QLearner.load,
    SAMPLES / "regret.json": regret.read,
    FILM / "domain.pddl": lambda path: planning.read(path, FILM / "problem.pddl"),
    FILM / "problem.pddl": lambda path: planning.read(FILM / "domain.pddl", path),
    KEYS / "problem.pddl": lambda path: planning.read(KEYS / "domain.pddl", path),
    SAMPLES / "steps.plan": planning.read_plan,
    SAMPLES / "lamps.csv": read_table,
    SAMPLES / "lamps.arff": read_table,
    SAMPLES / "tree.json": lambda path: Tree.from_json(read_text(path)),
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
    rng, refused = random.Random(sample.name), 0
    for _ in range(MUTANTS):
        path.write_text(damaged := mutant(text, rng), encoding="utf-8")
        try:
            read(path)
        except TonttuError:
            refused += 1
        except Exception as error:
            error.add_note(f"The file was:\n{damaged[:3000]}")
            raise
    assert 0 < refused < MUTANTS


@every_sample
@pytest.mark.parametrize("opening", ["(and ", "[", '{"a": ', "<a>", "a = ["])
def test_deep_nesting_is_refused(sample, opening, tmp_path):
    (path := tmp_path / sample.name).write_text(opening * 5000)
    with pytest.raises(TonttuError):
        READERS[sample](path)


@pytest.mark.parametrize(
    ("name", "small", "huge"),
    [
        ("door.pomdp", "states: open shut", "states: 1000000000000"),
        ("door.pomdp", "actions: look push leave", "actions: 1000000000000"),
        ("door.pomdp", "observations: 2", "observations: 1000000000000"),
        ("door.pomdpx", "<NumValues>2", "<NumValues>1e12"),
        ("door.pomdpx", "<NumValues>2", "<NumValues>4000000"),  # Too many with the door's two.
    ],
)
def test_a_huge_declared_size_is_refused_before_the_memory_is_taken(name, small, huge, tmp_path):
    (path := tmp_path / name).write_text(read_text(SAMPLES / name).replace(small, huge), "utf-8")
    tracemalloc.start()
    try:
        with pytest.raises(LimitError):
            READERS[SAMPLES / name](path)
        assert (
            tracemalloc.get_traced_memory()[1] < 2**28 + 2**24
        )  # Reading reserves room for the largest file.
    finally:
        tracemalloc.stop()
