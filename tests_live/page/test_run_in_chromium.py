"""The page as `tonttu run` serves it, for a simulated home and a real Home Assistant."""

import os
import sys

from playwright.sync_api import expect

from tests.links.driving import until
from tests_live.page.test_page_in_chromium import follow, press
from tests_live.processes import Server

LEARNING_MS = 300_000  # The first time, it also compiles.


class Run(Server):
    def __init__(self, folder, *options, **secrets):
        super().__init__(folder)
        self.options, self.environment = options, os.environ | secrets
        self.url = f"http://127.0.0.1:{self.port}/"

    def command(self):
        return [sys.executable, "-m", "tonttu", "run", "--port", str(self.port), *self.options]


def test_a_home_assistant_home_is_drafted_promoted_and_explained(home_assistant, tmp_path, visit):
    assistant = home_assistant
    with Run(tmp_path, "--url", assistant.url, TONTTU_TOKEN=assistant.token).running() as run:
        page = visit(run.url)
        follow(page, "Study")
        follow(page, "Full control")
        expect(page.get_by_label("Disable Study off at night")).to_be_checked()
        press(page, "Set to full control")
        expect(page.locator(".modes [aria-current]")).to_contain_text("Full control")
        assert assistant.state("automation.study_off_at_night") == "off"

        assistant.sense("study_motion", "on")
        expect(page.locator(".entries")).to_contain_text("Done Study set to on")
        assistant.call("light.turn_off", "light.study")
        expect(page.get_by_role("button", name="End the hold").first).to_be_visible()

        follow(page, "Shadow")
        expect(page.get_by_text("enabled again: Study off at night")).to_be_visible()
        press(page, "Set to shadow")
        until(lambda: assistant.state("automation.study_off_at_night") == "on")
        for path in "", "timeline", "setup", "setup-room?name=study", "status", "health":
            assert assistant.token not in page.request.get(run.url + path).text()


def test_a_simulated_home_learns_and_shows_each_rooms_record(tmp_path, visit):
    with Run(tmp_path, "--simulate").running() as run:
        page = visit(run.url)
        expect(page.get_by_text("% in use").first).to_be_visible(timeout=LEARNING_MS)
        follow(page, "Kitchen")
        expect(page.get_by_text("As it really was")).to_have_count(3)
        follow(page, "Savings")
        expect(page.get_by_role("rowheader", name="Kitchen")).to_be_visible()
