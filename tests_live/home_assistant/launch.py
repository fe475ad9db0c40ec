"""Run Home Assistant on loopback alone: launch.py CONFIG_FOLDER PORT.

Its own `hass` command would start discovery and online services, and listen on every interface.
"""

import json
import sys
from pathlib import Path

LOOPBACK = {"127.0.0.1", "localhost"}
# For each audit event that names a host: how to find the host among its arguments.
HOSTS = {
    "socket.getaddrinfo": lambda host, *rest: host,
    "socket.gethostbyname": lambda host: host,
    "socket.gethostbyaddr": lambda host: host,
    "socket.connect": lambda _, address: host_in(address),
    "socket.sendto": lambda _, address: host_in(address),
    "socket.sendmsg": lambda _, address: host_in(address),
    # The MQTT client binds ("", 0) before it connects, which opens no way in.
    "socket.bind": lambda _, address: None if address == ("", 0) else host_in(address),
}


def host_in(address):
    return address[0] if isinstance(address, tuple) else None


def stay_on_loopback(event, arguments):
    if event in HOSTS and (host := HOSTS[event](*arguments)) is not None and host not in LOOPBACK:
        raise PermissionError(f"this Home Assistant stays on loopback, not {host!r} ({event})")


def store_address(folder, port):
    """Set the address as a stored setting: one from YAML lapses after five minutes."""
    path = folder / ".storage" / "http"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        address = {"server_host": ["127.0.0.1"], "server_port": port}
        path.write_text(json.dumps({"key": "http", "version": 1, "data": address}))


def load_only_what_is_configured():
    from homeassistant import bootstrap, loader
    from homeassistant.components.network import util

    for kind in ("DEFAULT", "CRITICAL"):
        getattr(bootstrap, f"{kind}_INTEGRATIONS").clear()
    bootstrap.DEFAULT_INTEGRATIONS_RECOVERY_MODE.clear()
    util.async_get_source_ip = lambda _: "127.0.0.1"
    # The logbook asks for the front end, a large download, only to add a panel to it.
    loader.Integration.dependencies = property(
        lambda self: [name for name in self.manifest.get("dependencies", []) if name != "frontend"]
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    if not (folder / "configuration.yaml").is_file():
        sys.exit(f"{folder} needs a configuration.yaml; the default one would search the network")
    sys.addaudithook(stay_on_loopback)
    store_address(folder, int(sys.argv[2]))
    load_only_what_is_configured()

    from homeassistant.runner import RuntimeConfig, run

    sys.exit(run(RuntimeConfig(config_dir=str(folder), skip_pip=True)))
