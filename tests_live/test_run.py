"""The whole product, from `tonttu init --url` on, against real servers."""

import signal
import time

import pytest

from tests.links.driving import until
from tests.links.zigbee_home import DEVICES, GROUPS
from tests_live.mosquitto import PASSWORD
from tests_live.tonttu_run import Tonttu

NIGHT = "automation.study_off_at_night"
RELEASE = 'action="./release"'  # The button that a held light has.
QUIET_S = 1.5  # Long enough for a command that should not be sent to have arrived.


def draft(tonttu, url):
    """Run `tonttu init`, and take the place out, so that the lights do not depend on the sun."""
    result = tonttu.cli("init", "--url", url)
    assert result.returncode == 0, result.stderr
    path = tonttu.folder / "home.toml"
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(x for x in lines if not x.startswith(("latitude", "longitude"))))


@pytest.fixture
def tonttu(home_assistant, tmp_path):
    for light in ("light.hall", "light.desk", "light.shelf"):
        home_assistant.flip(light, "off")
    for sensor in ("hall_motion", "study_motion"):
        home_assistant.sense(sensor, "off")
    tonttu = Tonttu(tmp_path, TONTTU_TOKEN=home_assistant.token)
    draft(tonttu, home_assistant.url)
    with tonttu.running():
        yield tonttu
    assert "Traceback" not in tonttu.log
    for path in tmp_path.iterdir():
        assert home_assistant.token.encode() not in path.read_bytes()


def test_shadow_sends_nothing_and_then_motion_lights_the_room_until_a_person_objects(
    home_assistant, tonttu
):
    home = home_assistant
    home.sense("hall_motion", "on")
    until(lambda: ("shadow", "on") in [(x["kind"], x["value"]) for x in tonttu.timeline("hall")])
    time.sleep(QUIET_S)
    assert home.changes("light.hall") == ["off"]
    assert home.state("input_text.tonttu_heartbeat") is None

    tonttu.set_mode("study", "full")
    home.sense("study_motion", "on")
    until(lambda: home.state("light.desk") == home.state("light.shelf") == "on")
    assert home.attributes("light.desk")["brightness"] == 128
    assert RELEASE not in tonttu.page("room", name="study")

    for light in ("light.desk", "light.shelf"):  # At once, so that they carry our call's context.
        home.flip(light, "off", later=False)
    for state in ("off", "on"):
        home.sense("study_motion", state)
    time.sleep(QUIET_S)
    assert home.changes("light.desk") == home.changes("light.shelf") == ["off", "on", "off"]
    assert RELEASE in tonttu.page("room", name="study")
    assert home.changes("light.hall") == ["off"]


def test_automations_come_back_on_demotion_on_stopping_and_after_sigkill(home_assistant, tonttu):
    home = home_assistant
    assert NIGHT in tonttu.page("mode", source="room study", mode="full")
    tonttu.set_mode("study", "full", disable=[NIGHT])
    assert home.state(NIGHT) == "off"
    tonttu.set_mode("study", "shadow")
    assert home.state(NIGHT) == "on"

    tonttu.set_mode("study", "full", disable=[NIGHT])
    tonttu.stop()
    assert home.state(NIGHT) == "on"
    tonttu.start()
    until(lambda: home.state(NIGHT) == "off")

    tonttu.stop(signal.SIGKILL)
    assert home.state(NIGHT) == "off"
    home.shorten_fallback(2)
    until(lambda: home.state(NIGHT) == "on")

    home.shorten_fallback(300)
    tonttu.start()
    until(lambda: home.state(NIGHT) == "off")
    tonttu.set_mode("study", "shadow")


def test_it_carries_on_after_home_assistant_restarts(home_assistant, tonttu):
    tonttu.set_mode("hall", "full")
    home_assistant.stop()
    until(lambda: not tonttu.health()["connected"])
    assert not tonttu.health()["ok"]
    home_assistant.start()
    until(lambda: tonttu.health()["connected"] and tonttu.health()["ok"])
    assert home_assistant.state("light.hall") == "off"
    home_assistant.sense("hall_motion", "on")
    until(lambda: home_assistant.state("light.hall") == "on")


def test_it_imports_the_recorders_history_and_learns_with_no_other_step(
    start_home_assistant, tmp_path
):
    home, now = start_home_assistant(), time.time()
    home.remember(
        (f"binary_sensor.{room}_motion", state, now - 3600 * hours_ago + 60 * minute + late_s)
        for hours_ago in range(72, 1, -1)
        for room, minutes in (("hall", [0, 31]), ("study", range(1, 30, 3)))
        for minute in minutes
        for state, late_s in (("on", 0), ("off", 40))
    )
    tonttu = Tonttu(tmp_path, TONTTU_TOKEN=home.token)
    draft(tonttu, home.url)
    with tonttu.running():
        until(lambda: tonttu.health()["learned_at"], patience_s=240)  # It may have to compile.
        assert tonttu.health()["ok"]
        tonttu.set_mode("study", "full")
        home.sense("study_motion", "on")
        until(lambda: home.state("light.study") == "on")
    home.stop()


def test_a_wrong_token_ends_it_with_one_line(home_assistant, tmp_path):
    tonttu = Tonttu(tmp_path, TONTTU_TOKEN="not-the-token")
    result = tonttu.cli("run", "--url", home_assistant.url, "--port", "0")
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert "refused the token" in line
    assert "not-the-token" not in line + result.stdout


def test_a_zigbee_home_runs_through_a_restart_of_its_broker_and_leaves_a_will(mosquitto, tmp_path):
    commands = "zigbee2mqtt/Hall lights/set"

    def be_zigbee2mqtt(peer):
        peer.say("zigbee2mqtt/bridge/devices", DEVICES, retain=True)
        peer.say("zigbee2mqtt/bridge/groups", GROUPS, retain=True)
        peer.say("zigbee2mqtt/Hall lights", {"state": "OFF"}, retain=True)
        peer.say("zigbee2mqtt/Hall/Sensor", {"occupancy": False, "illuminance": 1}, retain=True)

    tonttu = Tonttu(tmp_path, TONTTU_MQTT_PASSWORD=PASSWORD)
    with mosquitto.peer() as peer:
        be_zigbee2mqtt(peer)
    draft(tonttu, mosquitto.url)
    with tonttu.running():
        tonttu.set_mode("hall", "full")
        mosquitto.restart()
        with mosquitto.peer() as peer:
            be_zigbee2mqtt(peer)
            until(lambda: peer.heard("zigbee2mqtt/Hall/Mirror/get"))
            peer.say("tonttu/pause/set", "on")
            until(lambda: peer.heard("tonttu/pause/state")[-1:] == ["on"])
            peer.say("zigbee2mqtt/Hall/Sensor", {"occupancy": True})
            until(lambda: "on" in peer.heard("tonttu/hall_occupancy/state"))
            assert not peer.heard(commands)
            peer.say("tonttu/pause/set", "off")
            assert until(lambda: peer.heard(commands)) == ['{"state": "ON"}']
            tonttu.stop(signal.SIGKILL)
            until(lambda: peer.heard("tonttu/status") == ["online", "offline"])
    assert PASSWORD not in tonttu.log
