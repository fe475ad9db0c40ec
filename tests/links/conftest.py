import pytest

from .driving import Loop
from .fake_home_assistant import FakeHomeAssistant


@pytest.fixture(autouse=True)
def no_secrets_and_short_waits(monkeypatch):
    for variable in ("TONTTU_TOKEN", "TONTTU_MQTT_PASSWORD", "SUPERVISOR_TOKEN"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr("tonttu.live.homeassistant.link.SETTLE_S", 0.01)
    monkeypatch.setattr("tonttu.live.reconnecting.FIRST_WAIT_S", 0.01)


@pytest.fixture
def fake():
    """A fake Home Assistant. `fake.do` runs one of its coroutines."""
    with Loop() as loop:
        fake = FakeHomeAssistant()
        fake.do = loop.do
        loop.do(fake.start())
        yield fake
        loop.do(fake.stop())
