"""`tonttu run` as its owner starts it, and works it from the page."""

import json
import os
import re
import subprocess
import sys
from urllib.error import HTTPError
from urllib.parse import urlencode

from tests.links.driving import until
from tests_live.processes import Server, fetch


class Tonttu(Server):
    """`secrets` are environment variables."""

    def __init__(self, folder, **secrets):
        super().__init__(folder)
        self.url, self.environment = f"http://127.0.0.1:{self.port}", os.environ | secrets

    def command(self):
        return [sys.executable, "-m", "tonttu", "run", "--port", str(self.port)]

    def start(self):
        super().start()
        until(lambda: self.health()["connected"])

    def cli(self, *arguments):
        """Run a command to its end."""
        command = [sys.executable, "-m", "tonttu", *arguments]
        options = {"cwd": self.folder, "env": self.environment, "timeout": 120}
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    def timeline(self, room):
        return json.loads(self.cli("why", room, "--json").stdout)["timeline"]

    def page(self, path="", **query):
        return fetch(f"{self.url}/{path}?{urlencode(query)}")

    def health(self):
        try:
            return json.loads(self.page("health"))
        except HTTPError as unwell:
            with unwell:
                return json.load(unwell)

    def submit(self, action, **fields):
        key = re.search(r'name="key" value="([^"]+)"', self.page())[1]
        fetch(f"{self.url}/{action}", urlencode({**fields, "key": key}, doseq=True).encode())

    def set_mode(self, room, mode, disable=()):
        self.submit("set-mode", source=f"room {room}", mode=mode, disable=disable)
