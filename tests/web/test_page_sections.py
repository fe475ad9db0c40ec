import json
import re
from html import unescape
from html.parser import HTMLParser

import pytest
import tomlkit

from tonttu.live.link import LinkError, Origin
from tonttu.live.records import Period, Record
from tonttu.live.store import Entry
from tonttu.web.section import Section, link
from tonttu.web.sections import SECTIONS

from ..links.driving import until
from .flat import AUTOMATIONS, ENTITIES, HOME

JSON = {"Content-Type": "application/json"}


def test_a_shadow_room_says_what_it_would_do_and_why(flat):
    flat.change("binary_sensor.hall_motion", "on")
    assert re.search("Hall Shadow Somebody is here.*Tonttu would switch on", flat.ask("").text)
    text = flat.shows("room?name=hall", "Hall lamp would be set to on").text
    assert "Why is the light off?" in text
    assert "shadow mode, so nothing is sent" in text
    assert flat.link.calls == []


def test_a_sleeper_is_shown_as_asleep(flat, monkeypatch):
    hall = flat.call(flat.service.rooms)[0]._replace(occupied=True, awake=0.03, asleep=0.9)
    monkeypatch.setattr(flat.service, "rooms", lambda: [hall])
    assert "Somebody is asleep 90% asleep" in flat.ask("").text


def test_promoting_disables_the_ticked_automations_and_demoting_restores_them(flat):
    offer = flat.ask(link("mode", source="room hall", mode="full"))
    assert "The room is not ready yet" in offer.text
    assert "It also controls Sofa lamp" in offer.text
    assert offer.ticked("disable") == ["automation.hall"]
    flat.send("set-mode", source="room hall", mode="full", disable=offer.ticked("disable"))
    assert [x.enabled for x in flat.link.own.values()] == [False, True]
    flat.change("binary_sensor.hall_motion", "on")
    flat.shows("timeline", "Done Hall lamp set to on")

    assert (
        "again: automation.hall" in flat.ask(link("mode", source="room hall", mode="shadow")).text
    )
    flat.send("set-mode", source="room hall", mode="shadow")
    assert all(x.enabled for x in flat.link.own.values())


def test_the_members_of_a_rooms_group_are_not_other_devices(start):
    group = ("light.sofa",)
    flat = start(entities=[x._replace(members=group * (x.id == "light.hall")) for x in ENTITIES])
    offer = flat.ask(link("mode", source="room hall", mode="full"))
    assert offer.ticked("disable") == ["automation.hall", "automation.night"]


def test_a_mode_can_be_changed_though_the_automations_cannot_be_listed(flat):
    async def refuse():
        raise LinkError("this needs the token of an administrator")

    flat.send("set-mode", source="room hall", mode="off-only", disable=["automation.hall"])
    flat.link.automations = refuse
    for room, kept in ("hall", ["automation.hall"]), ("living_room", []):
        offer = flat.ask(link("mode", source=f"room {room}", mode="full"))
        assert "could not be listed. This needs the token of an administrator." in offer.text
        assert "No automation was found" not in offer.text
        assert offer.ticked("disable") == kept
        done = flat.send("set-mode", source=f"room {room}", mode="full", disable=kept)
        assert "is now set to full control" in done.text


def test_a_promotion_says_what_a_standing_wish_would_switch_at_once(start, tmp_path):
    (tmp_path / "fan.clp").write_text("(defrule airing (room hall) => (want switch.fan on))")
    flat = start(f'rules = ["fan.clp"]\n{HOME}')
    flat.shows(link("mode", source="rule airing", mode="full"), "at once set Fan to on.")
    for source, mode in ("rule airing", "off-only"), ("room hall", "full"):
        assert "at once" not in flat.ask(link("mode", source=source, mode=mode)).text


def test_the_rooms_do_not_say_that_nothing_is_switched_while_a_goal_is_promoted(flat):
    assert "switches nothing" in flat.ask("").text
    assert "switches nothing" not in flat.send("set-mode", source="goal air", mode="full").text


def test_a_learner_is_listed_with_the_rules(flat):
    assert re.search("Learners .*Fan Mode: Shadow", flat.ask("rules").text)


