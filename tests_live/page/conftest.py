"""Headless Chromium. A page that fails in a script, or asks anything of another host, fails."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web.conftest import flat as flat
from tests.web.conftest import start as start

expect.set_options(timeout=30_000)


@pytest.fixture
def visit():
    """A function that opens an address in a new browser profile, given that profile's options."""
    faults = []

    def heard(message):
        if "Content Security Policy" in message.text and "frame-ancestors" not in message.text:
            faults.append(message.text)

    def keep_here(route):
        faults.append(route.request.url)
        route.abort()

    def visit(url, **options):
        page = browser.new_context(**options).new_page()
        page.route(lambda address: urlsplit(address).hostname != "127.0.0.1", keep_here)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", heard)
        page.goto(url)
        return page

    # Not shared between tests, since it keeps an event loop running on this thread.
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield visit
        browser.close()
    assert faults == []
