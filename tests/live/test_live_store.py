"""The store's file: versions, locking, retention and erasing."""

import sqlite3
from contextlib import closing

import pytest

from tonttu.agent import Cause, Event
from tonttu.live import store as module
from tonttu.live.store import Entry, Store, StoreError

DAY = 86_400
EVENT = Event("light.häll'; DROP TABLE events", "on", Cause.PERSON)
ENTRY = Entry(7.5, "veto", "light.hall", "on", "Why.", "room hall", "No.", {"costs": {"on": 1}}, 1)


@pytest.fixture(params=range(1, len(module.MIGRATIONS) + 1), ids="schema {}".format)
def path(request, tmp_path, monkeypatch):
    """A store as each version of the schema wrote it."""
    with monkeypatch.context() as patch:
        patch.setattr(module, "MIGRATIONS", module.MIGRATIONS[: request.param])
        store = Store(tmp_path / "a ?#%.db")
    with store:
        store.add_event(7.25, EVENT)
        store.add_entry(ENTRY)
        store.put("answers", [1, "two"])
        store.commit()
        store.sync()
        store.put("answers", "never committed")
    return store.path


def assert_whole(store):
    assert list(store.events()) == [(7.25, EVENT)]
    assert store.timeline() == [ENTRY]
    assert store.get("answers") == [1, "two"]


def test_what_was_committed_comes_back_and_only_its_owner_can_read_the_file(path):
    with Store(path) as store:
        assert_whole(store)
    assert path.stat().st_mode & 0o077 == 0


def test_a_second_writer_is_refused_by_any_name_but_a_reader_is_not(path):
    (alias := path.with_name("alias")).symlink_to(path)
    with Store(path), Store(alias, read_only=True) as reader:
        with pytest.raises(StoreError, match="in use by another 'tonttu run'"):
            Store(alias)
        assert_whole(reader)
        assert reader.in_use()
    with Store(path, read_only=True) as reader:
        assert not reader.in_use()


def test_a_later_schema_is_reached_whole_and_an_earlier_release_refuses_it(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(module, "MIGRATIONS", [*module.MIGRATIONS, "CREATE TABLE more (x)"])
        for _ in range(2):
            with Store(path) as store:
                assert_whole(store)
    with pytest.raises(StoreError, match="upgrade Tonttu"):
        Store(path)


def test_a_migration_that_fails_half_way_changes_nothing(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(module, "MIGRATIONS", [*module.MIGRATIONS, "DELETE FROM events; NONSENSE"])
        with pytest.raises(StoreError):
            Store(path)
    with Store(path) as store:
        assert_whole(store)


def test_other_files_are_refused_and_left_as_they_are(tmp_path):
    text, other = tmp_path / "home.toml", tmp_path / "home-assistant_v2.db"
    text.write_text("timezone = 'UTC'\n" * 20)
    with closing(sqlite3.connect(other)) as db:
        db.execute("CREATE TABLE states (x)")
    for path in text, other:
        before = path.read_bytes()
        with pytest.raises(StoreError, match=r"not a (database|Tonttu store)"):
            Store(path)
        assert path.read_bytes() == before
    for path in tmp_path, tmp_path / "no" / "folder.db":
        with pytest.raises(StoreError, match="cannot be opened"):
            Store(path)


def test_sixty_recorded_days_are_kept_however_far_the_clock_has_jumped(tmp_path, monkeypatch):
    with Store(tmp_path / "s.db") as store:
        for day in [*range(1, 101), 9000]:
            store.add_event(day * DAY + 5, EVENT)
            store.add_entry(ENTRY._replace(time=day * DAY + 5))
        store.commit()
        store.prune()
        assert [time // DAY for time, _ in store.events()] == [*range(42, 101), 9000]
        assert len(store.timeline()) == 60
        monkeypatch.setattr(module, "MOST_EVENTS", 3)
        monkeypatch.setattr(module, "MOST_ENTRIES", 2)
        store.prune()
        assert (len(list(store.events())), len(store.timeline())) == (3, 2)


def test_erasing_a_period_leaves_only_the_states_at_its_end(tmp_path):
    with Store(tmp_path / "s.db") as store:
        for time, value in enumerate(["on", "off", "on", "off", "on"], 1):
            store.add_event(time, Event("a", value, Cause.PERSON))
            store.add_entry(ENTRY._replace(time=time))
        store.erase(1.5, 4.5)
        kept = [(time, event.value, event.cause) for time, event in store.events()]
        assert kept == [
            (1, "on", Cause.PERSON),
            (4.5, "off", Cause.UNKNOWN),
            (5, "on", Cause.PERSON),
        ]
        assert [entry.time for entry in store.timeline()] == [5, 1]
