"""A real service and its page, on a thread, for a small flat that lives in memory."""

import asyncio
import http.client
import json
import re
import time
from contextlib import AsyncExitStack, contextmanager, suppress
from html import unescape
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from tonttu.live.link import Automation, Change, Entity, Link, Origin
from tonttu.live.night import Results
from tonttu.live.service import Service
from tonttu.live.store import Store
from tonttu.web import Access, serving
from tonttu.web.sections import SECTIONS

from ..links.driving import Loop, until

TOKEN = "a-token-of-the-page"
HOME = """\
# The owner's own remark.
timezone = "Europe/Helsinki"

[rooms.hall]
motion = ["binary_sensor.hall_motion"]
lights = ["light.hall"]

[rooms.living_room]
motion = ["binary_sensor.sofa_motion"]
lights = ["light.sofa"]

[devices."switch.fan"]

[goals.air]
want = { "switch.fan" = "on" }
"""
ENTITIES = [
    Entity("binary_sensor.hall_motion", "Hall motion", "Hall", "motion"),
    Entity("binary_sensor.sofa_motion", "Sofa motion", "Living room", "motion"),
    Entity("binary_sensor.study_motion", "Study motion", "Study", "motion"),
    Entity("light.hall", "Hall lamp", "Hall"),
    Entity("light.sofa", "Sofa lamp", "Living room"),
    Entity("light.study", "Study lamp", "Study"),
    Entity("switch.fan", "Fan"),
]
AUTOMATIONS = [
    Automation("automation.hall", "Hall by motion", True, frozenset(["light.hall"])),
    Automation("automation.night", "All off", True, frozenset(["light.hall", "light.sofa"])),
]


class FlatLink(Link):
    """Every device obeys. Its clock starts at 18:00 on 15 January 2027, in Helsinki."""

    name = "the flat"

    def __init__(self, entities, automations):
        self.entities, self.calls, self.draft = entities, [], None
        self.own = {automation.id: automation for automation in automations}
        self._behind = time.time() - 1_800_028_800

    def now(self):
        return time.time() - self._behind

    async def run(self, listener):
        listener.connected(self.entities, [Change(entity.id, "off") for entity in self.entities])
        self._listener = listener
        await asyncio.Event().wait()

    async def send(self, call):
        self.calls.append(call[:2])
        self._listener.changed(Change(call.entity, call.value, Origin.US))

    async def draft_home(self):
        return self.draft

    async def automations(self):
        return list(self.own.values())

    async def set_automation(self, automation, *, enabled):
        self.own[automation] = self.own[automation]._replace(enabled=enabled)


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    html: str

    @property
    def text(self):
        """What a reader sees."""
        return " ".join(unescape(re.sub("<[^>]*>", " ", self.html)).split())

    @property
    def json(self):
        return json.loads(self.html)

    @property
    def key(self):
        return re.search('name="key" value="(.*?)"', self.html)[1]

    def ticked(self, name):
        return re.findall(f'name="{name}" value="([^"]*)" checked', self.html)


class Flat(Loop):
    """`running_flat` makes one."""

    def ask(self, path, body=None, headers=(), *, source="127.0.0.1"):
        """Send one request from a loopback address: a POST if it has a body."""
        if isinstance(body, dict):
            body = urlencode(body, doseq=True)
            headers = {"Content-Type": "application/x-www-form-urlencoded", **dict(headers)}
        connection = http.client.HTTPConnection(
            urlsplit(self.url).netloc, source_address=(source, 0)
        )
        try:
            method = "GET" if body is None else "POST"
            connection.request(method, "/" + path.removeprefix("./"), body, dict(headers))
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read().decode())
        finally:
            connection.close()

    def send(self, action, **fields):
        """Send a form as the page would, and follow where it leads."""
        reply = self.ask(action, {"key": self.ask("").key, **fields})
        return self.ask(reply.headers["Location"]) if reply.status == 303 else reply

    def call(self, function, *arguments):
        """Call something of the service's, on its loop."""

        async def call():
            return function(*arguments)

        return self.do(call())

    def change(self, entity, state, origin=Origin.DEVICE):
        self.call(self.service.changed, Change(entity, state, origin))

    def shows(self, path, text):
        """Wait for a page to say something, as the timeline is written once a second."""
        until(lambda: text in self.ask(path).text, 10)
        return self.ask(path)

    async def start(self, stack, folder, access, sections):
        store = stack.enter_context(Store(folder / "tonttu.db"))
        self.service = Service(self.link, store, folder / "home.toml", worker=_learn_nothing)
        self.url = await stack.enter_async_context(serving(self.service, access, sections=sections))
        running = asyncio.create_task(self.service.run())
        stack.push_async_callback(_cancel, running)
        while not self.service.core.online:
            await asyncio.sleep(0.01)
            if running.done():
                running.result()


@contextmanager
def running_flat(
    folder, home=HOME, *, entities=ENTITIES, automations=AUTOMATIONS, sections=SECTIONS, **access
):
    if home is not None:
        (folder / "home.toml").write_text(home)
    stack = AsyncExitStack()
    with Flat() as flat:
        flat.link = FlatLink(entities, automations)
        try:
            flat.do(flat.start(stack, folder, Access(**{"port": 0, **access}), sections))
            yield flat
        finally:
            flat.do(stack.aclose())


async def _learn_nothing(*_):
    return Results({}, {}, {}, [])


async def _cancel(task):
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task
