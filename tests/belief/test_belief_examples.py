import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples" / "belief"


def test_the_small_questions_get_their_known_answers(capsys):
    runpy.run_path(EXAMPLES / "bayes_rule.py")
    printed = capsys.readouterr().out
    for answer in "0.6667", "0.6250", "0.9375", "0.2085", "after 19 repeats", "1 in 8,000":
        assert answer in printed


def test_all_three_filters_find_the_robot_in_the_corridor(capsys, tmp_path):
    runpy.run_path(EXAMPLES / "corridor.py")["main"](tmp_path / "corridor.png")
    robot, *found = map(float, re.findall(r": ([\d.]+) m", capsys.readouterr().out))
    assert found == pytest.approx([robot] * 3, abs=0.4)
    assert (tmp_path / "corridor.png").read_bytes().startswith(b"\x89PNG")
