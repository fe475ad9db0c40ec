"""The examples, and `tonttu rules run`."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tonttu.cli import app
from tonttu.core import LimitError
from tonttu.rules import Engine

EXAMPLES = Path(__file__).parents[2] / "examples" / "rules"


def test_the_strategy_game_attacks_on_time_or_when_it_has_twelve_defenders():
    example = runpy.run_path(str(EXAMPLES / "strategy_game.py"))
    quick, slow = example["Game"](training_s=60), example["Game"](training_s=200)
    for game in (quick, slow):
        example["play"](game, 4000)
    assert quick.attacks == [1100, 2500, 3900]
    assert slow.attacks == [1100, 1200 + 11 * 200]


def test_the_companion_chats_defends_and_heals(capsys):
    runpy.run_path(str(EXAMPLES / "companion.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert lines.count("Mira heals Aino") == 1
    assert lines[-2].endswith("who falls")
    assert lines[0] == lines[-1] == "Mira: Quiet, isn't it?"


def run(*args):
    return CliRunner().invoke(app, ["rules", "run", *map(str, args)], catch_exceptions=False).output


def test_the_command_lets_simulated_time_pass():
    assert run(EXAMPLES / "tea.clp", "--seconds", 600).splitlines() == [
        "The green tea is ready after 120 s.",
        "The black tea is ready after 240 s.",
        "Breakfast is served.",
    ]
    assert "a timer is due at 120 s" in run(EXAMPLES / "tea.clp")


def test_the_command_loads_facts_and_watches(tmp_path):
    (tmp_path / "a.clp").write_text("(defrule eat ?f <- (food ?) => (retract ?f))")
    (tmp_path / "b.fct").write_text("(food rye)")
    assert run(tmp_path / "b.fct", tmp_path / "a.clp", "--watch").splitlines() == [
        "==> f-1     (food rye)",
        "FIRE    1 eat: f-1",
        "<== f-1     (food rye)",
    ]


def test_a_file_that_a_program_leaves_open_is_whole_after_the_command(tmp_path):
    (tmp_path / "a.clp").write_text('(defrule r => (open "out.txt" o "w") (printout o "kept"))')
    command = [sys.executable, "-m", "tonttu", "rules", "run", "a.clp", "--allow", "files"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "out.txt").read_text() == "kept"


def test_a_huge_file_of_facts_is_refused_unread(tmp_path):
    with (tmp_path / "a.fct").open("wb") as file:
        file.truncate(65 * 2**20)
    with pytest.raises(LimitError, match="bytes"):
        Engine().eval(f'(load-facts "{(tmp_path / "a.fct").as_posix()}")')