def test_off_only_keeps_the_automations_that_switch_on(flat):
    offer = flat.ask(link("mode", source="room hall", mode="off-only"))
    assert "Disable Hall by motion" in offer.text
    assert offer.ticked("disable") == []


def test_a_hold_is_shown_and_can_be_ended(flat):
    flat.send("set-mode", source="room hall", mode="full")
    flat.change("light.hall", "on", Origin.USER)
    assert "Left alone until" in flat.ask("").text
    flat.shows("timeline?kind=override", "Hall lamp was set to on")
    assert "Hall lamp is no longer held" in flat.send("release", output="light.hall").text
    assert "Left alone until" not in flat.ask("").text


def test_a_pause_stops_commands_and_the_timeline_says_so(flat):
    flat.send("set-mode", source="room hall", mode="full")
    assert "Resume" in flat.send("pause", paused="yes").text
    flat.change("binary_sensor.hall_motion", "on")
    flat.shows("timeline?kind=veto", "Hall lamp was not set to on Tonttu is paused.")
    assert flat.link.calls == []
    flat.send("pause", paused="no")
    assert until(lambda: flat.link.calls) == [("light.hall", "on")]


def test_the_timelines_pages_hold_each_entry_once(flat):
    store = flat.service.store
    for n in range(120):
        flat.call(store.add_entry, Entry(flat.link.now(), "sent", "light.hall", "on", f"#{n}#"))
    flat.call(store.commit)
    seen, older = [], ["timeline?room=hall&kind=sent"]
    while older:
        page = flat.ask(unescape(older[0]))
        seen += map(int, re.findall(r"#(\d+)#", page.text))
        older = re.findall('href="([^"]*)">Older', page.html)
    assert seen == list(range(119, -1, -1))
    assert "#" not in flat.ask("timeline?room=living_room").text


def test_a_rooms_record_stands_beside_the_real_lights(flat):
    record = Record({"recent": [Period(8, 2.0, 0.5, 1.0, 5.0, 3.5, 1.5, 4.0, 20, 0.25)]})
    flat.call(flat.service.store.put, "record hall", record.save())
    text = flat.ask("room?name=hall").text
    assert "Is it ready? Yes." in text
    assert "Lit for nobody With Tonttu 0.5 h As it really was 3.5 h" in text
    assert "Ready to be promoted" in flat.ask("").text
    assert "Hall 2.0 5.0 0.5 3.5 1.0 1.5" in flat.ask("savings").text


def test_health_fails_while_the_home_is_lost_and_every_page_says_why(flat):
    assert flat.ask("health").status == 200
    flat.call(flat.service.disconnected, "The flat does not answer.")
    reply = flat.ask("health")
    assert (reply.status, reply.json["ok"], reply.json["connected"]) == (503, False, False)
    for path in "", "status", "setup":
        assert flat.ask(path).text.count("The flat does not answer.") == 1
    assert "Probably empty" not in flat.ask("").text


def test_until_the_home_is_loaded_nothing_is_shown_or_changed(flat):
    key = flat.ask("").key
    flat.call(flat.service.started.clear)
    page = flat.ask("room?name=hall")
    assert (page.status, page.headers["Refresh"], "is starting" in page.text) == (503, "2", True)
    assert flat.ask("remove-room", {"key": key, "name": "hall"}).status == 503
    assert flat.ask("health").status == 503


def test_a_rule_is_listed_with_its_comment_and_named_in_the_timeline(start, tmp_path):
    (tmp_path / "own.clp").write_text(
        '(defrule fan-by-motion "The fan follows the hall."'
        " (changed binary_sensor.hall_motion ? on ?) => (want switch.fan on))"
    )
    flat = start(f'rules = ["own.clp"]\n{HOME}')
    assert "Fan by motion The fan follows the hall. Fan Mode: Shadow" in flat.ask("rules").text
    flat.change("binary_sensor.hall_motion", "on")
    flat.shows("timeline", "Fan would be set to on rule fan-by-motion")


def test_a_cover_is_open_rather_than_on_and_a_notifier_has_no_state(start):
    flat = start(f'{HOME}[devices."cover.blind"]\n[devices."notify.phone"]\n')
    flat.change("cover.blind", "open")
    text = flat.ask("rules").text
    assert ("Why is cover.blind open?" in text, "notify.phone" in text) == (True, False)


