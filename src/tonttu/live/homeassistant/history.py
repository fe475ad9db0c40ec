"""Importing what Home Assistant's recorder has kept, with who caused each change."""

import asyncio
import math
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from tonttu.agent import Cause, Event
from tonttu.home.history import OFF, ON, History
from tonttu.live.homeassistant.client import Client, Refusal
from tonttu.live.homeassistant.origins import is_button

CHUNK_S = 86_400  # Home Assistant builds each answer whole, in memory.
_ANSWER_S = 120
_SWITCHED = ("light.", "switch.", "fan.")


async def fetch_history(
    client: Client, user_id: str, entities: Collection[str], start: float, end: float
) -> History | None:
    """Return the states at `start` and the changes up to `end`, or None with no recorder."""
    if not entities:
        return None
    switched = [entity for entity in entities if entity.startswith(_SWITCHED)]
    events: list[tuple[float, Event]] = []
    latest: dict[str, str] = {}
    for chunk in range(math.ceil((end - start) / CHUNK_S)):
        # Neither end of a request is included, so each reaches a little into the one before.
        begin = start + chunk * CHUNK_S
        span = _span(begin - 0.001 * bool(chunk), min(begin + CHUNK_S, end))
        states = await _ask_if_known(
            client,
            "history/history_during_period",
            entity_ids=sorted(entities),
            include_start_time_state=not chunk,
            minimal_response=True,
            no_attributes=True,
            **span,
        )
        if states is None:
            return None
        entries = []
        if states.keys() & switched:
            entries = await _ask_if_known(client, "logbook/get_events", entity_ids=switched, **span)
        logbook = {(entry.get("entity_id"), entry["when"]): entry for entry in entries or ()}
        for entity, rows in states.items():
            for row in rows:
                entry, cause = logbook.get((entity, row["lu"])), Cause.UNKNOWN
                if entry and {latest.get(entity), row["s"]} == {ON, OFF}:
                    cause = _cause(entry, user_id)
                latest[entity] = row["s"]
                # Cut to the millisecond, as downloads and recorder files are.
                events.append((int(row["lu"] * 1000) / 1000, Event(entity, row["s"], cause)))
    return await asyncio.to_thread(History.from_events, events)


def _cause(entry: Mapping[str, Any], our_user_id: str) -> Cause:
    if entry.get("context_domain") == "automation":
        return Cause.PERSON if is_button(entry.get("context_source")) else Cause.AUTOMATION
    if user_id := entry.get("context_user_id"):
        # With the token's user it may have been us, and must not be learned as a preference.
        return Cause.UNKNOWN if user_id == our_user_id else Cause.PERSON
    return Cause.UNKNOWN if any(key.startswith("context_") for key in entry) else Cause.PERSON


def _span(start: float, end: float) -> dict[str, str]:
    ends = {"start_time": start, "end_time": end}
    return {key: datetime.fromtimestamp(time, UTC).isoformat() for key, time in ends.items()}


async def _ask_if_known(client: Client, kind: str, **fields: object) -> Any:
    """Return a command's result, or None if the integration that gives it is not set up."""
    try:
        return await client.ask(kind, within_s=_ANSWER_S, **fields)
    except Refusal as refusal:
        if refusal.code != "unknown_command":
            raise
        return None
