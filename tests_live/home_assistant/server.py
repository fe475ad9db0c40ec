"""Home Assistant as a test drives it. Nothing here goes through the code under test."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlencode

import aiohttp

from tests.links.driving import until
from tests_live.home_assistant.install import interpreter
from tests_live.processes import Server, fetch

HERE = Path(__file__).parent
AREAS = {
    "Hall": ["binary_sensor.hall_motion", "binary_sensor.front_door", "light.hall"],
    "Study": [
        *("binary_sensor.study_motion", "sensor.study_temperature", "climate.study"),
        *("light.study", "light.desk", "light.shelf"),
    ],
}


class HomeAssistant(Server):
    """`units` is "metric" or "us_customary". The owner's token is in `token` once started."""

    def __init__(self, folder, units="metric"):
        super().__init__(folder)
        self.url, self.token = f"http://127.0.0.1:{self.port}", ""
        shutil.copytree(HERE / "config", folder, dirs_exist_ok=True)
        place = {"latitude": 60.17, "longitude": 24.94, "time_zone": "Europe/Helsinki"}
        core = {**place, "country": "FI", "currency": "EUR", "unit_system": units}
        (folder / "core.yaml").write_text(json.dumps(core))

    def command(self):
        return [interpreter(), "-P", HERE / "launch.py", self.folder, str(self.port)]

    def start(self):
        super().start()
        is_new = not self.token
        if is_new:
            until(lambda: self._try("/api/onboarding"))
            self._make_owner()
        until(lambda: self._try("/api/config").get("state") == "RUNNING")
        if is_new:
            for name, entities in AREAS.items():
                area = self.ask("config/area_registry/create", name=name)["area_id"]
                for entity in entities:
                    self.ask("config/entity_registry/update", entity_id=entity, area_id=area)

    def call(self, action, entity=None, **data):
        """Do what the owner does in the app, such as call("light.turn_on", "light.hall")."""
        target = {"entity_id": entity} if entity else {}
        self.rest(f"/api/services/{action.replace('.', '/')}", {**target, **data})

    def sense(self, sensor, state):
        """Make binary_sensor.`sensor` "on" or "off"."""
        self.call(f"input_boolean.turn_{state}", f"input_boolean.{sensor}")

    def flip(self, light, state, *, later=True):
        """Work a wall switch, as if long after the last call unless `later` is false."""
        self.call("wall.flip", light=light, state=state, later=later)

    def shorten_fallback(self, seconds):
        """Set how long the fallback's automation waits for a heartbeat."""
        path = "/api/config/automation/config/tonttu_fallback"
        automation = self.rest(path)
        automation["use_blueprint"]["input"] = {"silence": {"seconds": seconds}}
        self.rest(path, automation)
        self.call("automation.reload")

    def add_mqtt(self, port, username, password):
        """Set up the MQTT integration, with a broker on loopback."""
        flow = self.rest("/api/config/config_entries/flow", {"handler": "mqtt"})["flow_id"]
        form = {"broker": "127.0.0.1", "port": port, "username": username, "password": password}
        form["other_settings"] = {"set_client_cert": False, "set_ca_cert": "off"}
        result = self.rest(f"/api/config/config_entries/flow/{flow}", form)
        assert result["type"] == "create_entry", result

    def remember(self, rows):
        """Give the recorder a past of (entity, state, Unix time) rows. This takes a restart."""
        self.stop()
        with closing(sqlite3.connect(self.folder / "home-assistant_v2.db")) as database, database:
            database.executemany(
                "INSERT INTO states (metadata_id, state, last_updated_ts, origin_idx) "
                "VALUES ((SELECT metadata_id FROM states_meta WHERE entity_id = ?), ?, ?, 0)",
                rows,
            )
        self.start()

    def changes(self, entity):
        """Return each state that the recorder has of an entity, in order."""
        span = {"start_time": "2000-01-01T00:00:00Z", "minimal_response": True}
        found = self.ask("history/history_during_period", entity_ids=[entity], **span)
        return [row["s"] for row in found.get(entity, ())]

    def state(self, entity):
        return self._try(f"/api/states/{entity}").get("state")

    def attributes(self, entity):
        return self.rest(f"/api/states/{entity}")["attributes"]

    def rest(self, path, body=None):
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return json.loads(fetch(self.url + path, data, headers))

    def ask(self, kind, **fields):
        """Send one WebSocket command, and return its result."""

        async def ask():
            async with (
                aiohttp.ClientSession() as session,
                session.ws_connect(f"{self.url}/api/websocket") as socket,
            ):
                await socket.receive_json()
                await socket.send_json({"type": "auth", "access_token": self.token})
                await socket.receive_json()
                await socket.send_json({"id": 1, "type": kind, **fields})
                return await socket.receive_json()

        reply = asyncio.run(ask())
        assert reply["success"], reply
        return reply["result"]

    def plain_token(self):
        """Add a user who is no administrator, and return a token of theirs."""
        user = self.ask("config/auth/create", name="Guest", group_ids=["system-users"])["user"]
        login = {"username": user["id"], "password": "guest"}
        self.ask("config/auth_provider/homeassistant/create", user_id=user["id"], **login)
        client = {"client_id": self.url}
        start = {**client, "handler": ["homeassistant", None], "redirect_uri": self.url}
        flow = self.rest("/auth/login_flow", start)["flow_id"]
        return self._redeem(self.rest(f"/auth/login_flow/{flow}", client | login)["result"])

    def _try(self, path):
        with suppress(OSError):
            return self.rest(path)
        return {}

    def _make_owner(self):
        # The later steps of onboarding set up online services, so they are left undone.
        owner = {"name": "Owner", "username": "owner", "password": "owner", "language": "en"}
        code = self.rest("/api/onboarding/users", {**owner, "client_id": self.url})["auth_code"]
        self.token = self._redeem(code)
        self.token = self.ask("auth/long_lived_access_token", client_name="Tests", lifespan=1)

    def _redeem(self, code):
        form = {"grant_type": "authorization_code", "code": code, "client_id": self.url}
        return self.rest("/auth/token", urlencode(form).encode())["access_token"]
