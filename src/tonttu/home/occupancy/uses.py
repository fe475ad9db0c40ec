"""What a room is for, as far as its name says."""

import re
from enum import Enum, auto


class Use(Enum):
    """What people do in a room."""

    BRIEF = auto()  # They wash, fetch something or pass through. It seldom has a window.
    KITCHEN = auto()
    SEAT = auto()  # They sit for hours.
    BED = auto()
    UNKNOWN = auto()


# "<" begins a word and ">" ends one, so that "upstairs" is no stair and "Marshall" no hall.
_SIGNS = {
    Use.BRIEF: "bath toilet <wc> shower ensuite <hall(s|way)?> corridor <entr foyer <stair landing"
    " closet pantry <stor(e|age) <flur> <bad(ezimmer|kamer|rum)?> couloir pasillo kylpy eteinen",
    Use.KITCHEN: "kitchen k(u|ue|ü)che keuken cuisine cocina keitti",
    Use.SEAT: "living lounge sitting <family office study <den> wohnz woonk salon olohuone vardags",
    Use.BED: "bedroom <beds?> sleep nursery schlaf slaap chambre dormitorio makuu sovrum",
}
_SOMEBODYS = "guest <kid child"  # Alone, these name a bedroom.
_WINDOWLESS = "utility laundry basement cellar garage sauna attic"


def use_of(name: str) -> Use:
    """Return what a name suggests. One that suggests several things tells nothing.

    >>> [use_of(name).name for name in ("upstairs_bedroom", "GuestWC", "kitchen_living", "kids")]
    ['BED', 'BRIEF', 'UNKNOWN', 'BED']
    """
    uses = [use for use, signs in _SIGNS.items() if _shows(name, signs)]
    if not uses and _shows(name, _SOMEBODYS):
        return Use.BED
    return uses[0] if len(uses) == 1 else Use.UNKNOWN


def has_windows(name: str) -> bool:
    """Guess whether daylight reaches a room. In doubt it does not, so the room is lit.

    >>> [has_windows(name) for name in ("upstairs_bedroom", "upstairs", "basement_office", "x")]
    [True, False, False, True]
    """
    lived_in = use_of(name) in (Use.KITCHEN, Use.SEAT, Use.BED)
    doubtful = _shows(name, f"{_SIGNS[Use.BRIEF]} wc hall entr stair stor")
    return not _shows(name, _WINDOWLESS) and (lived_in or not doubtful)


def _shows(name: str, signs: str) -> bool:
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()
    pattern = signs.replace(" ", "|").replace("<", "(?<![a-z])").replace(">", "(?![a-z])")
    return bool(re.search(pattern, words))
