"""A routine, the evidence for it, and both in words."""

from dataclasses import dataclass
from typing import NamedTuple

from tonttu.home.history import OFF, ON
from tonttu.home.rules.facts import spoken

EVERY_DAY, WEEKDAYS, WEEKENDS = range(7), range(5), range(5, 7)
WHOLE_DAY = range(24)
AFTER_S, AFTER_CLOCK_S = 900, 1800  # How soon a device must follow a change, or a time of day.
_DAYS = {EVERY_DAY: "", WEEKDAYS: " on weekdays", WEEKENDS: " at weekends"}


class Change(NamedTuple):
    """An entity comes to a state, which is spelled as in a history."""

    entity: str
    state: str

    @property
    def word(self) -> str:
        """The state as rules and Home Assistant spell it."""
        return str(spoken(*self))

    def __str__(self) -> str:
        return f"{self.entity} {'goes' if self.word in (ON, OFF) else 'becomes'} {self.word}"


@dataclass(frozen=True, slots=True)
class Routine:
    """Do `action` at `trigger`, unless the device is so already or the routine is resting."""

    action: Change
    trigger: Change | int  # Or the minute of the day.
    days: range = EVERY_DAY  # Monday is 0.
    hours: range = WHOLE_DAY
    once: bool = False  # In those hours.

    @property
    def within_s(self) -> int:
        """How soon the action must have followed, for the routine to have been right."""
        return AFTER_S if isinstance(self.trigger, Change) else AFTER_CLOCK_S

    @property
    def rest_s(self) -> int:
        """For how long it does nothing after it has acted."""
        return 3600 * len(self.hours) if self.once else self.within_s

    @property
    def name(self) -> str:
        """A name that stays the same from run to run, and that no other routine has."""
        if isinstance(self.trigger, Change):
            cue = ["after", self.trigger.entity, self.trigger.word]
        else:
            cue = ["at", clock(self.trigger).replace(":", "")]
        hours = [] if self.hours == WHOLE_DAY else [self.hours.start, self.hours.stop]
        words = [self.action.entity, self.action.word, *cue, *_DAYS[self.days].split()[1:], *hours]
        return "-".join(map(str, words + ["once"] * self.once)).replace(".", "-")

    def __str__(self) -> str:
        if not isinstance(self.trigger, Change):
            return f"{self.action} at about {clock(self.trigger)}{_DAYS[self.days]}."
        span = f" from {clock(60 * self.hours.start)} to {clock(60 * self.hours.stop)}"
        when = _DAYS[self.days] + span * (self.hours != WHOLE_DAY)
        return f"{self.action} after {self.trigger}{' for the first time' * self.once}{when}."


class Suggestion(NamedTuple):
    """A routine that held up on days which had no part in finding it."""

    routine: Routine
    support: int  # How often people did so, in the whole history.
    right: int  # On the held-out days,
    acted: int  # of the times that it would have acted.
    delay_s: float  # The median from the trigger to the action.

    @property
    def precision(self) -> float:
        """The share of its held-out actions that people really made."""
        return self.right / self.acted

    @property
    def evidence(self) -> str:
        """The figures in a sentence."""
        delay = f"{self.delay_s:.0f} s" if self.delay_s < 90 else f"{self.delay_s / 60:.0f} min"
        return (
            f"Seen {self.support} times, usually {delay} later. On held-out days it was right "
            f"{self.right} of {self.acted} times ({self.precision:.0%})."
        )


def clock(minute: int) -> str:
    """Return a minute of the day as a clock shows it."""
    return f"{minute // 60:02}:{minute % 60:02}"
