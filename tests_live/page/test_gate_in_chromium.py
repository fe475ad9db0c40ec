"""The page's locks as a browser meets them. The other sites are the tests' own, on loopback."""

from contextlib import contextmanager

import aiohttp
from aiohttp import web
from playwright.sync_api import expect

from tests.web.flat import ENTITIES, TOKEN

SUPERVISOR, BASE = "127.0.0.2", "/api/hassio_ingress/abc"


@contextmanager
def other_site(flat, handler):
    async def start():
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handler)
    runner = web.AppRunner(app)
    flat.do(start())
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/"
    finally:
        flat.do(runner.cleanup())


def test_the_token_is_asked_for_once(start, visit):
    page = visit(start(token=TOKEN).url)
    for token, shown in ("a wrong one", "That is not the page's token."), (TOKEN, "Living room"):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_text(shown)).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_another_site_can_neither_send_a_form_nor_frame_the_page(flat, visit):
    async def handler(request):
        form = f'<form method="post" action="{flat.url}pause"><button name="paused" value="yes">'
        return web.Response(
            text=f'<iframe src="{flat.url}"></iframe>{form}', content_type="text/html"
        )

    with other_site(flat, handler) as url:
        page = visit(url)
        assert "Living room" not in page.frames[1].content()
        page.get_by_role("button").click()
        expect(page.get_by_role("alert")).to_have_text("Another site may not make changes here.")
    assert not flat.service.core.paused


def test_a_name_with_markup_is_shown_as_typed_after_a_refresh_too(start, visit):
    name = '<img src=x onerror="document.title=1">'
    flat = start(entities=[entity._replace(name=name) for entity in ENTITIES])
    page = visit(f"{flat.url}timeline")
    flat.change("binary_sensor.hall_motion", "on")
    expect(page.get_by_text(name)).to_be_visible()
    expect(page.locator("main img")).to_have_count(0)


def test_it_works_in_a_frame_under_ingress(start, visit):
    flat, strays = start(supervisor=SUPERVISOR), []

    async def ingress(request):
        """Pass a request on as Home Assistant and its Supervisor do."""
        if not request.path.startswith(f"{BASE}/"):
            strays.append(request.path)
            return web.Response(text=f'<iframe src="{BASE}/"></iframe>', content_type="text/html")
        added = {"X-Ingress-Path": BASE, "X-Forwarded-For": "127.0.0.1"}
        connector = aiohttp.TCPConnector(local_addr=(SUPERVISOR, 0))
        async with aiohttp.ClientSession(connector=connector) as session:
            reply = await session.request(
                request.method,
                flat.url + request.path.removeprefix(f"{BASE}/"),
                params=request.query,
                headers={**request.headers, **added},
                data=await request.read(),
                allow_redirects=False,
            )
            headers = {**reply.headers, "Referrer-Policy": "no-referrer"}
            return web.Response(status=reply.status, body=await reply.read(), headers=headers)

    with other_site(flat, ingress) as url:
        page = visit(url)
        frame = page.frame_locator("iframe")
        frame.get_by_role("link", name="Hall").click()
        frame.get_by_role("link", name="Full control").click()
        frame.get_by_role("button", name="Set to full control").click()
        expect(frame.get_by_role("status")).to_have_text("Hall is now set to full control.")
        flat.change("binary_sensor.hall_motion", "on")
        expect(frame.get_by_text("Why is the light on?")).to_be_visible()
        page.close()
    assert set(strays) <= {"/", "/favicon.ico"}
