"""The checks that each request passes before anything of the home is shown or changed."""

import hmac
import secrets
from collections import Counter
from enum import Enum, auto
from http import HTTPStatus
from time import monotonic, time

from aiohttp import web

from tonttu.web.access import HOW_TO_GIVE_A_TOKEN, Access

SESSION_S = 90 * 86_400
WRONG_TOKENS_A_MINUTE = 10
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")


class Refusal(Exception):
    """A request that is not served, and the sentence that says why."""

    def __init__(self, status: HTTPStatus, text: str) -> None:
        super().__init__(text)
        self.status = status


class Caller(Enum):
    """Who has sent a request."""

    STRANGER = auto()
    BROWSER = auto()  # Let in by its address or its cookie, which another site's forms share.
    PROGRAM = auto()  # It sent the token itself.


class Gate:
    """Tells the household from strangers, and the page's own forms from other sites'."""

    def __init__(self, access: Access) -> None:
        self.access = access
        self.form_key = secrets.token_urlsafe(24)  # Never shown to a stranger.
        self._wrong: Counter[str | None] = Counter()
        self._wrong_since = monotonic()

    def is_ingress(self, request: web.Request) -> bool:
        """Tell whether Home Assistant's Supervisor sent this. No header can make it so."""
        return self.access.supervisor is not None and request.remote == self.access.supervisor

    def identify(self, request: web.Request) -> Caller:
        """Return who is asking. Refuse a request that was meant for another site."""
        access = self.access
        if self.is_ingress(request):
            return Caller.BROWSER
        if not access.answers_to(request.headers.get("Host", "")):
            text = "The page does not answer to this name. Use its address, or give --page-name."
            raise Refusal(HTTPStatus.MISDIRECTED_REQUEST, text)
        if access.is_open:
            if any(header in request.headers for header in _PROXY_HEADERS):
                text = f"Behind a proxy the page needs a token: {HOW_TO_GIVE_A_TOKEN}."
                raise Refusal(HTTPStatus.FORBIDDEN, text)
            return Caller.BROWSER
        if not access.token:
            return Caller.STRANGER
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            self.check_token(request, token)
            return Caller.PROGRAM
        began, _, seal = request.cookies.get(self.cookie, "").partition(".")
        signed_in = _same(seal, self._seal(began)) and time() < int(began) + SESSION_S
        return Caller.BROWSER if signed_in else Caller.STRANGER

    def check_token(self, request: web.Request, token: str) -> None:
        """Refuse a wrong token, and any from an address that has just tried too many."""
        if monotonic() > self._wrong_since + 60:
            self._wrong, self._wrong_since = Counter(), monotonic()
        if self._wrong[request.remote] >= WRONG_TOKENS_A_MINUTE:
            text = "There were too many wrong tokens. Try again in a minute."
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, text)
        if not (self.access.token and _same(token.strip(), self.access.token)):
            self._wrong[request.remote] += 1
            raise Refusal(HTTPStatus.UNAUTHORIZED, "That is not the page's token.")

    def check_change(self, request: web.Request, form_key: str | None) -> None:
        """Refuse a browser's change unless it comes from one of our own forms. JSON has no key.

        `Origin` would not do: Home Assistant's referrer policy makes it "null" under ingress.
        """
        if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
            raise Refusal(HTTPStatus.FORBIDDEN, "Another site may not make changes here.")
        if form_key is not None and not _same(form_key, self.form_key):
            text = "Nothing was changed, as the form is out of date. Reload the page and try again."
            raise Refusal(HTTPStatus.FORBIDDEN, text)

    @property
    def cookie(self) -> str:
        """The session's cookie. Ports share cookies, so each has a name of its own."""
        return f"tonttu-{self.access.port}"

    def start_session(self, request: web.Request, response: web.StreamResponse) -> None:
        """Sign a browser in. The cookie does not hold the token, and dies when that changes."""
        began = str(int(time()))
        response.set_cookie(
            self.cookie,
            f"{began}.{self._seal(began)}",
            max_age=SESSION_S,
            httponly=True,
            samesite="Lax",
            secure=request.headers.get("Origin", "").startswith("https:"),
        )

    def _seal(self, began: str) -> str:
        return hmac.new(_bytes(self.access.token or ""), _bytes(began), "sha256").hexdigest()


def _same(one: str, other: str) -> bool:
    return hmac.compare_digest(_bytes(one), _bytes(other))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
