"""`tonttu run`: run a real home, or a simulated one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tonttu.cli.init import CaFile, SecretFile, Url
from tonttu.cli.page import Host, PageName, PageTokenFile, Port
from tonttu.cli.showing import say
from tonttu.core import InputError, Place, write_files

if TYPE_CHECKING:
    from tonttu.live.service import Service
    from tonttu.web import Access

STORE, SIMULATED_STORE = Path("tonttu.db"), Path("tonttu-simulated.db")


def run(
    home_path: Annotated[
        Path | None,
        typer.Option("--home", help="The rooms. The page can make it.", show_default="home.toml"),
    ] = None,
    store_path: Annotated[
        Path | None,
        typer.Option("--store", help="Where it keeps all it knows.", show_default=str(STORE)),
    ] = None,
    url: Url = None,
    secret_file: SecretFile = None,
    ca_file: CaFile = None,
    simulate: Annotated[bool, typer.Option("--simulate", help="Run a simulated home.")] = False,
    speed: Annotated[
        float, typer.Option(min=1, max=3600, help="How many times as fast as life it is simulated.")
    ] = 60,
    host: Host = None,
    port: Port = 8099,
    page_token_file: PageTokenFile = None,
    page_name: PageName = None,
) -> None:
    """Connect to a home, learn it, and serve its page. Everything starts in shadow mode."""
    import asyncio
    import logging

    from tonttu.home.config import read_home
    from tonttu.live.connecting import open_link
    from tonttu.live.link import Link
    from tonttu.live.memory import freeze_imports
    from tonttu.live.service import Service
    from tonttu.live.simulated import SimulatedLink
    from tonttu.live.store import Store
    from tonttu.web import Access

    freeze_imports()
    access = Access.choose(host=host, port=port, token_file=page_token_file, names=page_name)
    store_path = store_path or (SIMULATED_STORE if simulate else STORE)
    link: Link
    if simulate:
        if url or home_path:
            raise InputError("--simulate has a home of its own, so it takes no --url or --home")
        home_path = Path(f"{store_path}.toml")
    else:
        home_path = home_path or Path("home.toml")
        home = read_home(home_path) if home_path.exists() else None
        link = open_link(
            home, url=url, secret_file=secret_file, ca_file=ca_file, folder=home_path.parent
        )
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("tonttu").setLevel(logging.INFO)
    with Store(store_path) as store:
        if store.get("simulated", simulate) != simulate:
            kind = "real" if simulate else "simulated"
            raise InputError(f"is a {kind} home's; give --store another file", Place(store_path))
        store.put("simulated", simulate)
        if simulate:
            link = simulated = SimulatedLink(speed=speed, after=store.get("alive", 0))
            if not home_path.exists():
                write_files({home_path: simulated.home_text})
        asyncio.run(_serve(Service(link, store, home_path), access))


async def _serve(service: "Service", access: "Access") -> None:
    import asyncio
    import signal

    from tonttu.web import serving

    async with serving(service, access) as address:
        say(f"The page is at {address}. Ctrl-C stops Tonttu and hands the home back.")
        running = asyncio.create_task(service.run())

        def stop() -> None:
            if not running.cancelling():
                running.cancel()

        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            if signal.getsignal(number) is not signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, stop)
        await asyncio.wait([running])
        if not running.cancelled():
            running.result()
