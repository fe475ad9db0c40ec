"""Who changed a device, from a link's evidence and the ledger."""

from tonttu.agent import Cause
from tonttu.home.history import UNAVAILABLE
from tonttu.live.link import Origin

# A device passes through these on its way to what it was told.
_PASSING = frozenset(
    ["opening", "closing", "locking", "unlocking", "arming", "disarming", "buffering", "returning"]
)


def cause_of(origin: Origin, before: str, after: str, *, expected: bool, awaiting: bool) -> Cause:
    """Return the cause of a change. It is `expected` if it answers one of the ledger's commands.

    A change that is marked as ours but that we did not ask for is a person undoing our action:

    >>> cause_of(Origin.US, "on", "off", expected=False, awaiting=False)
    <Cause.PERSON: 1>
    """
    if origin is Origin.SNAPSHOT or UNAVAILABLE in (before, after):
        return Cause.UNKNOWN
    if origin is Origin.USER:
        return Cause.PERSON
    if origin is Origin.AUTOMATION:
        return Cause.AUTOMATION
    if expected or (awaiting and after in _PASSING):
        return Cause.AGENT
    return Cause.PERSON
