"""One signed-in WebSocket to Home Assistant: requests, their answers, and subscriptions."""

import asyncio
import json
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

import aiohttp
from yarl import URL

from tonttu.live.link import LinkError
from tonttu.live.reconnecting import UNREADABLE, Unwelcome, understanding

ANSWER_S = 10.0
PING_S = 20.0
MOST_REPLY_BYTES = 2**27
MOST_REQUEST_BYTES = 2**22  # Home Assistant hangs up on a larger one.


class Refusal(LinkError):
    """Home Assistant answered a request with an error, whose kind is `code`."""

    code = ""


class Address(NamedTuple):
    """Where Home Assistant is, and how to sign in."""

    url: URL  # The root, with the scheme http or https.
    socket_url: URL
    token: str
    tls: ssl.SSLContext | None

    def __repr__(self) -> str:
        return f"Home Assistant at {self.url}"


class Client:
    """Answers and events arrive only while `read` runs."""

    def __init__(
        self,
        address: Address,
        session: aiohttp.ClientSession,
        socket: aiohttp.ClientWebSocketResponse,
    ) -> None:
        self._address, self._session, self._socket = address, session, socket
        self._last_id = 0
        self._waiting: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._handlers: dict[int, Callable[[Any], None]] = {}
        self._is_open = True

    async def ask(self, kind: str, *, within_s: float | None = None, **fields: object) -> Any:
        """Send a command and return its result."""
        self._last_id += 1
        number = self._last_id
        try:
            text = json.dumps({**fields, "id": number, "type": kind}, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise LinkError(f"{kind} was not sent: {error}") from None
        if len(text) >= MOST_REQUEST_BYTES:
            raise LinkError(f"{kind} was not sent: it is larger than Home Assistant accepts")
        if not self._is_open:
            raise self._lost()
        answer = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(within_s or ANSWER_S):
                await self._socket.send_str(text)
                reply = await answer
        except TimeoutError:
            raise LinkError(f"{self._address} did not answer {kind} in time") from None
        except (OSError, aiohttp.ClientError):
            raise self._lost() from None
        finally:
            del self._waiting[number]
        if not reply:
            raise self._lost()
        if not reply.get("success"):
            raise self._refusal(kind, reply)
        return reply.get("result")

    async def call(self, domain: str, service: str, data: Mapping[str, object]) -> Any:
        """Call a service, and return its result when it has finished."""
        return await self.ask("call_service", domain=domain, service=service, service_data=data)

    async def subscribe(self, kind: str, handler: Callable[[Any], None], **fields: Any) -> None:
        """Have `read` pass each event of a subscription to `handler`."""
        self._handlers[self._last_id + 1] = handler
        await self.ask(kind, **fields)

    async def post(self, path: str, body: object) -> None:
        """Use the REST API, for what the WebSocket cannot do."""
        try:
            async with self._session.post(
                self._address.url / path,
                json=body,
                headers={"Authorization": f"Bearer {self._address.token}"},
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(ANSWER_S),
            ) as reply:
                if reply.status != 200:
                    raise LinkError(f"{self._address} answered {path} with status {reply.status}")
        except (OSError, aiohttp.ClientError):
            raise self._lost() from None

    async def read(self, malformed: Callable[[str], None]) -> None:
        """Hand out what arrives, and raise `LinkError` when the connection ends."""
        try:
            async for frame in self._socket:
                if frame.type is aiohttp.WSMsgType.ERROR:
                    break
                try:
                    self._take(json.loads(frame.data))
                except UNREADABLE as error:
                    malformed(f"It is not in the form of its API ({type(error).__name__}).")
        finally:
            self._is_open = False
            for answer in self._waiting.values():
                if not answer.done():
                    answer.set_result({})
        raise self._lost()

    def _take(self, message: dict[str, Any]) -> None:
        if message["type"] == "event":
            self._handlers[message["id"]](message["event"])
        elif (answer := self._waiting.get(message["id"])) and not answer.done():
            answer.set_result(message)

    def _lost(self) -> LinkError:
        return LinkError(f"the connection to {self._address} was lost")

    def _refusal(self, kind: str, reply: dict[str, Any]) -> Refusal:
        with understanding(str(self._address)):
            code, why = str(reply["error"]["code"]), str(reply["error"]["message"])
        if code == "unauthorized":
            why = "this needs the token of an administrator"
        why = why.replace(self._address.token, "(the token)")[:300]
        refusal = Refusal(f"{self._address} refused {kind}: {why}")
        refusal.code = code
        return refusal


@asynccontextmanager
async def signed_in(address: Address) -> AsyncIterator[Client]:
    """Connect and sign in. Raises `Unwelcome` for a wrong token, and else `LinkError`."""
    connector = aiohttp.TCPConnector(ssl=address.tls or True)
    async with aiohttp.ClientSession(connector=connector) as session:
        try:
            async with asyncio.timeout(ANSWER_S):
                socket = await session.ws_connect(
                    address.socket_url,
                    heartbeat=PING_S,
                    max_msg_size=MOST_REPLY_BYTES,
                    timeout=aiohttp.ClientWSTimeout(ws_close=1),
                )
                if (await socket.receive_json())["type"] != "auth_required":
                    raise ValueError
                await socket.send_json({"type": "auth", "access_token": address.token})
                is_welcome = {"auth_ok": True, "auth_invalid": False}[
                    (await socket.receive_json())["type"]
                ]
        except (OSError, aiohttp.ClientError, *UNREADABLE) as error:
            raise LinkError(f"{address} cannot be reached: {_why(error)}") from None
        async with socket:
            if not is_welcome:
                raise Unwelcome(
                    f"{address} refused the token; make a long-lived access token under Security "
                    "in your profile there, and give it in TONTTU_TOKEN or a file"
                )
            yield Client(address, session, socket)


def _why(error: BaseException) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "its certificate is not trusted for that name; give its authority as the CA file"
    if isinstance(error, aiohttp.ClientSSLError):
        return "it does not speak TLS; should the URL start with http://?"
    if isinstance(error, aiohttp.ClientResponseError):
        return f"it answers with status {error.status}; give its address with no page's path"
    if isinstance(error, aiohttp.ClientConnectorError | TimeoutError):
        return "nothing answers there; check that it runs, and the URL's host and port"
    return "what answers there does not speak its protocol; check the URL, and http or https"
