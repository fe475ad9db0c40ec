"""The time zone of a draft, where the home does not tell its own."""

import os
from contextlib import suppress

from tonttu.core import InputError
from tonttu.home.config import find_zone

ZONE_NOTES = {
    "machine": "only this machine's time zone; change it if the home is elsewhere",
    "guess": "only a guess; change it to the home's time zone",
}


def machine_zone() -> tuple[str, str]:
    """Return this machine's time zone, or else UTC, and which key of `ZONE_NOTES` fits."""
    setting = os.environ.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")
    with suppress(InputError):
        return find_zone(setting.rpartition("zoneinfo/")[2]).key, "machine"
    return "UTC", "guess"
