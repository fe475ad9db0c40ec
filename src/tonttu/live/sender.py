"""From the agent's commands to a link's calls: groups, echoes, and the owner's own settings."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace

from tonttu.agent import Action, Agent, Command, Mode, Reason
from tonttu.home.history import OFF, ON
from tonttu.live.interlocks import Interlocks
from tonttu.live.ledger import Expected, Ledger
from tonttu.live.outputs import Output
from tonttu.live.store import Store


class Sender:
    """Knows what was sent and what should come of it. `values` are the outputs' latest reports."""

    def __init__(self, store: Store, interlocks: Interlocks, values: Mapping[str, str]) -> None:
        self._interlocks, self._values = interlocks, values
        self.last: dict[str, Command] = {}
        self.own_settings: dict[str, str] = store.get("own settings", {})
        self.ledger = Ledger()
        # An earlier run's echoes are recognised, but its commands are never tried again.
        for name, awaited in store.get("ledger", {}).items():
            self.ledger.awaited[name] = [Expected(*x)._replace(owed=False) for x in awaited]

    def told(self, output: Output) -> Hashable:
        """Return an output's value. A device's rounding of our command counts as what we sent."""
        value, sent = self._values[output.name], self.last.get(output.name)
        return sent.value if sent and output.agrees(sent.value, value) else value

    def heading(self, output: Output) -> Hashable:
        """Return the value that an output will have once our commands have reached it."""
        awaited = self.ledger.latest(output.name)
        return awaited.value if awaited and awaited.owed else self.told(output)

    def acting(self, output: Output, value: str, now: float) -> bool:
        """Tell whether `value` could come of an `Action` that we have just asked for."""
        sent = self.last.get(output.name)
        if not (sent and isinstance(sent.value, Action) and now < sent.time + output.deadline_s):
            return False
        return (sent.value.name, value) not in (("turn_on", OFF), ("turn_off", ON))

    def enter(self, commands: list[Command]) -> list[Command]:
        """Enter commands in the ledger, and return those that need a call of their own."""
        groups, calls = self._interlocks.groups, []
        reached = {(x, one.value) for one in commands for x in groups.members(one.output)}
        for command in commands:
            name, value = command.output, command.value
            output = self._interlocks.outputs[name]
            needless = not output.pressed and output.agrees(value, self.heading(output))
            self.last[name] = command
            if needless:
                continue
            if not (output.pressed or isinstance(value, Action)):
                self._expect(output, value, command.time)
                if output.hand_back:
                    self.own_settings.setdefault(name, self._values[name])
            if (name, value) not in reached:
                calls.append(command)
        return calls

    def strike_out(self, commands: list[Command], agent: Agent) -> None:
        """Undo `enter`, since nothing was sent after all."""
        for command in commands:
            self.ledger.clear(command.output)
            self.last.pop(command.output, None)
            agent.correct(command.output, self._values[command.output])

    def hand_back(self, agent: Agent, now: float, *, everything: bool) -> Iterator[Command]:
        """Yield commands that restore the owner's settings of the outputs that we let go of."""
        for name, value in list(self.own_settings.items()):
            output, reason = self._interlocks.outputs.get(name), agent.why(name)
            ours = reason and agent.mode(name, reason.source) is Mode.FULL and not everything
            if ours or output is None:
                continue
            if not output.agrees(value, self.heading(output)):
                if self._interlocks.reachable(name, self._values[name], now):
                    agent.correct(name, value)
                    text = "It goes back to the owner's own setting."
                    yield Command(now, name, value, Reason(text), "Tonttu")
            elif not self.ledger.latest(name):
                del self.own_settings[name]

    def _expect(self, output: Output, value: Hashable, now: float) -> None:
        groups = self._interlocks.groups
        members = groups.members(output.name)
        related = {*members, *(x for one in (output.name, *members) for x in groups.holding(one))}
        for other in sorted(related - {output.name}):
            awaited = self.ledger.latest(other)
            if not (awaited and awaited.owed):
                self.ledger.expect(replace(output, name=other), value, now, owed=False)
        self.ledger.expect(output, value, now)
