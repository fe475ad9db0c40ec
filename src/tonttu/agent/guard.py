"""Hard limits that every command passes, whichever decider wants it."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from itertools import chain

from tonttu.agent.arguments import several
from tonttu.agent.messages import Command, Veto
from tonttu.core import InputError, did_you_mean

Check = Callable[[Command, Mapping[str, Hashable]], Veto | None]
"""A limit: given a command and the latest value of everything, it may return a veto."""


class Guard:
    """Lets through only listed outputs and values, at a bounded rate, that pass every check.

    `allowed` maps each output to the values it may take, or to None for any value.
    `rate` is (commands, seconds): no output gets more than that many in any such span.
    `rates` gives further such pairs by output, which commands in shadow do not use up.
    A check that raises, or returns neither a `Veto` nor None, stops the command.
    """

    def __init__(
        self,
        allowed: Mapping[str, Collection[Hashable] | None],
        *,
        checks: Iterable[Check] = (),
        rate: tuple[int, float] | None = None,
        rates: Mapping[str, Iterable[tuple[int, float]]] | None = None,
    ) -> None:
        self._sparing = frozenset(rates or ())
        common = [rate] if rate else []
        self._rates = {x: [*common, *(rates or {}).get(x, ())] for x in allowed}
        for one in chain(common, *self._rates.values()):
            if not (one[0] >= 1 and one[0] % 1 == 0 and one[1] > 0):
                raise InputError(
                    f"a rate is 1 or more whole commands in a positive time, not {one}"
                )
        self._allowed = {output: several(values) for output, values in allowed.items()}
        self._checks = tuple(checks)
        self._sent: defaultdict[str, deque[float]] = defaultdict(deque)

    def review(self, command: Command, readings: Mapping[str, Hashable]) -> Veto | None:
        """Return the first veto, or None and count the command as sent."""
        veto = self.veto(command, readings)
        is_free = command.shadow and command.output in self._sparing
        if veto is None and not is_free and (rates := self._rates[command.output]):
            sent = self._sent[command.output]
            if len(sent) == max(rates)[0]:
                sent.popleft()
            sent.append(command.time)
        return veto

    def veto(self, command: Command, readings: Mapping[str, Hashable]) -> Veto | None:
        """Return the first veto that `review` would, but count nothing as sent."""
        output = command.output
        if output not in self._allowed:
            hint = did_you_mean(output, self._allowed)
            return Veto(command, f"{output!r} is not an output that may be commanded.{hint}")
        values = self._allowed[output]
        if values is not None and command.value not in values:
            return Veto(command, f"{output!r} may not be set to {command.value!r}.")
        for check in self._checks:
            try:
                veto: object = check(command, readings)
            except Exception as error:
                return Veto(command, f"A check failed with {error!r}, so nothing is sent.")
            if isinstance(veto, Veto):
                return veto
            if veto is not None:
                return Veto(command, f"A check gave {veto!r}, not a Veto, so nothing is sent.")
        sent = self._sent[output]
        for most, span_s in self._rates[output]:
            if len(sent) >= most and command.time < (end := sent[-int(most)] + span_s):
                why = f"{output!r} has had {most} commands in {span_s:g} s."
                return Veto(command, why, retry_at=end)
        return None
