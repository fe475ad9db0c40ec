"""`tonttu why`: say why a room's lights are as they are."""

from datetime import datetime
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from tonttu.cli.options import AsJson
from tonttu.cli.run import SIMULATED_STORE, STORE
from tonttu.cli.showing import say, show_json
from tonttu.core import InputError, Place, did_you_mean, printable

_KINDS = {
    "sent": "set {output} to {value}",
    "shadow": "would have set {output} to {value}",
    "veto": "did not set {output} to {value}",
    "override": "{output}",
    "failed": "{output}",
    "note": "{output}",
}


def why(
    room: Annotated[str, typer.Argument(help="A room of home.toml.")],
    store_path: Annotated[
        Path | None,
        typer.Option("--store", help="The store of 'tonttu run'.", show_default=str(STORE)),
    ] = None,
    last: Annotated[int, typer.Option(min=0, max=10_000, help="How many decisions to list.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Say why a room's lights and devices are on or off, and list its last decisions."""
    from tonttu.live.store import Store
    from tonttu.live.views import OutputView

    path = store_path or next((x for x in (STORE, SIMULATED_STORE) if x.exists()), STORE)
    if not path.exists():
        raise InputError("is not there; give --store as 'tonttu run' was given it", Place(path))
    with Store(path, read_only=True) as store:
        rooms = store.get("rooms", [])
        by_folded = {name.casefold(): name for name in rooms}
        name = room if room in rooms else by_folded.get(room.strip().casefold())
        if name is None:
            hint = did_you_mean(room, rooms) or f" The rooms are: {', '.join(rooms) or 'none yet'}."
            raise InputError(f"there is no room {room!r}.{hint}")
        views = [OutputView(*fields) for fields in store.get(f"why in {name}")]
        entries = store.timeline(outputs=[view.id for view in views], limit=last)
        (moment, timezone), running = store.get("why at"), store.in_use()
    if as_json:
        outputs, timeline = ([one._asdict() for one in each] for each in (views, entries))
        found = {"room": name, "time": moment, "running": running, "outputs": outputs}
        show_json({**found, "timeline": timeline})
        return

    def clock(time: float) -> str:
        return f"{datetime.fromtimestamp(time, ZoneInfo(timezone)):%Y-%m-%d %H:%M:%S}"

    lines = [f"{name} at {clock(moment)}{'' if running else ', when Tonttu last ran'}:"]
    lines += [f"  {view.id}: {view.why}" for view in views] or ["  It has no lights or devices."]
    lines += ["Lately:"] * bool(entries)
    for entry in entries:
        what = _KINDS[entry.kind].format(output=entry.output, value=entry.value)
        lines.append(f"  {clock(entry.time)} {what}: {entry.obstacle or entry.reason}")
    say("\n".join(map(printable, lines)))
