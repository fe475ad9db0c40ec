import asyncio
import time
from datetime import datetime

import pytest

from tonttu.agent import Cause
from tonttu.live.homeassistant import HomeAssistantLink
from tonttu.live.link import Fallback, LinkError, Origin

from .driving import Driven, until
from .fake_home_assistant import TOKEN


def linked(fake, token=TOKEN):
    return Driven(HomeAssistantLink(fake.url, token))


@pytest.mark.parametrize(
    ("context", "origin"),
    [
        ("new", Origin.DEVICE),
        ({"id": "new", "user_id": "guest"}, Origin.USER),
        ({"id": "new", "user_id": "owner"}, Origin.USER),
        ({"id": "ours", "user_id": "owner"}, Origin.US),
        ({"id": "new", "parent_id": "motion"}, Origin.AUTOMATION),
        ("clock", Origin.AUTOMATION),
        ({"id": "new", "parent_id": "remote"}, Origin.USER),
    ],
)
def test_a_context_is_evidence_of_who_acted(fake, context, origin):
    with linked(fake) as driven:
        driven.send("light.hall", "on")
        for run, source in (("clock", "time pattern"), ("remote", "event 'zha_event'")):
            data = {"entity_id": f"automation.{run}", "source": source}
            fake.do(fake.emit("automation_triggered", {"context": {"id": run}, "data": data}))
        fake.do(fake.change("light.hall", s="on", c=context))
        assert driven.becomes("light.hall", "on").origin is origin


def test_an_echo_that_comes_before_the_answer_is_ours(fake):
    async def obey(request):
        await fake.change("light.hall", s="on", c={"id": "first", "user_id": "owner"})
        return {"context": {"id": "first"}}

    fake.answers["call_service"] = obey
    with linked(fake) as driven:
        driven.send("light.hall", "on")
        assert driven.states["light.hall"][1:3] == ("on", Origin.US)


def test_differences_are_applied_to_the_whole_state(fake):
    fake.add("climate.hall", "heat", temperature=68, preset="away")
    with linked(fake) as driven:
        difference = {"+": {"a": {"temperature": 70}}, "-": {"a": ["preset"]}}
        fake.do(fake.emit("subscribe_entities", {"c": {"climate.hall": difference}}))
        change = driven.becomes("climate.hall", "heat", temperature=70)
        assert change.attributes == {"temperature": 70, "temperature_unit": "°F"}
        fake.do(fake.emit("subscribe_entities", {"r": ["climate.hall"]}))
        until(lambda: "climate.hall" not in driven.entities)
        assert driven.changes[-1][:3] == ("climate.hall", "unavailable", Origin.SNAPSHOT)


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[]",
        "null",
        "[" * 100_000,
        '{"type": "event", "id": 999, "event": {}}',
        '{"type": "event", "id": ID, "event": {"c": {"light.hall": {"+": {"s": 5}}}}}',
        '{"type": "event", "id": ID, "event": {"c": {"light.hall": {"+": {"c": {"id": []}}}}}}',
        '{"type": "event", "id": ID, "event": {"a": {"light.new": 7}}}',
    ],
    ids=range(8),
)
def test_a_malformed_message_is_reported_and_the_next_is_read(fake, text):
    with linked(fake) as driven:
        number = fake.asked("subscribe_entities")[0]["id"]
        fake.do(fake.socket.send_str(text.replace("ID", str(number))))
        fake.do(fake.change("light.hall", s="on", c="next"))
        driven.becomes("light.hall", "on")
        assert (len(driven.changes), len(driven.faults), driven.losses) == (1, 1, [])


def test_a_reply_past_the_libraries_default_size_is_read(fake):
    fake.add("sensor.chatty", "1", story="x" * 5_000_000)
    with linked(fake) as driven:
        assert "sensor.chatty" in driven.entities


def test_a_call_that_is_cut_off_fails_and_is_never_sent_again(fake):
    async def hang_up(request):
        await fake.socket.close()

    fake.answers["call_service"] = hang_up
    with linked(fake) as driven:
        with pytest.raises(LinkError, match="was lost"):
            driven.send("light.hall", "on")
        until(lambda: driven.announcements == 2)
        assert len(fake.asked("call_service")) == len(driven.losses) == 1


def test_a_call_with_no_answer_fails(fake, monkeypatch):
    fake.answers["call_service"] = lambda request: asyncio.sleep(0.3)
    with linked(fake) as driven:
        monkeypatch.setattr("tonttu.live.homeassistant.client.ANSWER_S", 0.01)
        with pytest.raises(LinkError, match="did not answer"):
            driven.send("light.hall", "on")


def test_nothing_is_reported_or_sent_until_home_assistant_has_started(fake):
    fake.config["state"] = "STARTING"
    seen = []

    async def config(request):
        seen.append(len(fake.asked("subscribe_entities")))
        return fake.config | ({"state": "RUNNING"} if len(seen) > 3 else {})

    fake.answers["get_config"] = config
    with linked(fake) as driven:
        assert (seen[:4], driven.announcements) == ([0, 0, 0, 0], 1)


def test_a_registry_of_the_wrong_shape_is_a_lost_connection(fake):
    fake.answers["config/area_registry/list"] = [7]
    with linked(fake) as driven:
        assert "cannot be read" in driven.losses[0]
        fake.answers["config/area_registry/list"] = []
        until(lambda: driven.announcements)


def test_the_token_is_in_no_error(fake):
    fake.answers["call_service"] = LookupError("oops", f"you said {TOKEN}")
    with linked(fake) as driven:
        with pytest.raises(LinkError, match="refused call_service") as caught:
            driven.send("light.hall", "on")
        assert TOKEN not in f"{caught.value} {driven.link.name} {vars(driven.link)}"
    with linked(fake, "wrong.one") as driven:
        assert "refused the token" in str(driven.failure)
        assert "wrong.one" not in str(driven.failure)


@pytest.mark.parametrize("form", ["http://{}/", "ws://{}/api/websocket", "http://{}/api"])
def test_the_url_may_be_the_pages_or_the_sockets(fake, form):
    url = form.format(fake.url.removeprefix("http://"))
    with Driven(HomeAssistantLink(url, TOKEN)) as driven:
        assert driven.announcements


def test_with_nothing_to_restore_the_heartbeat_sends_nothing(fake):
    with linked(fake) as driven:
        before = len(fake.requests)
        driven.do(driven.link.heartbeat(Fallback()))
        assert len(fake.requests) == before


def test_history_is_fetched_by_the_day_and_loses_no_row_at_a_seam(fake):
    start = 1_780_000_000
    rows = [{"s": ("on", "off")[n % 2], "lu": start + 43_200 * n} for n in range(1, 6)]

    async def history(request):
        low, high = (
            datetime.fromisoformat(request[k]).timestamp() for k in ("start_time", "end_time")
        )
        return {"light.hall": [row for row in rows if low < row["lu"] < high]}

    with linked(fake) as driven:
        assert driven.do(driven.link.history(["light.hall"], start, time.time())) is None
        fake.answers["history/history_during_period"] = history
        found = driven.do(driven.link.history(["light.hall"], start, start + 3 * 86_400))
    assert [(when, event.value) for when, event in found.events()] == [
        (row["lu"], row["s"]) for row in rows
    ]
    assert set(found.causes) == {Cause.UNKNOWN}  # With no logbook, nobody is taken for a person.
