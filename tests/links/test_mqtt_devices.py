import json

import pytest

from tonttu.agent import Action
from tonttu.home.connections import MqttSettings
from tonttu.live.link import Call, LinkError, Origin
from tonttu.live.mqtt.devices import Devices

from .driving import Heard
from .zigbee_home import BULB, DEVICES, GROUPS, device

PLAIN = {
    "binary_sensor.shed": {"state_topic": "shed/pir", "payload_on": "1", "payload_off": "0"},
    "sensor.shed": {"state_topic": "shed/tele", "json_key": "BME.Temperature", "unit": "°C"},
    "light.shed": {
        "state_topic": "shed/power",
        "command_topic": "shed/cmnd",
        "availability_topic": "shed/lwt",
        "query_topic": "shed/cmnd",
    },
    "switch.bell": {"command_topic": "bell"},
}


class Broker(Heard):
    """Hands messages to `Devices` as a broker would."""

    def __init__(self, told):
        super().__init__()
        self.devices = Devices(MqttSettings(url="mqtt://127.0.0.1", entities=PLAIN), self, told)
        self.say("Hall/Ceiling", {"state": "OFF"}, retained=True)
        self.say("bridge/groups", GROUPS)
        self.say("bridge/devices", DEVICES)
        self.devices.announce()

    def say(self, name, message, *, retained=False):
        """Return the (entity, state, origin) of each change that a message makes."""
        self.changes.clear()
        topic = name if name.startswith("shed/") else f"zigbee2mqtt/{name}"
        payload = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.devices.take(topic, payload, is_retained=retained)
        return [change[:3] for change in self.changes]


@pytest.fixture
def broker():
    return Broker({})


def test_devices_and_groups_become_entities(broker):
    assert set(broker.entities) - set(PLAIN) == {
        *("binary_sensor.hall_sensor_occupancy", "sensor.hall_sensor_illuminance"),
        *("light.hall_ceiling", "light.hall_mirror", "light.hall_lights", "climate.radiator"),
        *("binary_sensor.hall_door_contact", "switch.relay_left", "switch.relay_right"),
        *("cover.blind", "sensor.remote_action", "lock.gate"),
    }
    assert broker.entities["light.hall_lights"].members == (
        "light.hall_ceiling",
        "light.hall_mirror",
    )
    assert broker.states["light.hall_ceiling"].state == "off"
    assert broker.states["light.hall_mirror"].state == "unknown"


def test_a_resent_state_is_no_event(broker):
    assert len(broker.say("Hall/Sensor", {"occupancy": True, "illuminance": 3})) == 2
    again = broker.say("Hall/Sensor", {"occupancy": True, "illuminance": 9, "linkquality": 1})
    assert again == [("sensor.hall_sensor_illuminance", "9", Origin.DEVICE)]
    assert broker.say("Hall/Ceiling/set", {"state": "ON"}) == []


def test_what_can_be_commanded_is_asked_for_its_state(broker):
    assert broker.devices.to_query["light.shed"] == ("shed/cmnd", "")
    assert broker.devices.to_query["switch.relay_left"][1] == '{"state_left": ""}'
    assert not [name for name in broker.devices.to_query if "sensor." in name]


def test_a_group_follows_its_members_until_it_speaks(broker):
    assert broker.states["light.hall_lights"].state == "off"
    assert broker.say("Hall/Ceiling", {"state": "ON"})[1] == (
        "light.hall_lights",
        "on",
        Origin.DEVICE,
    )
    assert broker.say("Hall lights", {"state": "OFF"})[0][1:] == ("off", Origin.DEVICE)
    assert len(broker.say("Hall/Mirror", {"state": "ON"})) == 1


def test_contact_true_is_closed(broker):
    assert broker.say("Hall door", {"contact": True})[0][1] == "off"
    assert broker.say("Hall door", {"contact": False})[0][1] == "on"


def test_the_first_word_of_a_light_is_nobodys_doing(broker):
    assert broker.say("Hall/Mirror", {"state": "ON", "brightness": 254})[0][2] is Origin.SNAPSHOT
    assert broker.say("Hall/Mirror", {"state": "OFF"})[0][2] is Origin.DEVICE
    assert broker.states["light.hall_mirror"].attributes == {"brightness": 255}


@pytest.mark.parametrize(
    "messages",
    [
        [("Hall/Ceiling/availability", {"state": word}) for word in ("offline", "online")],
        [("bridge/state", word) for word in (b"offline", b"online")],
        [("bridge/event", {"type": "device_announce", "data": {"friendly_name": "Hall/Ceiling"}})],
    ],
)
def test_a_bulb_that_comes_back_lit_is_no_person(broker, messages):
    broker.say("Hall lights", {"state": "OFF"})
    for message in messages:
        broker.say(*message)
    assert broker.say("Hall/Ceiling", {"state": "ON"})[0][1:] == ("on", Origin.SNAPSHOT)
    assert broker.say("Hall lights", {"state": "ON"})[0][1:] == ("on", Origin.SNAPSHOT)


