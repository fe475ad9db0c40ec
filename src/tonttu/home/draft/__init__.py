"""A first `home.toml`, drafted from a history or from the devices of a live home."""

from tonttu.home.draft.devices import Sighting, draft_from_devices
from tonttu.home.draft.grouping import Draft, DraftRoom, draft_rooms
from tonttu.home.draft.names import may_matter
from tonttu.home.draft.writing import draft_text
from tonttu.home.draft.zones import ZONE_NOTES, machine_zone

__all__ = [
    "ZONE_NOTES",
    "Draft",
    "DraftRoom",
    "Sighting",
    "draft_from_devices",
    "draft_rooms",
    "draft_text",
    "machine_zone",
    "may_matter",
]
