import pytest

from tonttu.agent import Action
from tonttu.live.homeassistant.mirror import Context, State
from tonttu.live.homeassistant.services import service_for
from tonttu.live.link import Call, LinkError

READY = State("off", {"hvac_modes": ["off", "heat"], "options": ["Eco mode"]}, Context())


@pytest.mark.parametrize(
    ("entity", "value", "service", "data"),
    [
        ("light.a", "on", "light.turn_on", {}),
        ("light.a", False, "light.turn_off", {}),
        ("group.a", "on", "homeassistant.turn_on", {}),
        ("cover.a", "closed", "cover.close_cover", {}),
        ("cover.a", 30, "cover.set_cover_position", {"position": 30}),
        ("climate.a", "off", "climate.set_hvac_mode", {"hvac_mode": "off"}),
        ("climate.a", "19.5", "climate.set_temperature", {"temperature": 19.5}),
        ("lock.a", "locked", "lock.lock", {}),
        ("vacuum.a", "docked", "vacuum.return_to_base", {}),
        ("alarm_control_panel.a", "armed_away", "alarm_control_panel.alarm_arm_away", {}),
        ("media_player.a", "paused", "media_player.media_pause", {}),
        ("select.a", "eco mode", "select.select_option", {"option": "Eco mode"}),
        ("notify.a", "Door Open", "notify.send_message", {"message": "Door Open"}),
        ("todo.a", Action("add_item", (("item", "Milk"),)), "todo.add_item", {"item": "Milk"}),
    ],
)
def test_a_value_finds_its_service(entity, value, service, data):
    expected = (*service.split("."), {**data, "entity_id": entity})
    assert service_for(Call(entity, value), READY) == expected


def test_a_notifier_that_is_no_entity_is_a_service():
    assert service_for(Call("notify.phone", "Hi"), None) == ("notify", "phone", {"message": "Hi"})


@pytest.mark.parametrize(
    ("call", "fault"),
    [
        (Call("light.a", "dim"), "it takes on, off"),
        (Call("lock.a", "on"), "it takes locked, unlocked"),
        (Call("climate.a", float("nan")), "it takes on, off, heat, a number"),
        (Call("climate.a", "cool"), "cannot be set to 'cool'"),
        (Call("sensor.a", "on"), "only actions"),
        (Call("light.a", "on", {"area_id": "house"}), "other targets"),
        (Call("light.a", Action("turn_on", (("entity_id", "all"),))), "other targets"),
    ],
)
def test_what_a_device_cannot_do_is_refused(call, fault):
    with pytest.raises(LinkError, match=fault):
        service_for(call, READY)
