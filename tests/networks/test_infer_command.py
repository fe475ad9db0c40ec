"""`tonttu infer` and the examples, run as a user runs them."""

import json
import runpy
import sys
from pathlib import Path

import pytest

from tonttu.cli import main
from tonttu.networks import BeliefNetwork, Variable, write

EXAMPLES = Path(__file__).parents[2] / "examples" / "networks"


@pytest.fixture
def infer(tmp_path, monkeypatch, capsys):
    """Runs the command beside a small network. It returns (exit, out)."""
    monkeypatch.chdir(tmp_path)
    home = Variable("home", ["yes", "no"], [0.5, 0.5])
    air = Variable("co2", [">=7,5", "[red]low"], [[0.6, 0.4], [0.3, 0.7]], ["home"])
    write(BeliefNetwork([home, air]), "air.bif")

    def infer(*arguments):
        monkeypatch.setattr(sys, "argv", ["tonttu", "infer", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().out

    return infer


def example(name, monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    runpy.run_path(str(EXAMPLES / name))
    return capsys.readouterr().out


def test_the_table_shows_names_as_they_are(infer):
    code, out = infer("air.bif", "--evidence", "home = yes", "--most-probable")
    assert code == 0
    assert ">=7,5 60%, [red]low 40%" in out
    assert "yes (given)" in out
    assert "a probability of 60%" in out


@pytest.mark.parametrize(
    "evidence",
    [["-e", "co2=>=7,5"], ["--likelihood", "home=0.6, 0.3"], ["-e", "co2=>=7,5", "-q", "home"]],
)
def test_json_holds_the_exact_posterior(infer, evidence):
    answer = json.loads(infer("air.bif", *evidence, "--json")[1])
    assert answer["marginals"]["home"] == pytest.approx({"yes": 2 / 3, "no": 1 / 3})


def test_samples_give_an_estimate_with_its_error_and_a_drawing(infer):
    _, out = infer("air.bif", "-e", "co2=>=7,5", "--samples", "9000", "--json", "--draw", "a.dot")
    answer = json.loads(out)
    error = answer["standard_errors"]["home"]["yes"]
    assert abs(answer["marginals"]["home"]["yes"] - 2 / 3) < 4 * error < 0.03
    assert r"co2\n>=7,5: 100%" in Path("a.dot").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-e", "hone=yes"], "Did you mean 'home'?"),
        (["-q", "hone", "--samples", "9"], "Did you mean 'home'?"),
        (["-e", "home"], "evidence is written NAME=STATE"),
        (["-e", "home=yes,home=no"], "'home' is given twice"),
        (["--likelihood", "home=high"], "must be numbers"),
        (["--value-of", "home"], "needs a network with decisions"),
        (["--draw", "air.bif"], "is named for another file too"),
        (["--draw", "air.jpg"], "must end in one of .svg"),
    ],
)
def test_a_mistake_ends_in_one_line(infer, arguments, message):
    code, out = infer("air.bif", *arguments)
    assert message in code
    assert not out


def test_the_light_example_decides_and_its_file_gives_the_same_answers(infer, monkeypatch, capsys):
    out = example("light.py", monkeypatch, capsys, ".")
    chosen = [line.split()[1] for line in out.splitlines() if line.startswith("  light")]
    assert chosen == ["off", "bright", "dim", "dim", "off"]
    assert "knowing task is worth 4.90 cents" in out
    assert Path("light.png").read_bytes().startswith(b"\x89PNG")
    _, out = infer("light.xml", "-e", "time=evening,motion=yes,price=peak", "--value-of", "task")
    assert "Best now: light = bright" in out
    assert "Seeing task before light is worth 4.90" in out
    assert "Best without seeing motion, price" in infer("light.xml", "-e", "time=day")[1]
    made = json.loads(infer("light.xml", "-e", "light=off", "--json")[1])
    assert (made["choice"], made["policies"]) == (None, {})


def test_the_fallacies_example_gives_the_known_answers(monkeypatch, capsys):
    out = example("fallacies.py", monkeypatch, capsys)
    assert "0.2085" in out
    assert "1 in 8,001" in out
