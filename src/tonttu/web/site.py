"""Routing: from a request, through the gate, to a section's function and back."""

import logging
from collections.abc import Iterable
from functools import partial
from http import HTTPStatus
from importlib.resources import files

from aiohttp import web
from aiohttp.typedefs import Handler

from tonttu.core import TonttuError
from tonttu.live.service import Service
from tonttu.web.access import Access
from tonttu.web.fields import MOST_BYTES, is_call, read_fields
from tonttu.web.frame import Frame
from tonttu.web.gate import Caller, Gate, Refusal
from tonttu.web.section import Act, Section, Show, Visit, link
from tonttu.web.wording import sentence

log = logging.getLogger("tonttu")
_ASSETS = {
    "look.css": ("tonttu.home.report", "text/css"),
    "page.css": ("tonttu.web", "text/css"),
    "page.js": ("tonttu.web", "text/javascript"),
    "icon.svg": ("tonttu.web", "image/svg+xml"),
}
_PUBLIC = {f"/{path}" for path in ("health", "sign-in", *_ASSETS)}
_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors "
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Server": "Tonttu",
}
_HEADERS_BY_STATUS: dict[int, dict[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Refresh": "2"},
}


class Site:
    """The page of one service."""

    def __init__(self, service: Service, access: Access, sections: Iterable[Section]) -> None:
        self._service, self._sections = service, list(sections)
        self._gate = Gate(access)
        self._frame = Frame(service, self._sections, self._gate.form_key)

    def application(self) -> web.Application:
        """Return all the routes, each behind the gate."""
        app = web.Application(middlewares=[self._guard], client_max_size=MOST_BYTES)
        add = app.router.add_route
        for section in self._sections:
            for path, show in section.pages.items():
                app.router.add_get(f"/{path}", partial(self._page, section, path, show))
            for path, act in section.actions.items():
                add("POST", f"/{path}", partial(self._action, act))
            for (method, path), call in section.calls.items():
                add(method, f"/api/{path}", partial(self._call, call))
        for name, (package, kind) in _ASSETS.items():
            text = files(package).joinpath(name).read_text(encoding="utf-8")
            app.router.add_get(f"/{name}", partial(_asset, text, kind))
        app.router.add_get("/health", self._health)
        add("POST", "/sign-in", self._sign_in)
        add("POST", "/sign-out", self._sign_out)
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            caller = self._gate.identify(request)
            if request.path not in _PUBLIC:
                await self._admit(request, caller)
            response = await handler(request)
        except Refusal as refusal:
            response = self._failure(request, refusal.status, str(refusal))
        except TonttuError as error:
            response = self._failure(request, HTTPStatus.BAD_REQUEST, sentence(error))
        except web.HTTPException as error:
            response = self._failure(request, error.status, sentence(error.reason.lower()))
        except Exception:  # The home goes on whatever the page does, and its owner is told.
            log.exception("The page failed at %r", request.path)
            text = "Tonttu has a fault of its own here. Its log has the details."
            response = self._failure(request, HTTPStatus.INTERNAL_SERVER_ERROR, text)
        framed_by = "'self'" if self._gate.is_ingress(request) else "'none'"
        response.headers.update({**_HEADERS, "Content-Security-Policy": _POLICY + framed_by})
        return response

    async def _admit(self, request: web.Request, caller: Caller) -> None:
        if caller is Caller.STRANGER and not self._gate.access.token:
            raise Refusal(HTTPStatus.FORBIDDEN, "Open the page from Home Assistant.")
        if caller is Caller.STRANGER:
            raise Refusal(HTTPStatus.UNAUTHORIZED, "Give the page's token to go on.")
        if request.method not in ("GET", "HEAD") and caller is Caller.BROWSER:
            key = None if is_call(request) else (await self._visit(request)).text("key")
            self._gate.check_change(request, key)
        # Until then the home seems to have no rooms, and a form would overwrite the real ones.
        if not self._service.started.is_set():
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "Tonttu is starting.")

    async def _visit(self, request: web.Request) -> Visit:
        return Visit(self._service, await read_fields(request))

    async def _page(
        self, section: Section, path: str, show: Show, request: web.Request
    ) -> web.Response:
        visit = await self._visit(request)
        signed_in = self._gate.cookie in request.cookies and not self._gate.access.is_open
        # A page with nothing live of its own refreshes its frame alone, which costs far less.
        values = None if request.headers.get("Tonttu-Only") == "frame" else await show(visit)
        return _html(self._frame.page(section, path, visit, values, signed_in=signed_in))

    async def _action(self, act: Act, request: web.Request) -> web.Response:
        visit = await self._visit(request)
        done = await act(visit)
        return _go_to(self._frame.after(done.then or visit.text("back"), done.text))

    async def _call(self, call: Show, request: web.Request) -> web.Response:
        return web.json_response(await call(await self._visit(request)))

    async def _health(self, request: web.Request) -> web.Response:
        """Tell anyone whether all is well, and the household the rest."""
        health = self._service.health()
        health = health._replace(ok=health.ok and self._service.started.is_set())
        told = {**health._asdict(), "notices": [notice._asdict() for notice in health.notices]}
        if self._gate.identify(request) is Caller.STRANGER:
            told = {"ok": health.ok}
        return web.json_response(told, status=200 if health.ok else HTTPStatus.SERVICE_UNAVAILABLE)

    async def _sign_in(self, request: web.Request) -> web.Response:
        visit = await self._visit(request)
        response = _go_to(link(""))
        if self._gate.access.token:
            self._gate.check_token(request, visit.text("token"))
            self._gate.start_session(request, response)
        return response

    async def _sign_out(self, _: web.Request) -> web.Response:
        response = _go_to(link(""))
        response.del_cookie(self._gate.cookie)
        return response

    def _failure(self, request: web.Request, status: int, text: str) -> web.Response:
        if request.path.startswith("/api/") or request.path == "/health":
            response = web.json_response({"error": text}, status=status)
        else:
            response = _html(self._frame.failure(text, status), status)
        response.headers.update(_HEADERS_BY_STATUS.get(status, {}))
        return response


async def _asset(text: str, kind: str, _: web.Request) -> web.Response:
    return web.Response(text=text, content_type=kind)


def _html(text: str, status: int = 200) -> web.Response:
    body = text.encode(errors="replace")  # A name from the home may hold half a character.
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")


def _go_to(address: str) -> web.Response:
    return web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": address})
