"""Locks, and what happens to a home while Tonttu is not looking."""

import pytest

from tonttu.live.link import Origin

MIN = 60
LOCK = "lock.door"
NIGHT = """
[devices."lock.door"]
opt_in = true

[schedules.night]
start = "18:10"
end = "23:00"
during = { "lock.door" = "locked" }
"""


def test_a_jammed_lock_is_no_person_and_is_tried_three_times_and_reported(bench):
    home = bench(more=NIGHT, states={LOCK: "unlocked"}).promote().wait(9 * MIN)
    home.obedient, tries = False, 0
    for _ in range(10 * MIN):
        if home.wait(1).sent():
            tries += 1
            for state in "locking", "jammed":
                home.report(LOCK, state, Origin.US)
    assert (tries, home.timeline("override")) == (3, [])
    assert "lock.door is jammed" in home.notices()
    home.report(LOCK, "locked")
    assert "jammed" not in home.notices()


@pytest.mark.parametrize("connected", [True, False])
def test_a_door_that_was_unlocked_during_a_restart_is_left_alone_for_a_while(bench, connected):
    home = bench(more=NIGHT, states={LOCK: "unlocked"}).promote().wait(20 * MIN)
    assert home.sent() == [(LOCK, "locked")]
    if not connected:
        home.core.disconnected(home.now)
    home.core.commit()
    home.states[LOCK] = "unlocked"
    home.restart()
    assert home.wait(14 * MIN).sent() == []
    assert home.wait(2 * MIN).sent() == [(LOCK, "locked")]


def test_a_state_that_is_only_assumed_after_a_restart_holds_nothing(bench):
    home = bench(more=NIGHT, states={LOCK: "unlocked"}).promote().wait(20 * MIN)
    home.core.commit()
    home.states[LOCK], home.attributes = "unlocked", {"assumed_state": True}
    home.restart()
    assert home.sent() == [(LOCK, "locked")] * 2


def test_a_single_command_that_an_outage_stops_is_on_record(bench, tmp_path):
    (tmp_path / "r.clp").write_text("(defrule lock-up (time 18 5) => (set lock.door locked))")
    text = 'timezone = "Europe/Helsinki"\nrules = ["r.clp"]\n[rooms.hall]\n'
    home = bench(text, more=NIGHT, states={LOCK: "unlocked"}).promote()
    home.core.disconnected(home.now)
    (veto,) = home.wait(20 * MIN).timeline("veto")
    assert (veto.source, veto.obstacle) == ("rule lock-up", "There is no connection to the home.")


def test_a_scene_can_be_set_twice_in_a_minute(bench, tmp_path):
    rule = "(defrule greet (state binary_sensor.hall on) => (set scene.hello on))"
    (tmp_path / "r.clp").write_text(rule)
    text = 'timezone = "UTC"\nrules = ["r.clp"]\n[rooms.hall]\nmotion = ["binary_sensor.hall"]\n'
    home = bench(text, more='[devices."scene.hello"]\n').promote()
    home.move()
    home.move()
    assert home.sent() == [("scene.hello", "on")] * 2
