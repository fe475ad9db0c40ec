"""Importing what Home Assistant's recorder has kept, with who caused each change."""

import asyncio
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any

from tonttu.agent import Cause, Event
from tonttu.home.history import OFF, ON, History
from tonttu.live.homeassistant.client import Client, Refusal
from tonttu.live.homeassistant.origins import NO_STATE, is_button
from tonttu.live.outputs import entity_of

CHUNK_S = 86_400  # Home Assistant builds each answer whole, in memory.
_ANSWER_S = 120
_SWITCHED = ("light.", "switch.", "fan.")
_HISTORY = "history/history_during_period"
_ENTITY_ID = re.compile(r"[a-z0-9]+(_[a-z0-9]+)*\.[a-z0-9]+(_+[a-z0-9]+)*")
_States = Mapping[str, list[dict[str, Any]]]  # Each entity's rows.
_Logbook = Mapping[tuple[str, float], dict[str, Any]]  # By entity and time.


async def fetch_history(
    client: Client, user_id: str, names: Collection[str], start: float, end: float
) -> History | None:
    """Return the values at `start` and the changes up to `end`, or None with no recorder.

    A name is an entity's, or an attribute's such as "climate.hall:current_temperature".
    """
    # One id of the wrong form would fail the whole request.
    possible = sorted(name for name in names if _ENTITY_ID.fullmatch(entity_of(name)))
    entities = [name for name in possible if name == entity_of(name)]
    attributes = [name for name in possible if name != entity_of(name)]
    events: list[tuple[float, Event]] = []
    latest: dict[str, str] = {}
    for chunk in range(math.ceil((end - start) / CHUNK_S)):
        # Neither end of a request is included, so each reaches a little into the one before.
        begin = start + chunk * CHUNK_S
        span = _span(begin - 0.001 * bool(chunk), min(begin + CHUNK_S, end))
        ask = partial(_ask_if_known, client, _HISTORY, include_start_time_state=not chunk, **span)
        if entities:
            states = await ask(entity_ids=entities, minimal_response=True, no_attributes=True)
            if states is None:
                return None
            logbook = await _logbook(client, states, span)
            events += _state_events(states, logbook, latest, user_id)
        if attributes:
            owners = sorted(set(map(entity_of, attributes)))
            states = await ask(entity_ids=owners, significant_changes_only=False)
            events += _attribute_events(states or {}, attributes)
    return await asyncio.to_thread(History.from_events, events)


async def _logbook(client: Client, entities: Iterable[str], span: dict[str, str]) -> _Logbook:
    entries = None
    if switched := [entity for entity in entities if entity.startswith(_SWITCHED)]:
        entries = await _ask_if_known(client, "logbook/get_events", entity_ids=switched, **span)
    return {(entry.get("entity_id"), entry["when"]): entry for entry in entries or ()}


def _state_events(
    states: _States, logbook: _Logbook, latest: dict[str, str], user_id: str
) -> Iterator[tuple[float, Event]]:
    """Yield each row as an event. `latest` carries each entity's state from chunk to chunk."""
    for entity, rows in states.items():
        for row in rows:
            entry, cause = logbook.get((entity, row["lu"])), Cause.UNKNOWN
            if entry and {latest.get(entity), row["s"]} == {ON, OFF}:
                cause = _cause(entry, user_id)
            latest[entity] = row["s"]
            yield _time(row), Event(entity, row["s"], cause)


def _attribute_events(states: _States, names: Iterable[str]) -> Iterator[tuple[float, Event]]:
    for name in names:
        entity, _, key = name.partition(":")
        for row in states.get(entity, ()):
            value = None if row["s"] in NO_STATE else row.get("a", {}).get(key)
            yield _time(row), Event(name, str(value))


def _time(row: Mapping[str, Any]) -> float:
    """Return a row's time, cut to the millisecond as in downloads and recorder files."""
    return int(row["lu"] * 1000) / 1000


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


async def _ask_if_known(client: Client, kind: str, **fields: Any) -> Any:
    """Return a command's result, or None if the integration that gives it is not set up."""
    try:
        return await client.ask(kind, within_s=_ANSWER_S, **fields)
    except Refusal as refusal:
        if refusal.code != "unknown_command":
            raise
        return None
