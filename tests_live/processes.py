"""Starting and stopping the programs under test."""

import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from urllib.request import ProxyHandler, Request, build_opener

from tests.links.driving import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def fetch(url, data=None, headers=None):
    """Return the text of an answer, with no proxy in between."""
    with build_opener(ProxyHandler({})).open(
        Request(url, data, headers or {}), timeout=60
    ) as reply:
        return reply.read().decode()


class Server:
    """A program that listens on a loopback port, and keeps it from one start to the next."""

    def __init__(self, folder):
        self.folder, self.port, self._process = folder, free_port(), None
        self.environment = None

    def command(self):
        raise NotImplementedError

    @property
    def log(self):
        return (self.folder / "output.log").read_text()

    @contextmanager
    def running(self):
        try:
            self.start()
            yield self
        finally:
            self.stop(signal.SIGKILL)

    def start(self):
        with (self.folder / "output.log").open("a") as log:
            self._process = subprocess.Popen(
                self.command(), stdout=log, stderr=log, cwd=self.folder, env=self.environment
            )
        until(self._listens)

    def stop(self, how=signal.SIGTERM):
        if self._process:
            self._process.send_signal(how)
            self._process.wait(60)

    def restart(self):
        self.stop()
        self.start()

    def _listens(self):
        assert self._process.poll() is None, f"{type(self).__name__} has stopped:\n{self.log}"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False
