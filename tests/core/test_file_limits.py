"""Past its stated limit, each format is refused, in a process that has little memory to spare."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parent / "samples"
SPARE_MIB = 200

CAPPED = f"""
import json, resource, sys
from zoneinfo import ZoneInfo
from tonttu import mdp, networks, planning, pomdp, regret
from tonttu.core import TonttuError
from tonttu.home.config import read_home
from tonttu.home.history import read_history
from tonttu.home.model_file import read_model
from tonttu.home.rules.files import read_rule_files
from tonttu.rules import Engine
from tonttu.trees import read_table

READERS = dict(
    history=lambda path: read_history(path, timezone=ZoneInfo("UTC")), toml=read_home,
    model=read_model, table=read_table, mdp=mdp.read, regret=regret.read, pomdp=pomdp.read,
    network=networks.read, pddl=lambda path: planning.read(path, path), rules=Engine().load_file,
    house=lambda path: read_rule_files([path], None, limits=False),
)
READERS["table"]({str(SAMPLES / "lamps.csv")!r})  # This loads what reading text imports.
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, [used + {SPARE_MIB} * 2**20] * 2)
for reader, path in json.loads(sys.argv[1]):
    try:
        READERS[reader](path)
        print("loaded")
    except TonttuError as error:
        print(type(error).__name__, error)
"""


def sample(name, old="", new=""):
    return (SAMPLES / name).read_text("utf-8").replace(old, new)


def dense_pomdp(states):
    return f"discount: 0.9\nstates: {states}\nactions: 1\nobservations: 1\nT: * uniform\n"


def wide_bif(parents):
    names = [f"v{at}" for at in range(parents + 1)]
    text = "".join(f"variable {name} {{ type discrete [2] {{ a, b }}; }}\n" for name in names)
    return text + f"probability ( v0 | {', '.join(names[1:])} ) {{ default 0.5, 0.5; }}"


def wide_mdp(states):
    table = {f"s{at}": {f"a{at}": [[1, f"s{at}", 0]]} for at in range(states)}
    return json.dumps({"format": "tonttu mdp", "version": 1, "discount": 0.9, "table": table})


MIB = {
    "history": 1024,
    "toml": 0.25,
    "model": 64,
    "table": 256,
    "mdp": 256,
    "regret": 256,
    "pomdp": 256,
}
MIB |= {"network": 256, "pddl": 16, "rules": 64, "house": 4}
PAST = "LimitError .* is past the limit of "
# A reader, the text or the size of its file, and what comes of it.
CASES = [
    *((x, int(mib * 2**20) + 1, f"{PAST}{int(mib * 2**20):,}") for x, mib in MIB.items()),
    ("history", sample("history.csv"), "loaded"),
    ("history", "entity_id,state,last_changed" + "\n" * 20_000_001, PAST + "20,000,000"),
    ("toml", "a = " + "[\n" * 100_000, PAST + "32"),
    ("toml", "a." * 100_000 + "a = 1", PAST + "32"),
    ("toml", '"' + '\\"' * 100_000, "InputError .* not valid TOML"),
    ("table", "a,b\n" + "".join(f"{at} total,1\n" for at in range(5000)), "loaded"),
    ("mdp", "[" * 10**6, "LimitError .* is nested too deeply"),
    ("mdp", wide_mdp(12_000), PAST + "134,217,728"),
    ("pomdp", sample("door.pomdp"), "loaded"),
    ("pomdp", dense_pomdp(10**12), PAST + "4,194,304"),
    ("pomdp", sample("door.pomdp", "look push leave", "1000000000000"), PAST),
    ("pomdp", sample("door.pomdp", "observations: 2", "observations: 10000000"), PAST + "32,768"),
    ("pomdp", dense_pomdp(6000), PAST + "33,554,432"),
    ("pomdp", dense_pomdp(5000), "LimitError .* needs more memory than there is"),
    ("pomdp", sample("door.pomdpx", "<NumValues>2", "<NumValues>1e12"), PAST + "262,144"),
    ("pomdp", "<a>" * 100, PAST + "64"),
    ("network", sample("hall.bif"), "loaded"),
    ("network", wide_bif(30), PAST + "67,108,864"),
    ("network", "<a>" + "<a/>" * 2**21, PAST + "2,097,152"),
    ("network", sample("umbrella.xml", "</FOR>", "</FOR>" + "<GIVEN>sää</GIVEN>" * 20_000), PAST),
    ("pddl", "(" * 10**7, PAST + "100"),
    ("rules", "(" * 10**7, PAST + "100"),
    ("rules", "(defrule r " + "(or (a) (b)) " * 60 + "=>)", PAST + "1,024"),
]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps to the cap")
def test_each_format_keeps_its_limits_under_a_cap_on_memory(tmp_path):
    jobs = []
    for at, (reader, content, _) in enumerate(CASES):
        with (path := tmp_path / str(at)).open("wb") as file:
            file.truncate(content) if isinstance(content, int) else file.write(content.encode())
        jobs.append((reader, str(path)))
    command = [sys.executable, "-c", CAPPED, json.dumps(jobs)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert not done.returncode, done.stderr
    for (reader, _, expected), line in zip(CASES, done.stdout.splitlines(), strict=True):
        assert re.match(expected, line), reader
