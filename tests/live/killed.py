"""Runs a busy service and kills it at random moments. `python killed.py FOLDER COUNT`.

Each run is a fork, which tells this process of all that it confirms. After each kill, the store
must hold all of that.
"""

import asyncio
import itertools
import json
import os
import random
import signal
import sys
import time
from pathlib import Path

from conftest import HOME, FakeLink, _learn_nothing

from tonttu.live import runner
from tonttu.live.parts import parts
from tonttu.live.service import Service
from tonttu.live.store import Store

ROOMS = "hall", "bedroom"


async def live(folder, run, known, tell):
    rng, link = random.Random(run), FakeLink()
    link.passed_s += known["now"] - link.now() + rng.choice([1, 30, 7200])
    link.states.update(known["lights"])
    send = link.send

    async def telling(call):
        tell("command", call.entity, call.value, link.now())
        await send(call)

    link.send = telling
    with Store(folder / "s.db") as store:
        service = Service(link, store, folder / "home.toml", worker=_learn_nothing)
        task = asyncio.create_task(service.run())
        while not service.core.online:
            await asyncio.sleep(0.001)
        await asyncio.sleep(0.001)
        tell("started", link.now())
        for step in itertools.count():
            assert not task.done()
            room, choice = rng.choice(ROOMS), rng.random()
            link.passed_s += rng.choice([1, 60, 1200])
            tell("time", link.now())
            service.act(service.core.tick)
            await asyncio.sleep(0)
            if choice < 0.7:
                tell("movement", f"light.{room}", link.now())
                link.report(f"binary_sensor.{room}", "on")
                link.report(f"binary_sensor.{room}", "off")
            elif choice < 0.75:
                state = "on" if link.states[f"light.{room}"] == "off" else "off"
                tell("movement", f"light.{room}", link.now())
                link.report(f"light.{room}", state)
                tell("hold", f"light.{room}", state, service.core.holds.held[f"light.{room}"].until)
            elif choice < 0.95:
                mode = rng.choice(["shadow", "off-only", "full", "full", "full"])
                tell("asked", f"room {room}", mode)
                await service.set_mode(f"room {room}", mode)
                tell("mode", f"room {room}", mode)
            else:
                await service.keep(f"answer {run} {step}", step)
                tell("answer", f"answer {run} {step}", step)
            await asyncio.sleep(0)


def check(folder, told, known, counts):
    for kind, *fields in told:
        counts[kind] = counts.get(kind, 0) + 1
        if kind in ("time", "started"):
            known["now"] = fields[0]
        elif kind == "movement":
            known["moved"][fields[0]] = fields[1]
        elif kind == "command":
            light, value, at = fields
            assert known["lights"].get(light, "off") != value, f"repeated {fields}"
            assert value == "off" or at < known["moved"][light] + 901, f"stale {fields}"
            assert at >= known["holds"].get(light, 0), f"against a hold {fields}"
            known["lights"][light] = value
            known["commands"].append([light, value])
        elif kind == "hold":
            known["lights"][fields[0]], known["holds"][fields[0]] = fields[1:]
        elif kind == "asked":
            known["modes"].setdefault(fields[0], {"shadow"}).add(fields[1])
        elif kind == "mode":
            known["modes"][fields[0]] = {fields[1]}
        elif kind == "answer":
            known["answers"][fields[0]] = fields[1]
    with Store(folder / "s.db") as store:
        assert store._one("PRAGMA integrity_check") == "ok"
        sent = iter([x.output, x.value] for x in store.timeline(kinds=["sent"], limit=10**6)[::-1])
        assert all(command in sent for command in known["commands"]), "a command is lost"
        assert all(store.get(key) == value for key, value in known["answers"].items())
        for source, modes in known["modes"].items():
            assert store.get("modes", {}).get(source, "shadow") in modes, "a mode is lost"
        for light, until in known["holds"].items():
            assert until <= known["now"] + 1 or light in store.get("holds"), "a hold is lost"


def main(folder, count):
    runner._CHORES_S = 0.005
    (folder / "home.toml").write_text(HOME)
    known = {name: {} for name in ("lights", "moved", "holds", "modes", "answers")}
    known |= {"now": FakeLink().now(), "commands": []}
    rng, counts = random.Random(0), {}
    from tonttu.live.editing import save_home

    save_home(folder / "home.toml", HOME)  # These two load what each fork would have to.
    parts()
    for run in range(count):
        reading, writing = os.pipe()
        if (child := os.fork()) == 0:

            def tell(*fields, writing=writing):
                os.write(writing, f"{json.dumps(fields)}\n".encode())

            try:
                asyncio.run(live(folder, run, known, tell))
            finally:
                sys.excepthook(*sys.exc_info())
                os._exit(1)
        os.close(writing)
        with os.fdopen(reading) as pipe:
            # The first few die while starting, and the others after some work.
            lines = [pipe.readline() for _ in range(rng.randrange(60) if run > 9 else 0)]
            time.sleep(rng.uniform(0, 0.004 if run > 9 else 0.05))
            os.kill(child, signal.SIGKILL)
            assert os.waitpid(child, 0)[1] == signal.SIGKILL
            check(folder, map(json.loads, [*lines, *pipe]), known, counts)
    print(json.dumps(counts))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
