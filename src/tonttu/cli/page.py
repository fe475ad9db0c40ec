"""The options that say where the page listens and who may use it."""

from pathlib import Path
from typing import Annotated

import typer

_PANEL = "The page"

Host = Annotated[
    str | None,
    typer.Option(
        "--host",
        help="The address to listen on. Any but this machine's own needs a token.",
        show_default="127.0.0.1",
        rich_help_panel=_PANEL,
    ),
]
Port = Annotated[
    int,
    typer.Option("--port", min=0, max=65535, help="With 0, any free one.", rich_help_panel=_PANEL),
]
PageTokenFile = Annotated[
    Path | None,
    typer.Option(
        "--page-token-file",
        help="A file with the token that unlocks the page, in place of TONTTU_PAGE_TOKEN.",
        rich_help_panel=_PANEL,
    ),
]
PageName = Annotated[
    list[str] | None,
    typer.Option(
        "--page-name",
        help="A host name that browsers reach the page by, as behind a proxy. May be repeated.",
        rich_help_panel=_PANEL,
    ),
]
