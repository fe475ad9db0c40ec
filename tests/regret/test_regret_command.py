import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tonttu.cli import app
from tonttu.core import InputError

HEATER = Path(__file__).parents[2] / "examples" / "regret" / "heater.json"


def elicit(*arguments, typed=""):
    return CliRunner().invoke(app, ["elicit", *map(str, arguments)], typed, catch_exceptions=False)


def test_answers_are_kept_and_the_interview_goes_on_from_them(tmp_path):
    kept = tmp_path / "answers.json"
    shown = elicit(HEATER, "--save", kept, typed="u\nmaybe\nY\nn\nundo\ns\n=\nq\n").output
    assert "no answer to undo" in shown
    assert "'maybe' is not one of those" in shown
    assert "with 95% confidence" in shown
    assert "Best guess" in shown
    answers = [entry["answer"] for entry in json.loads(kept.read_text())["history"]]
    assert answers == ["first", "skip", "no preference"]
    assert "Question 4." in elicit(HEATER, "--save", kept).output


def test_someone_who_values_all_most_is_told_to_heat():
    result = json.loads(elicit(HEATER, "--slip", 0, "--json", typed="y\n" * 60).stdout)
    assert result["policy"]["cold"] == "high"
    assert result["questions"] < 20


def test_comparisons_are_answered_by_number():
    assert "Questions asked: 2." in elicit(HEATER, "--kind", "policies", typed="1\n2\n").output


def test_a_simulation_plots_each_strategy(tmp_path):
    plot = tmp_path / "plot.svg"
    options = "--simulate", "--people", 1, "--questions", 2, "--plot", plot, "--json"
    rows = json.loads(elicit(*options).stdout)
    assert len(rows) == 8
    assert all(row["regret_left"][-1] <= row["regret_left"][0] == 1 for row in rows)
    assert "<svg" in plot.read_text()


def test_no_file_is_overwritten_by_mistake(tmp_path):
    (other := tmp_path / "other.json").write_text("{}")
    with pytest.raises(InputError, match="tonttu interview"):
        elicit(HEATER, "--save", other)
    with pytest.raises(InputError, match="named for another file"):
        elicit(other, "--save", other)
    assert other.read_text() == "{}"
