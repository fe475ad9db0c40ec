import json
from contextlib import suppress

import pytest

from tests.links.driving import Driven, until
from tests.links.zigbee_home import DEVICES, GROUPS
from tests_live.mosquitto import PASSWORD, USER
from tonttu.home.config import Home
from tonttu.live.connecting import open_link
from tonttu.live.link import PAUSE, LinkError, Origin, Published

SHOWN = [
    Published(PAUSE, "Pause", "switch", "off"),
    Published("hall", "Hall occupancy", "occupancy", "on"),
]


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("TONTTU_MQTT_PASSWORD", PASSWORD)


def link_to(url, **settings):
    return open_link(Home(timezone="UTC", rooms={"hall": {}}, mqtt={"url": url, **settings}))


def be_zigbee2mqtt(peer):
    peer.say("zigbee2mqtt/bridge/devices", DEVICES, retain=True)
    peer.say("zigbee2mqtt/bridge/groups", GROUPS, retain=True)
    peer.say("zigbee2mqtt/Hall/Ceiling", {"state": "OFF"}, retain=True)


def test_zigbee_devices_are_heard_asked_and_commanded(mosquitto):
    with mosquitto.peer() as peer:
        be_zigbee2mqtt(peer)
        with Driven(link_to(mosquitto.url)) as driven:
            assert driven.becomes("light.hall_ceiling", "off").origin is Origin.SNAPSHOT
            peer.say("zigbee2mqtt/Hall/Sensor", {"occupancy": True, "illuminance": 4})
            assert (
                driven.becomes("binary_sensor.hall_sensor_occupancy", "on").origin is Origin.DEVICE
            )
            driven.send("light.hall_lights", "on")
            assert until(lambda: peer.heard("zigbee2mqtt/Hall lights/set")) == ['{"state": "ON"}']
            assert until(lambda: peer.heard("zigbee2mqtt/Hall/Mirror/get")) == ['{"state": ""}']
            assert 'lights = ["light.hall_lights"]' in driven.do(driven.link.draft_home())
    with mosquitto.peer() as later:
        later.say("last", "word")
        until(lambda: later.heard("last"))
        assert not later.heard("zigbee2mqtt/Hall lights/set")


def test_plain_topics_work_over_tls_with_a_client_certificate(mosquitto):
    certificate, key = str(mosquitto.certificate), str(mosquitto.key)
    lamp = {"state_topic": "lamp/is", "command_topic": "lamp/be", "payload_on": "1"}
    files = {"ca_file": certificate, "cert_file": certificate, "key_file": key}
    link = link_to(mosquitto.tls_url, **files, entities={"light.lamp": lamp})
    with mosquitto.peer() as peer, Driven(link) as driven:
        driven.send("light.lamp", "on")
        assert until(lambda: peer.heard("lamp/be")) == ["1"]
        peer.say("lamp/is", "1")
        driven.becomes("light.lamp", "on")


# The MQTT library leaves the socket of a failed handshake to the garbage collector.
@pytest.mark.filterwarnings("ignore:unclosed <ssl.SSLSocket:ResourceWarning")
def test_an_unknown_certificate_is_refused(mosquitto):
    with Driven(link_to(mosquitto.tls_url)) as driven:
        assert "certificate is not trusted" in driven.losses[0]


def test_a_wrong_password_is_final_and_is_not_shown(mosquitto, monkeypatch):
    monkeypatch.setenv("TONTTU_MQTT_PASSWORD", "six red herrings")
    with Driven(link_to(mosquitto.url)) as driven:
        assert "refused the user name or password" in str(driven.failure)
        assert "herrings" not in str(driven.failure)


def test_after_the_broker_restarts_our_entities_return_and_no_command_does(mosquitto):
    link = link_to(mosquitto.url, entities={"light.lamp": {"command_topic": "lamp/be"}})
    with Driven(link) as driven:
        driven.do(link.publish(SHOWN))
        mosquitto.stop()
        until(lambda: driven.losses)
        with pytest.raises(LinkError, match="no connection"):
            driven.send("light.lamp", "on")
        mosquitto.start()
        with mosquitto.peer() as peer:
            assert until(lambda: peer.heard("tonttu/status")) == ["online"]
            driven.send("light.lamp", "off")
            assert until(lambda: peer.heard("lamp/be")) == ["OFF"]


def test_a_retained_press_is_old_and_an_entity_from_an_earlier_run_is_withdrawn(mosquitto):
    stale = "homeassistant/binary_sensor/tonttu/attic/config"
    with mosquitto.peer() as peer:
        peer.say("tonttu/pause/set", "off", retain=True)
        peer.say(stale, {"name": "Attic"}, retain=True)
        with Driven(link_to(mosquitto.url)) as driven:
            driven.do(driven.link.publish(SHOWN))
            peer.say("tonttu/pause/set", "ON")
            assert until(lambda: driven.presses) == [(PAUSE, True)]
            until(lambda: peer.heard(stale) == [json.dumps({"name": "Attic"}), ""])
        until(lambda: peer.heard("tonttu/status") == ["online", "offline"])


def test_the_late_will_of_an_earlier_connection_is_put_right(mosquitto):
    with mosquitto.peer() as peer, Driven(link_to(mosquitto.url)) as driven:
        driven.do(driven.link.publish(SHOWN))
        peer.say("tonttu/status", "offline", retain=True)
        until(lambda: peer.heard("tonttu/status") == ["online", "offline", "online"])


def test_home_assistant_discovers_our_entities(mosquitto, home_assistant, monkeypatch):
    home_assistant.add_mqtt(mosquitto.port, USER, PASSWORD)
    monkeypatch.setenv("TONTTU_TOKEN", home_assistant.token)
    tables = {"home_assistant": {"url": home_assistant.url}, "mqtt": {"url": mosquitto.url}}
    link = open_link(Home(timezone="UTC", rooms={"hall": {}}, **tables))
    with Driven(link) as driven:
        with suppress(LinkError):  # The broker may answer later, and is then told.
            driven.do(link.publish(SHOWN))
        driven.becomes("binary_sensor.tonttu_hall_occupancy", "on", device_class="occupancy")
        driven.becomes("switch.tonttu_pause", "off")
        home_assistant.call("switch.turn_on", "switch.tonttu_pause")
        assert until(lambda: driven.presses) == [(PAUSE, True)]
        until(lambda: "binary_sensor.tonttu_hall_occupancy" in driven.entities)
        assert "tonttu_hall" not in driven.do(link.draft_home())
    until(lambda: home_assistant.state("switch.tonttu_pause") == "unavailable")
