"""A shooter bot in the agent loop: written by hand, and then learned from its recorded play."""

import random

from tonttu.agent import Agent, Event, Guard
from tonttu.agent.tree_decider import TreeDecider
from tonttu.trees import Choice, Threshold, Tree, learn_tree

LOW_HEALTH = 30
START = {"dead": False, "health": 100, "enemy": False, "sound": False}


def when(column, yes, no):
    return Choice(column, {True: yes}, no)


MOVE = Tree(
    when(
        "dead",
        "spawn",
        Threshold(
            "health",
            LOW_HEALTH,
            at_most=when("enemy", "retreat", when("sound", "retreat", "wander")),
            above=when("enemy", "attack", when("sound", "chase", "wander")),
        ),
    )
)
# A second output has a tree of its own, so the bot can run and shoot at once. Where two trees want
# the same output, the higher priority wins, and a label of None leaves it to the other.
TRIGGER = Tree(when("enemy", "fire", "hold"))
NO_DEAD_SHOTS = Tree(when("dead", "hold", None))


def happenings(seed, count):
    """Yield (time, event) for a made-up match, beginning with every reading."""
    rng = random.Random(seed)
    yield from ((0, Event(name, value)) for name, value in START.items())
    for time in range(1, count):
        name = rng.choice(list(START))
        odds = 0.1 if name == "dead" else 0.4
        yield (
            time,
            Event(name, rng.randrange(10, 101, 10) if name == "health" else rng.random() < odds),
        )


def play(move, events):
    """Return what the bot saw after each event, how it was then moving, and its commands."""
    deciders = [
        TreeDecider("move", move),
        TreeDecider("trigger", TRIGGER),
        TreeDecider("trigger", NO_DEAD_SHOTS, priority=1),
    ]
    agent = Agent(deciders, Guard({"move": None, "trigger": None}), initial=START)
    seen, moves, commands, doing = [], [], [], {}
    for time, event in events:
        sent = agent.step(time, event).commands
        commands += sent
        doing |= {command.output: command.value for command in sent}
        seen.append({name: agent.readings[name] for name in START})
        moves.append(doing["move"])
    return seen, moves, commands


if __name__ == "__main__":
    seen, moves, commands = play(MOVE, happenings(seed=1, count=1000))
    for command in commands[:6]:
        print(f"{command.time:3} {command.output}: {command.reason}")
    learned = learn_tree(seen, moves)
    print(f"\nLearned from that play:\n{learned}\n", *learned.sentences("the move"), sep="\n")
    ours, theirs = (play(tree, happenings(seed=2, count=1000))[1] for tree in (learned, MOVE))
    print(
        f"\nIn a new match it agrees on {sum(map(str.__eq__, ours, theirs))} of {len(ours)} moves."
    )