def test_a_period_is_forgotten_by_the_homes_clock(flat):
    reply = flat.send("forget", **{"from": "2027-01-14T20:00", "until": "2027-01-15 02:00"})
    assert "from 20:00 yesterday until 02:00 is forgotten" in reply.text
    assert flat.service.store.get("forgotten") == [[1_799_949_600, 1_799_971_200]]


def test_a_goal_starts_from_its_button_or_a_program(flat):
    assert "Show the plan" in flat.ask("rules").text
    assert flat.ask("api/goals/start", '{"name": "air"}', JSON).json["status"] == "shown"
    assert flat.link.calls == []
    flat.send("set-mode", source="goal air", mode="full")
    flat.send("goal", name="air", to="start")
    until(lambda: flat.ask("api/goals").json["air"]["status"] == "reached")
    assert flat.link.calls == [("switch.fan", "on")]
    misspelt = flat.ask("api/goals/stop", '{"name": "airr"}', JSON)
    assert misspelt.json == {"error": "There is no goal 'airr'. Did you mean 'air'?"}


@pytest.mark.parametrize(
    ("path", "fields", "message"),
    [
        ("room?name=hal", None, "There is no room 'hal'. Did you mean 'hall'?"),
        ("timeline?before=nan", None, "should be a number"),
        ("mode?source=room+hall&mode=on", None, "There is no mode 'on'"),
        ("setup-room?name=+", None, "A room needs a name."),
        ("set-mode", {"source": "room hall", "mode": "full", "disable": "x"}, "'x' is no enabled"),
        ("forget", {"from": "last night"}, "'from' should be a date and time"),
        ("forget", {"from": "0001-01-01", "until": "9999-12-31"}, "."),
        ("forget", {"from": "2027-01-15T12:00", "until": "2027-01-15T11:00"}, "before it ends"),
    ],
)
def test_a_mistake_gets_its_cause(flat, path, fields, message):
    reply = flat.ask(path) if fields is None else flat.send(path, **fields)
    assert reply.status == 400
    assert message in reply.text


def test_a_fault_of_the_page_shows_no_details_and_stops_nothing(start, caplog):
    broken = Section("Broken")

    @broken.page("broken")
    async def fail(visit):
        raise ValueError("a private detail")

    flat = start(sections=[*SECTIONS, broken])
    reply = flat.ask("broken")
    assert (reply.status, "private" in reply.html, "private" in caplog.text) == (500, False, True)
    assert "Broken" in flat.ask("").text


class Markup(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.names, self.addresses = set(), set()
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *dict(attributes)}
        self.addresses |= {x for key, x in attributes if key in ("href", "src")}


def test_names_stay_text_and_every_link_is_relative_and_leads_somewhere(start):
    odd = "../<blink>\"' onblink='{{ 7 * 7 }}&amp;#?ä"
    home = {
        "timezone": "UTC",
        "currency": odd,
        "rooms": {odd: {"motion": ["binary_sensor.hall_motion"], "lights": ["light.hall"]}},
        "goals": {odd: {"want": {"light.hall": "on"}}},
    }
    flat = start(
        tomlkit.dumps(home),
        entities=[entity._replace(name=f"{odd}\ud83d", area=odd) for entity in ENTITIES],
        automations=[automation._replace(name=odd) for automation in AUTOMATIONS],
    )
    flat.change("binary_sensor.hall_motion", "on")
    flat.change("light.hall", odd)
    flat.call(flat.service.malformed, odd)
    assert flat.ask("api/goals/start", json.dumps({"name": odd}), JSON).status == 200
    flat.shows("timeline", "would be set to on")

    waiting, visited = {"./", "./habits"}, set()  # The menu has no habits until one is learned.
    while waiting:
        visited.add(address := waiting.pop())
        reply = flat.ask(address)
        assert reply.status == 200, address
        markup = Markup(reply.html)
        assert not {"blink", "onblink"} & markup.names, address
        assert not any(re.match(r"/|\w+:", address) for address in markup.addresses)
        waiting |= markup.addresses - visited - {"#main"}
    pages = {f"./{path}" for section in SECTIONS for path in section.pages}
    assert {address.partition("?")[0] for address in visited} >= pages
    assert odd in flat.ask(link("room", name=odd)).text
