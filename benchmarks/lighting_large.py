"""Time the lighting of a large simulated home, by processor time: 30 rooms and five people."""

import resource
import time

import numpy as np

from tonttu.home.controller import build_agent
from tonttu.home.model import learn
from tonttu.home.simulator import Plan, Scenario, simulate

DAYS = 10


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def main():
    scenario = Scenario(residents=5, plan=Plan.generated(30))
    model, learn_s = timed(learn, simulate(scenario, days=DAYS, seed=1).history, scenario.home)
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Learning {DAYS} days: {learn_s:.0f} s and {peak_mib:.0f} MiB")
    agent, wake_at = build_agent(scenario.home, model, shadow=True), np.inf
    seconds = {"An event": [], "A timer": []}
    for now, event in simulate(scenario, days=1, seed=1, first_day=DAYS).history.events():
        while wake_at < now:
            (*_, wake_at), taken = timed(agent.step, wake_at)
            seconds["A timer"].append(taken)
        (*_, wake_at), taken = timed(agent.step, now, event)
        seconds["An event"].append(taken)
    for kind, each in seconds.items():
        median, worst = 1000 * np.quantile(each, [0.5, 0.99])
        print(f"{kind}: median {median:.2f} ms, 99th percentile {worst:.2f} ms")


if __name__ == "__main__":
    main()
