"""Where the page listens, and who may use it."""

import os
import socket
from collections.abc import Iterable
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from typing import Self

from yarl import URL

from tonttu.core import InputError, Limit, read_text

TOKEN_VARIABLE = "TONTTU_PAGE_TOKEN"
SHORTEST_TOKEN = 16
SUPERVISOR = "172.30.32.2"  # Home Assistant's ingress comes from this address, and no other.
_TOKEN_FILE = Limit("bytes", 1024)
HOW_TO_GIVE_A_TOKEN = f"set {TOKEN_VARIABLE}, or give --page-token-file"


@dataclass(frozen=True, slots=True)
class Access:
    """The page's address and locks. One that others could reach without a token is refused."""

    host: str = "127.0.0.1"
    port: int = 8099  # With 0, any free port.
    token: str | None = field(default=None, repr=False)
    names: frozenset[str] = frozenset()  # More names that browsers may call it by.
    supervisor: str | None = None  # Requests from this address need no token.

    def __post_init__(self) -> None:
        if self.token is not None and len(self.token) < SHORTEST_TOKEN:
            fault = f"the page's token needs at least {SHORTEST_TOKEN} characters"
            raise InputError(f"{fault}; 'openssl rand -hex 16' makes one")
        if not (self.token or self.supervisor) and (self.names or not is_loopback(self.host)):
            where = min(self.names, default=self.host)
            fault = f"other machines could reach the page at {where!r}, so it needs a token"
            raise InputError(f"{fault}; {HOW_TO_GIVE_A_TOKEN}")

    @classmethod
    def choose(
        cls,
        *,
        host: str | None = None,
        port: int = 8099,
        token_file: Path | None = None,
        names: Iterable[str] | None = None,
    ) -> Self:
        """Return the access that these options and the environment ask for."""
        token = _token_in(token_file) if token_file else os.environ.get(TOKEN_VARIABLE, "").strip()
        return cls(
            "127.0.0.1" if host is None else host.strip("[]"),
            port,
            token or None,
            frozenset(map(_given_name, names or ())),
            SUPERVISOR if os.environ.get("SUPERVISOR_TOKEN") else None,
        )

    @property
    def is_open(self) -> bool:
        """Whether all who can connect may use the page, as they are on this machine."""
        return not (self.token or self.supervisor)

    def answers_to(self, host_header: str) -> bool:
        """Tell whether a request with this `Host` was meant for us.

        A foreign site can point its own name at our address, and the browser then lets it read
        the page. It cannot do that with a bare address.

        >>> [Access().answers_to(x) for x in ("localhost:8099", "[::1]", "localhost.example")]
        [True, True, False]
        """
        name = _name_in(host_header)
        if self.is_open or not name:
            return is_loopback(name)
        machine = socket.gethostname().lower()
        own = {"localhost", self.host.lower(), machine, f"{machine.partition('.')[0]}.local"}
        return name in own | self.names or _address(name) is not None


def is_loopback(host: str) -> bool:
    """Tell whether a name or an address can only mean this machine."""
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _token_in(path: Path) -> str:
    try:
        token = read_text(path, limit=_TOKEN_FILE).strip()
    except InputError as error:
        # The file's name is not shown, as it may be the token itself, given in the wrong place.
        raise InputError(f"--page-token-file: {error.fault}") from None
    if len(token.splitlines()) != 1:
        raise InputError("--page-token-file should hold the page's token, on one line")
    return token


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def _name_in(authority: str) -> str:
    """Return the host of "host:port" as browsers spell it, or "" if it is anything else."""
    try:
        url = URL(f"//{authority}")
        plain = "@" not in authority and url.path_qs in ("", "/")
        return (url.raw_host or "").removesuffix(".") if plain else ""
    except ValueError:
        return ""


def _given_name(text: str) -> str:
    if name := _name_in(text.strip().rpartition("://")[2].partition("/")[0]):
        return name
    raise InputError("--page-name should be a host name, such as tonttu.home.arpa")
