"""Time `tonttu learn`, `replay`, `--help` and a first `demo`, as whole commands.

The histories are simulated. Each time is wall time, with Python's start and the reading of the CSV.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import tomlkit

from tonttu.home.simulator import Scenario, simulate

# A child's peak memory starts from its parent's, so a small process stands between.
_MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def run(folder, *arguments, **variables):
    """Return a command's seconds and its peak memory in MiB."""
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "tonttu", *arguments]
    printed = subprocess.check_output(command, cwd=folder, env=os.environ | variables)
    seconds, kib = map(float, printed.split())
    return seconds, kib / 1024


def write_home(folder, days):
    """Write a household's history, and return the number of events in it."""
    scenario = Scenario(commuters=0, light_sensors=["living", "kitchen"], doors="all")
    history = simulate(scenario, days=days, seed=1).history
    (folder / "history.csv").write_text(history.to_csv_text())
    (folder / "home.toml").write_text(
        tomlkit.dumps(scenario.home.model_dump(exclude_defaults=True))
    )
    return len(history)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, nargs="+", default=[12, 115, 1150])
    options = parser.parse_args()
    learn = "learn", "history.csv", "--model", "model.json"
    replay = "replay", "history.csv", "--model", "model.json", "--decisions", "out.csv"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_home(folder, 2)
        run(folder, *learn), run(folder, *replay)  # These compile.
        print("| Days | Events | `learn` | Its memory | `replay` | Events a second | Its memory |")
        print("|---|---|---|---|---|---|---|")
        for days in options.days:
            events = write_home(folder, days)
            (learn_s, learn_mib), (replay_s, replay_mib) = run(folder, *learn), run(folder, *replay)
            print(
                f"| {days:,} | {events:,} | {learn_s:.1f} s | {learn_mib:.0f} MiB "
                f"| {replay_s:.1f} s | {events / replay_s:,.0f} | {replay_mib:.0f} MiB |",
                flush=True,
            )
        print(f"\n`tonttu --help`: {min(run(folder, '--help')[0] for _ in range(5)):.2f} s")
        for which in ("first", "second"):
            cache = {"NUMBA_CACHE_DIR": str(folder / "cache"), "MPLCONFIGDIR": str(folder / "mpl")}
            print(f"`tonttu demo`, {which} run: {run(folder, 'demo', **cache)[0]:.0f} s")


if __name__ == "__main__":
    main()
