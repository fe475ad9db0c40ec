"""A role-playing companion whose conditions nest function calls. Creatures are Python objects."""

from dataclasses import dataclass
from pathlib import Path

from tonttu.rules import Engine


@dataclass(eq=False)
class Creature:
    name: str
    health: int
    potions: int = 0
    leader: "Creature | None" = None
    last_attacker: "Creature | None" = None


def main():
    hero, troll = Creature("Aino", 60), Creature("the troll", 50)
    mira = Creature("Mira", 40, potions=1, leader=hero)

    def hurt(creature, damage, how):
        creature.health -= damage
        print(f"Mira {how} {creature.name}" + (", who falls" if creature.health <= 0 else ""))

    def give_potion(creature):
        mira.potions -= 1
        creature.health += 40
        print(f"Mira heals {creature.name}")

    turn = 0
    engine = Engine(strategy="pass", clock=lambda: 6 * turn, seed=2)
    for name, function in {
        "myself": lambda: mira,
        "leader-of": lambda creature: creature.leader,
        "last-attacker-of": lambda creature: creature.last_attacker,
        "health": lambda creature: creature.health,
        "potions": lambda creature: creature.potions,
        "in-sight": lambda creature: creature is not None and creature.health > 0,
        "give-potion": give_potion,
        "strike": lambda creature: hurt(creature, 15, "strikes"),
        "cast-fire-at": lambda creature: hurt(creature, 20, "casts fire at"),
    }.items():
        engine.define_function(name, function)
    engine.load_file(Path(__file__).with_suffix(".per"))
    for turn in range(12):
        if turn >= 2 and troll.health > 0:
            hero.health -= 12
            hero.last_attacker = troll
        engine.run()


if __name__ == "__main__":
    main()
