"""A tiny strategy game whose computer player is the script beside this file."""

from pathlib import Path

from tonttu.rules import Engine


class Game:
    def __init__(self, training_s=60):
        self.time_s, self.militia = 0, 0
        self.training_s, self.barracks_free_s = training_s, 0
        self.attacks = []

    def train(self, unit):
        self.militia += 1
        self.barracks_free_s = self.time_s + self.training_s

    def attack(self):
        print(f"{self.time_s:>5} s: attack with {self.militia} militia")
        self.attacks.append(self.time_s)
        self.militia = 0  # Nobody comes back.


def play(game, seconds):
    engine = Engine(strategy="pass", clock=lambda: game.time_s)
    engine.define_function("game-time", lambda: game.time_s)
    engine.define_function("unit-count", lambda unit: game.militia)
    engine.define_function("can-train", lambda unit: game.time_s >= game.barracks_free_s)
    engine.define_function("train", game.train)
    engine.define_function("attack-now", game.attack)
    engine.load_file(Path(__file__).with_suffix(".per"))
    while game.time_s <= seconds:
        engine.run()
        game.time_s += 1


if __name__ == "__main__":
    play(Game(), 6000)
