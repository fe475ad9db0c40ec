"""The page's main paths, on a real service whose flat the test controls."""

import pytest
from playwright.sync_api import expect

from tests.links.driving import until
from tests.web.flat import ENTITIES, running_flat
from tests_live.processes import free_port
from tonttu.live.link import Origin
from tonttu.live.records import Period, Record


def press(page, name):
    page.get_by_role("button", name=name).click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def tab_to(page, text):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent").strip().startswith(text):
            return
    pytest.fail(f"the keyboard never reaches {text!r}")


def test_the_rooms_follow_the_home_without_a_reload(flat, visit):
    page = visit(flat.url)
    hall = page.locator(".tile", has_text="Hall")
    expect(hall).to_contain_text("Probably empty")
    tab_to(page, "Hall")
    flat.change("binary_sensor.hall_motion", "on")
    expect(hall).to_contain_text("Somebody is here")
    expect(hall).to_contain_text("Tonttu would switch on")
    expect(page.locator(".entries")).to_contain_text("Hall lamp would be set to on")
    expect(page.get_by_role("link", name="Hall")).to_be_focused()


def test_a_refreshed_timeline_is_the_same_as_a_reloaded_one(flat, visit):
    page = visit(flat.url)
    for count in 1, 2, 4:  # The front page holds four entries, so some fall off its end.
        for _ in range(count):
            flat.send("pause", paused="no" if flat.service.core.paused else "yes")
        expect(page.locator(f"#entry-{2 * count - 1}")).to_be_visible()
    refreshed = page.locator("main").inner_text()
    page.reload()
    assert page.locator("main").inner_text() == refreshed


@pytest.mark.parametrize("scripts", [True, False])
def test_a_room_is_promoted_overridden_and_demoted(flat, visit, scripts):
    page = visit(flat.url, java_script_enabled=scripts)
    follow(page, "Hall")
    follow(page, "Full control")
    expect(page.get_by_label("Disable Hall by motion")).to_be_checked()
    expect(page.get_by_label("Disable All off")).not_to_be_checked()
    press(page, "Set to full control")
    expect(page.get_by_role("status")).to_have_text("Hall is now set to full control.")
    assert not flat.link.own["automation.hall"].enabled

    flat.change("binary_sensor.hall_motion", "on")
    until(lambda: flat.link.calls)
    flat.change("light.hall", "off", Origin.USER)
    page.reload()
    expect(page.locator(".panel", has_text="Why is the light off?")).to_contain_text("A person set")
    press(page, "End the hold")
    expect(page.get_by_role("button", name="End the hold")).to_have_count(0)

    follow(page, "Shadow")
    press(page, "Set to shadow")
    expect(page.locator(".modes [aria-current]")).to_contain_text("Shadow")
    assert flat.link.own["automation.hall"].enabled

    follow(page, "Timeline")
    page.get_by_label("Kind").select_option("Override")
    press(page, "Show")
    expect(page.locator(".entries .pill")).to_have_text(["Override"])


def test_the_keyboard_alone_pauses_and_promotes(flat, visit):
    page = visit(flat.url)
    tab_to(page, "Pause")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Resume")).to_be_focused()
    assert flat.service.core.paused
    for text, heading in ("Hall", "Hall"), ("Off only", "Hall: off only"), ("Set to", "Hall"):
        tab_to(page, text)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text(heading)
    assert flat.service.core.modes == {"room hall": "off-only"}


def test_a_home_is_set_up_from_nothing_and_a_mistake_loses_no_typing(start, visit):
    flat = start(None)
    page = visit(flat.url)
    follow(page, "Set up the rooms")
    page.get_by_label("A new room's name").fill("Study")
    press(page, "Add a room")
    page.get_by_role("group", name="Lights", exact=True).get_by_label("Study lamp").check()
    page.get_by_role("group", name="Motion sensors").get_by_label("Study motion").check()
    page.get_by_label("Time zone").fill("Oslo")
    press(page, "Pause")
    expect(page.get_by_role("status")).to_have_text("Tonttu is paused.")
    press(page, "Save the room")
    expect(page.get_by_role("status")).to_contain_text("Did you mean 'Europe/Oslo'?")
    page.get_by_label("Time zone").fill("Europe/Oslo")
    press(page, "Save the room")
    expect(page.locator("li.tile")).to_contain_text(
        "Lights: Study lamp Motion sensors: Study motion"
    )

    page.get_by_label("Residents").fill("2")
    press(page, "Save the settings")
    expect(page.get_by_role("status")).to_have_text("The settings are saved.")
    expect(page.get_by_label("Residents")).to_have_value("2")
    assert flat.service.home.residents == 2


def test_a_goal_is_promoted_and_started(flat, visit):
    page = visit(f"{flat.url}rules")
    press(page, "Show the plan")
    expect(page.locator("main ol")).to_contain_text("switch.fan")
    page.get_by_role("region", name="goal air").get_by_text("Mode:").click()
    follow(page, "Full control")
    press(page, "Set to full control")
    press(page, "Start")
    expect(page.get_by_text("Why is Fan on?")).to_be_visible()


def test_forgetting_asks_first(flat, visit):
    page = visit(f"{flat.url}status")
    page.once("dialog", lambda dialog: dialog.dismiss())
    press(page, "Forget")
    page.get_by_label("From").fill("2027-01-15T09:30")
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Forget")
    expect(page.get_by_role("status")).to_contain_text("Everything from 09:30 until 18:0")
    assert len(flat.service.store.get("forgotten")) == 1


def test_an_open_page_says_when_tonttu_is_gone_and_works_when_it_is_back(tmp_path, visit):
    port = free_port()
    with running_flat(tmp_path, port=port) as flat:
        page = visit(f"{flat.url}setup")
    expect(page.get_by_text("Tonttu is not answering")).to_be_visible()
    with running_flat(tmp_path, port=port):
        expect(page.get_by_text("Tonttu is not answering")).to_be_hidden()
        press(page, "Save the settings")
        expect(page.get_by_role("status")).to_have_text("The settings are saved.")


def test_nothing_is_wider_than_a_small_phone_in_light_or_dark(start, visit):
    flat = start(entities=[entity._replace(name=entity.id * 3) for entity in ENTITIES])
    record = Record({"recent": [Period(8, 2.0, 0.5, 1.0, 5.0, 3.5, 1.5, 4.0, 20, 0.25)]})
    flat.call(flat.service.store.put, "record hall", record.save())
    flat.change("binary_sensor.hall_motion", "on")
    flat.shows("timeline", "would be set to on")
    paths = "", "room?name=hall", "mode?source=room+hall&mode=full", "setup-room?name=hall"
    papers = set()
    for scheme in "light", "dark":
        page = visit(flat.url, viewport={"width": 320, "height": 600}, color_scheme=scheme)
        papers.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        for path in *paths, "timeline", "rules", "savings", "setup", "status":
            assert page.goto(flat.url + path).ok
            assert page.evaluate("document.documentElement.scrollWidth") <= 320, path
    assert len(papers) == 2
