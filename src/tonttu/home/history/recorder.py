"""Home Assistant's recorder database, read without changing it, with who caused each change."""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tonttu.agent import Cause
from tonttu.core import InputError, Place
from tonttu.home.history.model import Rows
from tonttu.home.history.source import ROWS, Column, Found, Request

OLDEST_SCHEMA = 41  # Home Assistant 2023.4

_ENTITIES = """
    SELECT metadata_id, lower(entity_id), (
        SELECT shared_attrs FROM states s JOIN state_attributes USING (attributes_id)
        WHERE s.metadata_id = m.metadata_id ORDER BY last_updated_ts DESC LIMIT 1
    ) FROM states_meta m WHERE entity_id IS NOT NULL
"""
_COUNT = "SELECT count(*) FROM states WHERE metadata_id = ?"
# The download cuts times to the millisecond. Doing the same lets the two merge row for row.
_CHANGES = """
    SELECT CAST(last_updated_ts * 1000 AS INTEGER), CAST(coalesce(state, '') AS TEXT), {cause}
    FROM states s
    WHERE metadata_id = :key AND last_updated_ts IS NOT NULL
        AND (last_changed_ts IS NULL OR last_changed_ts = last_updated_ts OR old_state_id IS NULL)
    ORDER BY last_updated_ts, state_id
"""
# The plus keeps SQLite on the index of contexts, and off the far less selective one of types.
_HAS_EVENT = """EXISTS (
    SELECT 1 FROM events e WHERE e.context_id_bin = s.context_id_bin
    AND +e.event_type_id = (SELECT event_type_id FROM event_types t WHERE t.event_type = '{}')
)"""
_CAUSE = f"""CASE
    WHEN context_parent_id_bin IS NOT NULL OR {_HAS_EVENT.format("automation_triggered")}
        THEN {Cause.AUTOMATION.value}
    WHEN context_user_id_bin IS NOT NULL THEN {Cause.PERSON.value}
    WHEN :has_switch AND state IN ('on', 'off') AND NOT {_HAS_EVENT.format("call_service")}
        AND (SELECT state FROM states old WHERE old.state_id = s.old_state_id) IN ('on', 'off')
        THEN {Cause.PERSON.value}
    ELSE {Cause.UNKNOWN.value} END
"""


def read_recorder(request: Request) -> Found:
    """Return the wanted rows, from one snapshot of a database that may be in use."""
    try:
        with _open(request.path) as database:
            database.execute("BEGIN")
            _check_schema(database, Place(request.path))
            return _read(database, request)
    except (sqlite3.Error, OSError, UnicodeError) as error:
        fault = f"cannot be read as a recorder database: {error}"
        raise InputError(fault, Place(request.path)) from None


@contextmanager
def _open(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a database so that no file appears beside it, as one would with `mode=ro` alone."""
    path, options = path.resolve(), "mode=ro"
    log, index, journal = (Path(f"{path}-{suffix}") for suffix in ("wal", "shm", "journal"))
    with ExitStack() as stack:
        if not log.exists() and not journal.exists():
            options += "&immutable=1"  # Home Assistant keeps a log for as long as it has it open.
        elif log.exists() and not index.exists():  # A copy: SQLite must build the log's index.
            folder = stack.enter_context(TemporaryDirectory())
            shutil.copyfile(log, Path(folder, "copy-wal"))
            path = shutil.copyfile(path, Path(folder, "copy"))
        yield stack.enter_context(closing(sqlite3.connect(f"{path.as_uri()}?{options}", uri=True)))


def _check_schema(database: sqlite3.Connection, place: Place) -> None:
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    if not {"states", "schema_changes"} <= tables:
        raise InputError("is an SQLite database, but not Home Assistant's recorder", place)
    [(schema,)] = database.execute("SELECT max(schema_version + 0) FROM schema_changes")
    if (schema or 0) < OLDEST_SCHEMA:
        raise InputError(
            f"has recorder schema {schema}, and the oldest that can be read is {OLDEST_SCHEMA} "
            "(Home Assistant 2023.4); let a newer Home Assistant upgrade it",
            place,
        )


def _read(database: sqlite3.Connection, request: Request) -> Found:
    seen, classes, names, sizes = [], {}, {}, {}
    for key, entity, attributes in database.execute(_ENTITIES).fetchall():
        seen.append(entity)
        device_class, name = _describe(attributes)
        if request.wanted(entity, device_class):
            classes[entity], names[entity] = device_class, name
            [(sizes[key, entity],)] = database.execute(_COUNT, (key,))
    total, done = sum(sizes.values()), 0
    ROWS.check(total, Place(request.path))

    entities, states = Column(), Column()
    times, causes = [np.empty(0, np.int64)], [np.empty(0, np.int8)]
    for (key, entity), size in sizes.items():
        is_sensor = entity.startswith(("sensor.", "binary_sensor."))
        query = _CHANGES.format(cause=Cause.UNKNOWN.value if is_sensor else _CAUSE)
        has_switch = entity.startswith(("light.", "switch.", "fan."))
        cursor = database.execute(query, {"key": key, "has_switch": has_switch})
        while block := cursor.fetchmany(4096):
            when, what, who = zip(*block, strict=True)
            entities.repeat(entity, len(block))
            states.extend(what)
            times.append(np.array(when, np.int64))
            causes.append(np.array(who, np.int8))
        done += size
        request.progress(done / max(total, 1))
    rows = Rows(np.concatenate(times), *entities.finish(), *states.finish(), np.concatenate(causes))
    return Found(rows, None, seen, classes, names)


def _describe(attributes: str | None) -> tuple[str, str]:
    """Return the device class and the friendly name in a state's attributes, or "" for each."""
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        known = json.loads(attributes or "{}")
        by_unit = "illuminance" if known.get("unit_of_measurement") == "lx" else ""
        return str(known.get("device_class") or by_unit), str(known.get("friendly_name") or "")
    return "", ""
