"""`tonttu run` drives a real Home Assistant's thermostat, in both units."""

import pytest

from tests.heating.heated import HOME, made_up_model
from tests.links.driving import until
from tests_live.tonttu_run import Tonttu
from tonttu.home.config import read_home
from tonttu.live.setup import model_key
from tonttu.live.store import Store

THERMOSTAT = "climate.study"


@pytest.mark.parametrize(
    ("units", "unit", "own", "comfort", "chosen"),
    [("metric", "°C", 17.5, 21, 22.5), ("us_customary", "°F", 63, 70, 73)],
)
def test_it_warms_a_room_in_use_hands_back_on_stopping_and_yields_to_a_person(
    start_home_assistant, tmp_path, units, unit, own, comfort, chosen
):
    home = start_home_assistant(units)
    home.call("climate.set_temperature", THERMOSTAT, temperature=own)
    home.sense("study_motion", "on")
    # Learning takes days, so the room's model is given. In it, the room is always in use.
    (tmp_path / "home.toml").write_text(f'{HOME}\n[home_assistant]\nurl = "{home.url}"\n')
    model = made_up_model(read_home(tmp_path / "home.toml"), used=(0, 24), unit=unit)
    with Store(tmp_path / "tonttu.db") as store:
        store.put(model_key("heating"), model.model_dump_json())
        store.commit()

    def target():
        return home.attributes(THERMOSTAT)["temperature"]

    tonttu = Tonttu(tmp_path, TONTTU_TOKEN=home.token)
    with tonttu.running():
        until(lambda: f"would have it {comfort}" in tonttu.page("heating"))
        assert f"Comfort is {'21' if unit == '°C' else '69.8'} {unit}" in tonttu.page("heating")
        assert (target(), home.state("input_boolean.boiler")) == (own, "off")
        tonttu.submit("set-mode", source="heating study", mode="full")
        until(lambda: (target(), home.state("input_boolean.boiler")) == (comfort, "on"))
        tonttu.stop()
    until(lambda: target() == own)
    with tonttu.running():
        until(lambda: target() == comfort)
        home.call("climate.set_temperature", THERMOSTAT, temperature=chosen)
        until(lambda: f"A person set it to {chosen}" in tonttu.page("heating"))
        tonttu.stop()
    assert target() == chosen
    assert "Traceback" not in tonttu.log
    home.stop()
