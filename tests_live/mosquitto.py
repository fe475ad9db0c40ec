"""Mosquitto with a password, on a plain port and a TLS one, and a second client to watch it."""

import getpass
import json
import os
import shutil
import subprocess
from contextlib import contextmanager

from paho.mqtt.client import CallbackAPIVersion, Client

from tests.links.driving import until
from tests_live.processes import Server, free_port

USER, PASSWORD = "house", "seven green herrings"


def _program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    assert path, f"{name} is missing; on Debian, run: apt-get install mosquitto openssl"
    return path


class Mosquitto(Server):
    """`certificate` is the TLS port's own, and that port wants to be shown it, with `key`."""

    def __init__(self, folder):
        super().__init__(folder)
        tls_port, self.certificate, self.key = free_port(), folder / "cert.pem", folder / "key.pem"
        self.url = f"mqtt://{USER}@127.0.0.1:{self.port}"
        self.tls_url = f"mqtts://{USER}@127.0.0.1:{tls_port}"
        self._run("mosquitto_passwd", "-b", "-c", "passwords", USER, PASSWORD)
        self._run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=broker"),
            *("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem"),
        )
        (folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\npassword_file passwords\nset_tcp_nodelay true\n"
            f"listener {tls_port} 127.0.0.1\n"
            "cafile cert.pem\ncertfile cert.pem\nkeyfile key.pem\nrequire_certificate true\n"
            f"listener {self.port} 127.0.0.1\n"
        )

    def command(self):
        return [_program("mosquitto"), "-c", "mosquitto.conf"]

    @contextmanager
    def peer(self):
        """Connect as another program in the home, which hears everything."""
        peer = Peer(CallbackAPIVersion.VERSION2)
        peer.messages, peer.is_listening = [], False
        peer.username_pw_set(USER, PASSWORD)
        peer.on_connect = lambda *_: peer.subscribe("#")
        peer.on_subscribe = lambda *_: setattr(peer, "is_listening", True)
        peer.on_message = lambda _, __, one: peer.messages.append((one.topic, one.payload.decode()))
        peer.connect("127.0.0.1", self.port)
        peer.loop_start()
        try:
            until(lambda: peer.is_listening)
            yield peer
        finally:
            peer.disconnect()
            peer.loop_stop()

    def _run(self, name, *arguments):
        subprocess.run(
            [_program(name), *arguments], cwd=self.folder, check=True, capture_output=True
        )


class Peer(Client):
    def say(self, topic, message, *, retain=False):
        text = message if isinstance(message, str) else json.dumps(message)
        self.publish(topic, text, qos=1, retain=retain).wait_for_publish(60)

    def heard(self, topic):
        return [text for where, text in self.messages if where == topic]