def test_each_press_of_a_button_counts_unless_it_was_retained(broker):
    assert broker.say("Remote", {"action": "single"}, retained=True) == []
    for _ in range(2):
        assert [one[1] for one in broker.say("Remote", {"action": "single"})] == ["single", "idle"]
    assert broker.say("Remote", {"action": ""}) == []


def test_a_thermostat_reads_as_home_assistants_do(broker):
    message = {"system_mode": "heat", "current_heating_setpoint": 19, "running_state": "heat"}
    broker.say("Radiator", message | {"local_temperature": 17.5})
    expected = {"temperature": 19, "current_temperature": 17.5, "hvac_action": "heating"}
    assert broker.becomes("climate.radiator", "heat", **expected, temperature_unit="°C")


@pytest.mark.parametrize(
    ("call", "name", "message"),
    [
        (Call("light.hall_ceiling", "on"), "Hall/Ceiling", {"state": "ON"}),
        (
            Call("light.hall_lights", "on", {"brightness_pct": 100}),
            "Hall lights",
            {"state": "ON", "brightness": 254},
        ),
        (Call("light.hall_mirror", "off", {"brightness": 9}), "Hall/Mirror", {"state": "OFF"}),
        (Call("switch.relay_right", Action("turn_on", ())), "Relay", {"state_right": "ON"}),
        (Call("climate.radiator", "20.5"), "Radiator", {"current_heating_setpoint": 20.5}),
        (Call("climate.radiator", "off"), "Radiator", {"system_mode": "off"}),
        (Call("cover.blind", "off"), "Blind", {"state": "CLOSE"}),
        (Call("cover.blind", 30), "Blind", {"position": 30}),
        (Call("lock.gate", "locked"), "Gate", {"state": "LOCK"}),
    ],
)
def test_a_call_becomes_a_message_on_set(broker, call, name, message):
    topic, text = broker.devices.command(call)
    assert (topic, json.loads(text)) == (f"zigbee2mqtt/{name}/set", message)


@pytest.mark.parametrize(
    ("call", "fault"),
    [
        (Call("light.attic", "on"), "does not exist"),
        (Call("sensor.shed", "on"), "takes no commands"),
        (Call("lock.gate", "on"), "it takes locked, unlocked"),
        (Call("climate.radiator", "inf"), "it takes off, heat, a number"),
        (Call("light.shed", "on"), "is offline"),
    ],
)
def test_what_cannot_be_done_is_refused(broker, call, fault):
    assert broker.say("shed/lwt", b"Offline") == [("light.shed", "unavailable", Origin.SNAPSHOT)]
    with pytest.raises(LinkError, match=fault):
        broker.devices.command(call)


def test_plain_topics_take_words_and_json(broker):
    assert broker.say("shed/pir", b"1")[0][:2] == ("binary_sensor.shed", "on")
    assert broker.say("shed/tele", {"BME": {"Temperature": 4.50}})[0][1] == "4.5"
    assert broker.say("shed/tele", {"Uptime": 7}) == []
    assert broker.devices.command(Call("light.shed", "off")) == ("shed/cmnd", "OFF")


def test_a_device_with_no_state_topic_is_as_it_was_told_also_after_reconnecting():
    broker = Broker(told := {})
    assert broker.states["switch.bell"].state == "off"
    assert broker.states["switch.bell"].attributes == {"assumed_state": True}
    broker.devices.note_sent(Call("switch.bell", "on"))
    assert broker.changes[-1][:3] == ("switch.bell", "on", Origin.US)
    assert Broker(told).states["switch.bell"].state == "on"


@pytest.mark.parametrize(
    ("name", "payload"),
    [
        ("Hall/Ceiling", b'{"state": "O'),
        ("Hall/Ceiling", b"[]"),
        ("Hall/Ceiling", b"\xff"),
        ("Hall/Ceiling", b'{"state": {"a": 1}}'),
        ("Hall/Ceiling", b'{"state": "ON", "brightness": Infinity}'),
        ("Hall/Ceiling", b'{"state": "ON"}' + b" " * 70_000),
        ("Hall/Ceiling/availability", b"perhaps"),
        ("bridge/devices", b"{}"),
        ("bridge/devices", b"[" * 100_000),
        ("shed/power", b'{"POWER": "ON"}'),
    ],
    ids=range(10),
)
def test_a_malformed_message_is_named_and_changes_nothing(broker, name, payload):
    assert broker.say(name, payload) == []
    [fault] = broker.faults
    assert name in fault
    assert not broker.devices.is_outdated


def test_a_renamed_device_keeps_its_state_and_a_broken_one_spoils_no_other(broker):
    broker.say("bridge/devices", [7, device("0x2", "Eteinen/Kattö", BULB)])
    broker.devices.announce()
    assert broker.renames == [("light.hall_ceiling", "light.eteinen_katto")]
    assert broker.states["light.eteinen_katto"].state == "off"
    assert broker.faults == ["Entry 1 of zigbee2mqtt/bridge/devices describes no device."]
