from tonttu.agent import Agent, Cause, Event, Guard, Hold, Veto
from tonttu.agent.markov import LearningDecider, PolicyDecider
from tonttu.learning import QLearner
from tonttu.mdp import MDP, solve


def test_a_solved_policy_commands_with_its_costs_and_lets_go_of_unknown_states():
    names = {"state_names": ["cold", "warm"], "action_names": ["off", "on"]}
    solution = solve(MDP([[[1, 0], [0, 1]], [[0.5, 0.5], [0, 1]]], [[0, -2], [3, 1]], 0.9, **names))
    agent = Agent([PolicyDecider("heater", ["room"], solution)], Guard({"heater": None}))
    events = enumerate(Event("room", value) for value in ["cold", "unavailable", "warm"])
    first, second = agent.run(events, 9)
    assert (first.value, second.value, second.time) == ("on", "off", 2)
    assert first.reason.costs["on"] < first.reason.costs["off"]


def test_a_learner_explores_inside_the_limits_and_finds_the_best_that_they_allow():
    def quiet_at_night(command, readings):
        return (
            Veto(command, "Too loud.")
            if readings["time"] == "night" and command.value > 1
            else None
        )

    def reward(readings, events):
        return agent_values[-1]

    learner, agent_values = QLearner(None, 3, discount=0, exploration=0.5, rng=1), [0]
    guard = Guard({"fan": [0, 1, 2]}, checks=[quiet_at_night])
    agent = Agent(
        [LearningDecider("fan", ["time"], learner, reward, period_s=10, guard=guard)], guard
    )
    for now in range(0, 4000, 5):
        step = agent.step(now, Event("time", "night" if now >= 2000 else "day"))
        agent_values += [command.value for command in step.commands]
        assert not step.vetoes
    assert learner.best("day") == 2
    assert learner.best("night") == 1
    assert learner.visits[1, 2] == 0


def test_a_correction_counts_against_what_the_learner_did_and_not_what_the_person_did():
    def reward(readings, events):
        return -sum(event.cause is Cause.PERSON for event in events)

    learner = QLearner(None, ["off", "on"], discount=0, exploration=0, learning_rate=1)
    learner.update("dusk", "off", 0.5, "dusk")
    decider = LearningDecider("lamp", ["sky"], learner, reward, period_s=60)
    agent = Agent([decider, Hold(["lamp"], seconds=100)], Guard({"lamp": None}))
    list(agent.run([(0, Event("sky", "dusk")), (30, Event("lamp", "on", Cause.PERSON))], 125))
    assert learner.worth("dusk") == {"off": -1, "on": 0}
    assert learner.visits.tolist() == [[2, 1]]


def test_in_shadow_it_learns_only_about_what_the_lamp_really_did():
    learner = QLearner(None, ["off", "on"], exploration=1, rng=1)
    decider = LearningDecider("lamp", ["sky"], learner, lambda *_: 1, period_s=60)
    agent = Agent([decider], Guard({"lamp": None}), initial={"lamp": "off"}, shadow=["lamp"])
    assert list(agent.run([(0, Event("sky", "dusk"))], 601))
    assert learner.visits.tolist() == [[10, 0]]
