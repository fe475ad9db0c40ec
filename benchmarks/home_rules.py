"""What the household's rules and the guard's limits cost, in a replay of a simulated home."""

import tempfile
import time
from pathlib import Path

from tonttu.agent import Command, Reason
from tonttu.home.model import learn
from tonttu.home.replay import replay
from tonttu.home.rules.assembly import assemble
from tonttu.home.simulator import Scenario, simulate

RULES = {
    "None": "",
    "On the hour": "(defrule r (hour 3) (light ?light ?) => (set ?light off))",
    "On the minute": "(defrule r (time 3 30) (light ?light ?) => (set ?light off))",
    "On each change": """(defrule r (changed ?sensor off on ?) (in-room ?sensor ?room)
        (light ?light ?room) => (set ?light on))""",
    "On beliefs": "(defrule r (logical (occupied ?room) (light ?light ?room)) => (want ?light on))",
}
REVIEWS = 20_000


def best_cpu_s(work, *arguments):
    times = []
    for _ in range(3):
        start = time.process_time()
        work(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def main():
    scenario = Scenario()
    home, history = scenario.home, simulate(scenario, days=20, seed=1).history
    model = learn(history, home)
    print("| Rules | Events a second |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rules.clp")
        for name, text in RULES.items():
            path.write_text(text)
            ruled = home.model_copy(update={"rules": (path,) if text else ()})
            print(f"| {name} | {len(history) / best_cpu_s(replay, history, ruled, model):,.0f} |")
    guard, command = assemble(home)[1], Command(0, home.outputs[0], "on", Reason(""), "Lighting")
    seconds = best_cpu_s(lambda: [guard.veto(command, {}) for _ in range(REVIEWS)])
    print(f"\nOne review by the guard takes {1e6 * seconds / REVIEWS:.1f} microseconds.")


if __name__ == "__main__":
    main()
