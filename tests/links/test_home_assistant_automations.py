import pytest

from tonttu.live.homeassistant import HomeAssistantLink

from .driving import Driven
from .fake_home_assistant import TOKEN

MOTION = {"trigger": "state", "entity_id": "binary_sensor.motion"}
HALL, DESK = {"light.hall"}, {"light.desk"}


def on(**target):
    return {"action": "light.turn_on", "target": target}


@pytest.fixture
def listed(fake):
    """A function from an automation's configuration to the automations that are then listed."""
    for entity in ("light.desk", "light.shelf", "switch.fan", "script.hall", "automation.it"):
        fake.add(entity)
    fake.add("light.study", entity_id=["light.desk", "light.shelf"])
    fake.add("scene.evening", entity_id=["light.hall"])
    fake.answers |= {
        "config/entity_registry/list": [
            {"entity_id": "light.hall", "id": "uuid", "device_id": "part"},
            {"entity_id": "switch.fan", "device_id": "part"},
            {"entity_id": "light.desk", "labels": ["work"]},
        ],
        "config/device_registry/list": [
            {"id": "part", "parent_device_id": "whole"},
            {"id": "whole", "area_id": "entry"},
        ],
        "config/area_registry/list": [{"area_id": "entry", "name": "Entry", "floor_id": "ground"}],
        "script/config": {
            "config": {"sequence": [on(entity_id="light.hall"), {"action": "script.hall"}]}
        },
    }

    def listed(**config):
        fake.answers["automation/config"] = {"config": {"triggers": [MOTION], **config}}
        with Driven(HomeAssistantLink(fake.url, TOKEN)) as driven:
            return driven.do(driven.link.automations())

    return listed


@pytest.mark.parametrize(
    ("step", "controls"),
    [
        (on(area_id="entry"), HALL),
        (on(floor_id=["ground"]), HALL),
        (on(device_id="whole"), HALL),
        (on(label_id="work"), DESK),
        (on(entity_id="light.study"), DESK | {"light.shelf", "light.study"}),
        (on(entity_id="all"), HALL | DESK | {"light.shelf", "light.study"}),
        ({"service": "light.toggle", "data": {"entity_id": "light.hall, light.desk"}}, HALL | DESK),
        (
            {"action": "homeassistant.turn_off", "target": {"area_id": "entry"}},
            HALL | {"switch.fan"},
        ),
        ({"device_id": "part", "entity_id": "uuid", "domain": "light", "type": "turn_on"}, HALL),
        ({"scene": "scene.evening"}, HALL),
        ({"action": "scene.apply", "data": {"entities": {"light.hall": "on"}}}, HALL),
        ({"action": "script.hall"}, HALL),
        ({"choose": [{"sequence": {"repeat": {"sequence": on(entity_id="light.hall")}}}]}, HALL),
        ({"parallel": [[{"if": [], "then": [], "else": on(entity_id="light.hall")}]]}, HALL),
        (on(entity_id="{{ lamp }}"), DESK),
        ({"condition": "state", "entity_id": "light.hall", "state": "on"}, set()),
        ({"wait_for_trigger": [{"trigger": "state", "entity_id": "light.hall"}]}, set()),
        (on(entity_id="light.hall") | {"enabled": False}, set()),
    ],
)
def test_an_automation_controls_all_that_its_steps_reach(listed, step, controls):
    [automation] = listed(variables={"lamp": "light.desk"}, actions=[step])
    assert automation.controls == controls


@pytest.mark.parametrize(
    "press",
    [
        {"trigger": "state", "entity_id": ["event.dimmer"]},
        {"trigger": "event.received", "target": {"entity_id": "event.dimmer"}},
        {"platform": "event", "event_type": "zha_event"},
        {"trigger": "device", "device_id": "part", "type": "remote_button_short_press"},
        {"trigger": "mqtt", "topic": "zigbee2mqtt/Remote/action"},
    ],
)
def test_an_automation_that_only_a_button_sets_off_is_not_offered(listed, press):
    actions = [on(entity_id="light.hall")]
    assert listed(triggers=[press], actions=actions) == []
    assert len(listed(triggers=[press, MOTION], actions=actions)) == 1


@pytest.mark.parametrize("kind", ["pressure", "motion", "turned_on"])
def test_other_triggers_of_a_device_are_no_buttons(listed, kind):
    assert len(listed(triggers=[{"trigger": "device", "type": kind}], actions=[])) == 1
