"""Many homes at once: in this process, in a pool and on a real local Dask cluster."""

import json
import subprocess
import sys

import pytest
import tomlkit
from distributed import LocalCluster

from tonttu.home.batch import Files, replay_many
from tonttu.home.simulator import Scenario, simulate

COSTS = [0.05, 1.0]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("homes")
    for name, scenario in (
        ("one", Scenario()),
        ("broken", Scenario()),
        ("two", Scenario(residents=2)),
    ):
        (folder := root / name).mkdir()
        rows = simulate(scenario, days=2, seed=1).history.to_csv_text()
        (folder / "history.csv").write_text("no history" if name == "broken" else rows)
        settings = scenario.home.model_dump(exclude_defaults=True)
        (folder / "home.toml").write_text(tomlkit.dumps(settings))
    return [root / name for name in ("one", "broken", "two")]


@pytest.fixture(scope="module")
def in_turn(folders):
    return json.loads(json.dumps([*replay_many([*map(Files.in_folder, folders)], COSTS, jobs=1)]))


def replay(*arguments):
    command = [sys.executable, "-m", "tonttu", "replay", "--json", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_bad_home_does_not_lose_the_others(in_turn):
    assert ["error" in result for result in in_turn] == [False, False, True, True, False, False]
    assert "history.csv" in in_turn[2]["error"]
    assert in_turn[0]["tonttu"]["waste_h"] < in_turn[1]["tonttu"]["waste_h"]


def test_one_home_at_two_costs_in_a_pool_gives_what_one_replay_does(folders, in_turn):
    home = folders[0] / "history.csv", "--home", folders[0] / "home.toml"
    pooled = json.loads(replay(*home, "--dark-cost=0.05", "--dark-cost=1", "--jobs=2").stdout)
    alone = json.loads(replay(*home, "--dark-cost=1").stdout)
    assert [result["tonttu"] for result in pooled] == [in_turn[0]["tonttu"], alone["tonttu"]]


def test_a_dask_cluster_gives_the_same_results(folders, in_turn):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        costs = (f"--dark-cost={cost}" for cost in COSTS)
        done = replay(*folders, *costs, "--cluster", cluster.scheduler_address)
        tasks = cluster.scheduler.n_tasks
    assert json.loads(done.stdout) == in_turn
    assert (done.returncode, done.stderr.count("error:"), tasks > 0) == (1, 1, True)
