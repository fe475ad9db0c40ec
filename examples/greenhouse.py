"""A rule, a plan, a solved policy and a learned tree share one agent and one guard."""

from tonttu.agent import Agent, Event, Goal, Goals, Guard, Move, RuleCheck, Rules, goal_request
from tonttu.agent.markov import PolicyDecider
from tonttu.agent.tree_decider import TreeDecider
from tonttu.mdp import MDP, solve
from tonttu.trees import learn_tree

# The policy heats when that is worth its cost.
warmth = MDP(
    [[[1, 0], [0.1, 0.9]], [[0.3, 0.7], [0, 1]]],
    [[-3, -4], [1, -1]],
    0.9,
    state_names=["cold", "warm"],
    action_names=["off", "on"],
)
# The learner copies when the gardener has lit the lamp.
lamp = learn_tree({"lux": [20, 60, 90, 700, 900, 2000]}, ["on"] * 3 + ["off"] * 3)
# The rule airs a damp house.
airing = Rules("""
(defrule air "It is damp."
  (logical (state humidity ?percent&:(> ?percent 85))) => (want window open))""")
# The plan waters the plants, for which the tank must be full.
watering = Goals(
    {"water": Goal({"sprinkler": ["on"]})},
    [
        Move("sprinkle", "sprinkler", "on", needs={"tank": ["full"]}, seconds=120),
        Move("fill", "pump", "on", effects={"tank": "full"}, seconds=600),
    ],
)
# The guard binds them all.
limits = RuleCheck("""
(defrule no-heating-the-garden
  (command (output heater) (value on)) (state window open) => (veto "The window is open."))""")

agent = Agent(
    [airing, watering, PolicyDecider("heater", ["air"], solve(warmth)), TreeDecider("lamp", lamp)],
    Guard(dict.fromkeys(["window", "pump", "sprinkler", "heater", "lamp"]), checks=[limits]),
)
day = [
    Event("lux", 40),
    Event("humidity", 92),
    Event("window", "open"),
    Event("air", "cold"),
    Event(goal_request("water"), "start"),
    Event("pump", "on"),
    Event("tank", "full"),
    Event("sprinkler", "on"),
    Event("humidity", 60),
    Event("window", "shut"),
]
for minute, event in enumerate(day):
    commands, vetoes, _ = agent.step(60 * minute, event)
    for command in commands:
        print(f"{minute}: {command.output} {command.value}. {command.reason}")
    for veto in vetoes:
        print(f"{minute}: {veto.command.output} vetoed. {veto.why}")
