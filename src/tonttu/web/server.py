"""Serving the sections, behind the gate."""

import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from ipaddress import ip_address

from aiohttp import web
from yarl import URL

from tonttu.core import InputError
from tonttu.live.service import Service
from tonttu.web.access import Access
from tonttu.web.section import Section
from tonttu.web.sections import SECTIONS
from tonttu.web.site import Site


@asynccontextmanager
async def serving(
    service: Service, access: Access, *, sections: Iterable[Section] = SECTIONS
) -> AsyncIterator[str]:
    """Serve the page while the block runs, and yield its address."""
    runner = web.AppRunner(
        Site(service, access, sections).application(), access_log=None, shutdown_timeout=2
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, access.host, access.port).start()
        except (OSError, UnicodeError) as error:
            code = getattr(error, "errno", None) or 0
            cause = os.strerror(code).lower() if code > 0 else "there is no such address"
            fault = f"the page cannot listen on {access.host!r}, port {access.port}: {cause}"
            raise InputError(f"{fault}; give another --host or --port") from None
        host, port = runner.addresses[0][:2]
        host = "localhost" if ip_address(host).is_unspecified else host
        yield str(URL.build(scheme="http", host=host, port=port, path="/"))
    finally:
        await runner.cleanup()
