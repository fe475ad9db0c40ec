"""`learn`, `replay` and `demo`, run as a user runs them."""

import csv
import json
import random
import re
import subprocess
import sys
from datetime import date, datetime
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tonttu.cli import app, main
from tonttu.home.model_file import read_model
from tonttu.home.simulator import Scenario, simulate

ROOMS = ("hall", "kitchen", "living", "bedroom", "bathroom")
HOME = 'timezone = "Europe/Helsinki"\n' + "".join(
    f'[rooms.{room}]\nmotion = "binary_sensor.{room}_motion"\nlights = "light.{room}"\n'
    for room in ROOMS
)
CLEAN = simulate(Scenario(), days=4, seed=2).history.to_csv_text()


@pytest.fixture
def tonttu(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder with a home and a history. It returns (exit, out, err)."""
    monkeypatch.chdir(tmp_path)
    Path("home.toml").write_text(HOME)
    Path("history.csv").write_text(CLEAN)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["tonttu", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def decisions(tonttu, arguments):
    assert tonttu(f"replay {arguments} --decisions out.csv")[0] == 0
    with Path("out.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_replay_reads_the_model_leaves_it_alone_and_writes_the_agreed_columns(tonttu):
    code, out, _ = tonttu("learn history.csv --model m --json")
    assert (code, json.loads(out)["residents"]) == (0, 1)
    saved = Path("m").read_bytes()
    rows = decisions(tonttu, "history.csv --model m --dark-cost 0.5")
    assert Path("m").read_bytes() == saved
    assert list(rows[0]) == ["time", "entity_id", "state", "reason"]
    assert {row["state"] for row in rows} == {"on", "off"}
    assert all(re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}\+03:00", row["time"]) for row in rows)


def test_a_saved_model_decides_exactly_as_the_one_in_memory(learned, tmp_path):
    from tonttu.home.model_file import model_text
    from tonttu.home.replay import replay

    case = learned(doors="all", radars=True)
    (tmp_path / "m").write_text(model_text(case.model))
    first, second = (
        replay(case.later.history, case.home, model)
        for model in (case.model, read_model(tmp_path / "m"))
    )
    assert first == second


def test_one_command_answers_with_labelled_estimates_and_assumptions(tonttu):
    result = json.loads(tonttu("replay history.csv --json")[1])
    assert result["learned_days"] == pytest.approx(result["replayed_days"], abs=0.4)
    assert result["tonttu"]["waste_h"] < result["timer"]["waste_h"]
    kitchen = result["tonttu"]["rooms"]["kitchen"]
    assert kitchen["kwh"] == pytest.approx(kitchen["lit_h"] * 20 * 30 / 1000, abs=0.002)
    assert len(result["assumptions"]) == 3
    Path("home.toml").write_text(f'lamp_watts = 60\nprice_per_kwh = 2\ncurrency = "NOK"\n{HOME}')
    stated = json.loads(tonttu("replay history.csv --json")[1])
    assert stated["assumptions"] == []
    assert stated["tonttu"]["money"] == pytest.approx(6 * result["tonttu"]["kwh"], abs=0.01)


def test_shuffled_repeated_split_and_spreadsheet_rows_give_the_clean_result(tonttu):
    header, *rows = CLEAN.splitlines()
    rows += rows[::7]
    random.Random(1).shuffle(rows)
    Path("a.csv").write_text("\n".join([header, *rows[:3000]]))
    sheet = ["My export;;", ";;", header.upper(), *rows[2500:], ";;"]
    Path("b.csv").write_text("\r\n".join(sheet).replace(",", ";"), "utf-16", newline="")
    assert decisions(tonttu, "a.csv b.csv") == decisions(tonttu, "history.csv")


@pytest.mark.parametrize("start", [date(2025, 3, 27), date(2025, 10, 23)])
def test_both_clock_changes_keep_decisions_in_order(tonttu, start):
    history = simulate(Scenario(start=start), days=5, seed=2).history
    Path("history.csv").write_text(history.to_csv_text())
    rows = decisions(tonttu, "history.csv --report r.html")
    times = [datetime.fromisoformat(row["time"]) for row in rows]
    assert times == sorted(times)
    assert len({time.utcoffset() for time in times}) == 2


def test_a_single_day_a_silent_room_and_a_room_with_no_sensor_all_work(tonttu):
    Path("history.csv").write_text(simulate(Scenario(), days=1, seed=2).history.to_csv_text())
    more = '[rooms.attic]\nmotion = "x.attic"\nlights = "light.attic"\n[rooms.shed]\nlights = "l"\n'
    Path("home.toml").write_text(HOME + more)
    code, out, err = tonttu("replay history.csv --report r.html --json")
    assert code == 0
    assert err == "warning: home.toml:18:1: 'x.attic' is not in the history.\n"
    rooms = json.loads(out)["tonttu"]["rooms"]
    assert rooms["attic"]["lit_h"] < 0.1 < rooms["living"]["lit_h"]
    assert "shed" not in rooms


def test_the_report_is_one_page_in_which_names_stay_text(tonttu):
    name = "=<script>$x^$ 居間"
    Path("home.toml").write_text(
        'currency = "<b>"\n' + HOME.replace("rooms.living", f'rooms."{name}"'), "utf-8"
    )
    assert tonttu("replay history.csv --report r.html")[0] == 0
    page = Path("r.html").read_text("utf-8")
    assert not re.search(r"<script|<b></|src=|href=\"http|url\(http", page)
    assert "=&lt;script&gt;$x^$ 居間</text>" in page
    assert "Waste and dark events are estimates" in page
    assert "Assumed, until you set them" in page
    assert "that somebody is awake there" in page


@pytest.mark.parametrize(
    ("arguments", "files", "fault"),
    [
        ("bad.csv", {"bad.csv": CLEAN[:500].rpartition("\n")[0] + "\na,on,soon"}, r"bad.csv:\d+: "),
        ("none.csv", {}, "none.csv: cannot be read"),
        ("history.csv --home no.toml", {}, "no.toml: .*tonttu init"),
        ("history.csv", {"home.toml": HOME.replace("motion =", "moton =")}, "toml:3:1: .*'motion'"),
        ("history.csv", {"home.toml": HOME.replace("_motion", "_moton")}, "toml:3:1: .*Did you"),
        ("history.csv --dark-cost nan", {}, "--dark-cost must be"),
        ("history.csv --dark-cost -1", {}, "--dark-cost must be"),
        ("history.csv --model m", {"m": '{"format": "tonttu mo'}, "m:1:12: not valid JSON"),
        ("history.csv --model m", {"m": "[]"}, "m: is not a JSON object"),
        ("history.csv --model m", {"m": '{"format": "tonttu model", "version": 9}'}, "version 9"),
        ("history.csv --model m", {"m": '{"format": "tonttu model", "version": 1}'}, "damaged"),
        ("history.csv --report history.csv", {}, "history.csv: is named for another"),
        ("history.csv --report out.csv", {}, "out.csv: is named for another"),
        ("history.csv --report no/r.html", {}, "r.html: cannot be written"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(tonttu, arguments, files, fault):
    for name, text in {"out.csv": "kept", **files}.items():
        Path(name).write_text(text)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    message, out, err = tonttu(f"replay {arguments} --decisions out.csv")
    assert re.fullmatch(f"error: .*{fault}.*", message)
    assert out == err == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_model_of_other_rooms_is_refused(tonttu):
    tonttu("learn history.csv")
    Path("home.toml").write_text(HOME.replace("rooms.hall", "rooms.lobby"))
    assert (
        "model.json: was learned with other rooms"
        in tonttu("replay history.csv --model model.json")[0]
    )


def test_the_demo_says_that_it_is_simulated_and_spares_files_that_are_not_its_own(tonttu):
    assert "is not the demo's own" in tonttu("demo --folder .")[0]
    result = json.loads(tonttu("demo --json")[1])
    assert result["simulated"]
    ours, timer = (result["closed_loop"][way] for way in ("Tonttu", "Timer, 5 min"))
    assert ours["waste_h"] < timer["waste_h"] / 2
    assert ours["dark_events"] < timer["dark_events"]
    assert "This is a simulated home" in Path("tonttu-demo/report.html").read_text("utf-8")


def test_the_version_is_the_packages():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"tonttu {version('tonttu')}\n"


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "tonttu", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "replay" in done.stdout
    assert not re.search(r"\b(numba|numpy|pydantic|matplotlib)\b", done.stderr)
