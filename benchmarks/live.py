"""How the service keeps up, and what it costs in memory and in writes, in a simulated home.

    python benchmarks/live.py [--rooms 30] [--days 30] [--folder DIR]

Every room is under full control, and the store is a real file in `--folder`. `--days 365` gives
the figures for a year, in some minutes. It reads /proc, so it needs Linux.
"""

import argparse
import asyncio
import json
import logging
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import numpy as np
import tomlkit

from tonttu.home.simulator import Plan, Scenario, Simulation, simulate
from tonttu.live.link import Change, Entity, Link
from tonttu.live.memory import freeze_imports
from tonttu.live.night import Results
from tonttu.live.service import Service
from tonttu.live.store import MOST_ENTRIES, Store
from tonttu.web import Access, serving

PARTS = "learn", "latency", "flood", "pages", "endure"
LEARNED_DAYS = 7
RATE, FLOOD_S = 1000, 10
# It sends each line at its time, from another process, as a hub would.
PACER = """
import socket, sys, time
lines, wire = sys.stdin.buffer.readlines(), socket.socket(fileno=int(sys.argv[1]))
wire.setblocking(True)
start = time.monotonic()
for count, line in enumerate(lines):
    time.sleep(max(0, start + count / int(sys.argv[2]) - time.monotonic()))
    wire.sendall(b"%.6f " % time.monotonic() + line)
"""


class Wired(Link):
    """The simulator's clock and devices. Each call is also written to a socket, as JSON."""

    def __init__(self, scenario):
        self.scenario, self.wired_at, self.pace_from = scenario, None, None
        self.world = Simulation(scenario, seed=1, first_day=LEARNED_DAYS)
        self.near, self.far = socket.socketpair()

    def now(self):
        return self.world.now + (time.monotonic() - self.pace_from if self.pace_from else 0)

    steady = now

    async def run(self, listener):
        names = self.scenario.home.entity_ids
        listener.connected([*map(Entity, names)], [Change(name, "off") for name in names])
        await asyncio.Event().wait()

    async def send(self, call):
        self.near.send(json.dumps(call[:2]).encode())
        self.wired_at = clocks() if self.wired_at is None else self.wired_at
        self.far.recv(1000)
        self.world.switch(call.entity, call.value)


def clocks():
    """Return the wall clock, and this thread's CPU time, which other programs do not disturb."""
    return np.array([time.perf_counter(), time.thread_time()])


def scenario_of(rooms):
    return Scenario(plan=Plan.generated(rooms), residents=3, light_sensors=True, located=True)


