"""The example in which four techniques share an agent."""

import runpy
from pathlib import Path


def test_each_technique_acts_and_the_guard_holds_the_policy_back(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "greenhouse.py"))
    assert [line.split(".")[0] for line in capsys.readouterr().out.splitlines()] == [
        "0: lamp on",
        "1: window open",
        "3: heater vetoed",
        "4: pump on",
        "6: sprinkler on",
        "9: heater on",
    ]
