import shutil
import sqlite3
from contextlib import closing
from zoneinfo import ZoneInfo

import pytest

from tonttu.agent import Cause
from tonttu.core import InputError
from tonttu.home.history import read_history

START = 1_780_000_000
SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE schema_changes AS SELECT 53 AS schema_version;
CREATE TABLE states_meta (metadata_id, entity_id);
CREATE TABLE state_attributes (attributes_id, shared_attrs);
CREATE TABLE event_types (event_type_id, event_type);
CREATE TABLE events (event_type_id, context_id_bin, event_type);
CREATE TABLE states (
    state_id INTEGER PRIMARY KEY, metadata_id, state, last_updated_ts, last_changed_ts,
    old_state_id, attributes_id, context_id_bin, context_user_id_bin, context_parent_id_bin
);
INSERT INTO states_meta VALUES (1, 'light.hall'), (2, 'binary_sensor.x');
INSERT INTO state_attributes VALUES (1, '{"device_class": "motion", "friendly_name": "Hall"}');
INSERT INTO event_types VALUES (1, 'automation_triggered'), (2, 'call_service');
INSERT INTO states (state_id, metadata_id, state, last_updated_ts, attributes_id)
    VALUES (100, 2, 'on', 1780000000.0009, 1);
"""
# The state, its context's user, parent and event type, and who caused it.
LIGHT = [
    ("off", None, None, None, Cause.UNKNOWN),  # After a restart.
    ("on", b"u", None, 2, Cause.PERSON),  # In the app.
    ("off", None, b"p", 1, Cause.AUTOMATION),  # Triggered by a state.
    ("on", None, None, 1, Cause.AUTOMATION),  # Triggered by the time.
    ("off", None, None, None, Cause.PERSON),  # At the wall.
    ("on", None, None, 2, Cause.UNKNOWN),  # Some integration's call.
    ("unavailable", None, None, None, Cause.UNKNOWN),
    ("on", None, None, None, Cause.UNKNOWN),  # A bulb comes back online.
]


def read(*paths, **options):
    return read_history(paths, timezone=ZoneInfo("UTC"), **options)


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if "-shm" not in path.name}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "häus #1?50%.db"


@pytest.fixture
def live(path):
    """A database that its writer still has open, with every row in the write-ahead log."""
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(SCHEMA)
        for i, (state, user, parent, event, _) in enumerate(LIGHT, 1):
            row = (i, state, START + i, i - 1 or None, bytes([i]), user, parent)
            database.execute("INSERT INTO states VALUES (?, 1, ?, ?, NULL, ?, NULL, ?, ?, ?)", row)
            database.execute("INSERT INTO events VALUES (?, ?, NULL)", (event, bytes([i])))
        yield database


@pytest.mark.parametrize("kind", ["in use", "closed", "copied with its log"])
def test_changes_come_with_their_causes_and_no_file_is_touched(live, path, kind):
    if kind == "closed":
        live.close()
    elif kind == "copied with its log":
        (folder := path.parent / "copy").mkdir()
        shutil.copy(f"{path}-wal", folder)
        path = folder / path.name
        shutil.copy(folder.parent / path.name, folder)
    before = files_in(path.parent), set(path.parent.iterdir())
    history = read(path, entities=["light.hall"])
    assert [event[1:] for _, event in history.events()] == [(row[0], row[-1]) for row in LIGHT]
    assert history.other_ids == ("binary_sensor.x",)
    assert (files_in(path.parent), set(path.parent.iterdir())) == before


def test_device_classes_and_names_are_read_and_can_select(live, path):
    history = read(path, where=lambda entity, device_class: device_class == "motion")
    assert history.times.tolist() == [START]
    assert history.device_classes == {"binary_sensor.x": "motion"}
    assert history.friendly_names == {"binary_sensor.x": "Hall"}


def test_a_download_of_the_same_days_adds_nothing_and_loses_no_cause(live, path):
    (download := path.with_name("a.csv")).write_text(read(path).to_csv_text())
    assert read(download, path) == read(path, download) == read(path) != read(download)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE schema_changes SET schema_version = 30", "has recorder schema 30"),
        ("DROP TABLE states", "not Home Assistant's recorder"),
        ("DROP TABLE states_meta", "cannot be read as a recorder database"),
        ("UPDATE states SET last_updated_ts = 5 WHERE state_id = 1", "dated 1970-01-01"),
    ],
)
def test_a_database_that_cannot_be_used_is_refused(live, path, change, message):
    live.execute(change)
    with pytest.raises(InputError, match=message):
        read(path)