def own(file, field):
    """Return a figure of this process, from /proc."""
    lines = Path(f"/proc/self/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field))


@asynccontextmanager
async def running(folder, scenario, name):
    """Run a service with the learned model. Each night it adopts that model anew."""
    model = (folder / "model.json").read_text()

    async def worker(store, home, now):
        return Results({"lights": model}, {}, {}, [])

    with Store(folder / f"{name}.db") as store:
        service = Service(Wired(scenario), store, folder / "home.toml", worker=worker)
        task = asyncio.create_task(service.run())
        while not service.health().learned_at:
            await asyncio.sleep(0.01)
        for room in service.rooms():
            await service.set_mode(room.source, "full")
        yield service
        assert not task.done()
        assert service.health().ok
        task.cancel()
        await asyncio.wait([task])


async def live_until(service, end, times=None):
    """Live through the simulated time, doing the chores whenever they would find work."""
    link, core, chores_at = service.link, service.core, 0
    while link.now() < end:
        timed = link.world.next_event(min(core.wake_at, end, max(chores_at, link.now() + 0.001)))
        link.wired_at, start = None, clocks()
        if timed:
            service.changed(Change(timed[1].name, timed[1].value))
        else:
            service.act(core.tick)
        decided = clocks()
        await asyncio.sleep(0)
        if times is not None:
            times["event" if timed else "timer"].append(decided - start)
            if timed and link.wired_at is not None:
                times["wire"].append(link.wired_at - start)
        if core.news:
            chores_at = min(chores_at, link.now() // 1 + 1)
        if link.now() >= chores_at:
            await service.keep_house()
            chores_at = link.now() + 120.001


async def latency(folder, scenario):
    times = {"event": [], "wire": [], "timer": []}
    async with running(folder, scenario, "latency") as service:
        await live_until(service, scenario.clock(LEARNED_DAYS + 2), times)
    print("| | Count | Median, ms | 99th percentile, ms | Most, ms | 99th percentile, CPU ms |")
    print("|---|--:|--:|--:|--:|--:|")
    labels = "Event in to decision", "Event in to command on the wire", "Timer to decision"
    for label, each in zip(labels, times.values(), strict=True):
        wall, cpu = np.quantile(each, [0.5, 0.99, 1], axis=0).T
        figures = " | ".join(f"{1000 * seconds:.2f}" for seconds in [*wall, cpu[1]])
        print(f"| {label} | {len(each):,} | {figures} |")


async def flood(folder, scenario):
    sensors = [room.motion[0] for room in scenario.home.rooms.values()]
    states, lines = dict.fromkeys(sensors, "off"), []
    for sensor in np.random.default_rng(1).choice(sensors, RATE * FLOOD_S).tolist():
        states[sensor] = "on" if states[sensor] == "off" else "off"
        lines.append(json.dumps([sensor, states[sensor]]))
    near, far = socket.socketpair()
    async with running(folder, scenario, "flood") as service:
        start, lags = service.link.now(), []
        service.link.pace_from, cpu = time.monotonic(), time.process_time()
        pacer = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", PACER, str(far.fileno()), str(RATE)),
            stdin=subprocess.PIPE,
            pass_fds=[far.fileno()],
        )
        far.close()
        feeding = asyncio.create_task(pacer.communicate("\n".join([*lines, ""]).encode()))
        reader, writer = await asyncio.open_connection(sock=near)
        async for line in reader:
            sent_at, message = line.split(b" ", 1)
            service.changed(Change(*json.loads(message)))
            lags.append(time.monotonic() - float(sent_at))
        await feeding
        await service.confirmed()
        writer.close()
        busy = (time.process_time() - cpu) / FLOOD_S
        stored = sum(event.name in states for _, event in service.store.events(start + 0.01))
    print("\n| Events a second | Sent | Stored | Lag at the 99th percentile, ms | Of one core |")
    print("|--:|--:|--:|--:|--:|")
    lag_ms = 1000 * np.quantile(lags, 0.99)
    print(f"| {RATE:,} | {len(lines):,} | {stored:,} | {lag_ms:.1f} | {busy:.0%} |")


async def pages(folder, scenario):
    """Time each page, with a full timeline and 3,000 entities that are in no room."""
    room = next(iter(scenario.home.rooms))
    paths = ["", f"room?name={room}", "timeline", f"timeline?room={room}", "timeline?kind=failed"]
    paths += [f"timeline?room={room}&kind=sent", f"timeline?room={room}&kind=failed"]
    paths += ["rules", "habits", "savings", "setup", f"setup-room?name={room}", "status", "health"]
    async with running(folder, scenario, "pages") as service:
        await live_until(service, scenario.clock(LEARNED_DAYS + 1))
        entries = service.timeline(limit=1000)
        for _ in range(MOST_ENTRIES // len(entries)):
            for entry in entries:
                service.store.add_entry(entry)
            service.store.commit()
        for number in range(3000):
            name = f"{['sensor', 'binary_sensor', 'light', 'switch'][number % 4]}.other_{number}"
            service.core.entities[name] = Entity(name)
        print("\n| Page | First, ms | Later, ms | KiB |\n|---|--:|--:|--:|")
        async with serving(service, Access(port=0)) as address, aiohttp.ClientSession() as session:
            for path in paths:
                times = []
                for _ in range(4):
                    start = time.thread_time()
                    async with session.get(address + path, raise_for_status=True) as response:
                        size = len(await response.read()) / 1024
                    times.append(1000 * (time.thread_time() - start))
                print(f"| `/{path}` | {times[0]:.0f} | {min(times):.0f} | {size:.0f} |")


async def endure(folder, scenario, days):
    print("\n| Day | Memory, MiB | Store, MiB | Events a day | MiB written a day |")
    print("|--:|--:|--:|--:|--:|")
    async with running(folder, scenario, "year") as service:
        last, written, heard = 0, own("io", "wchar"), 0
        for day in range(1, days + 1):
            await live_until(service, scenario.clock(LEARNED_DAYS + day, 3.1))
            while (
                service.study.due(service.link.now(), scenario.zone) or service._building.locked()
            ):
                await asyncio.sleep(0.01)
            if day % max(1, days // 6) == 0 or day == days:
                daily = (own("io", "wchar") - written) / (day - last) / 2**20
                events = (service.core.heard - heard) / (day - last)
                memory, size = own("status", "VmRSS") / 1024, service.store.size / 2**20
                print(f"| {day} | {memory:.0f} | {size:.1f} | {events:,.0f} | {daily:.1f} |")
                last, written, heard = day, own("io", "wchar"), service.core.heard
    print(f"\nThe service's memory peaked at {own('status', 'VmHWM') / 1024:.0f} MiB.")


def learn(folder, scenario):
    from tonttu.home.model import learn
    from tonttu.home.model_file import model_text

    history = simulate(scenario, days=LEARNED_DAYS, seed=1).history
    (folder / "model.json").write_text(model_text(learn(history, scenario.home)))
    (folder / "home.toml").write_text(
        tomlkit.dumps(scenario.home.model_dump(exclude_defaults=True))
    )
    print(f"Learning, in its own process, peaked at {own('status', 'VmHWM') / 1024:.0f} MiB.\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rooms", type=int, default=30)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--folder", type=Path, help="where the stores go, for a while")
    parser.add_argument("--part", choices=PARTS, help=argparse.SUPPRESS)
    given = parser.parse_args()
    scenario = scenario_of(given.rooms)
    freeze_imports()
    logging.disable()
    if given.part == "learn":
        learn(given.folder, scenario)
    elif given.part == "endure":
        asyncio.run(endure(given.folder, scenario, given.days))
    elif given.part:
        asyncio.run(
            {"latency": latency, "flood": flood, "pages": pages}[given.part](given.folder, scenario)
        )
    else:  # Each part has a process, and so memory, of its own.
        with tempfile.TemporaryDirectory(dir=given.folder) as folder:
            for part in PARTS:
                more = "--folder", folder, "--part", part
                subprocess.run([sys.executable, __file__, *sys.argv[1:], *more], check=True)


if __name__ == "__main__":
    main()
