"""Calling the running service from the command line."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from tonttu.core import InputError, read_text

PAGE_URL = "http://127.0.0.1:8099"
PageUrl = Annotated[str, typer.Option("--url", help="Where 'tonttu run' has its page.")]


class Api:
    """The service's API. With no proxy and no redirects, the token goes only there."""

    def __init__(self, url: str, token_file: Path | None, *, timeout_s: float = 10) -> None:
        from tonttu.home.connections import checked_url

        token = read_text(token_file) if token_file else os.environ.get("TONTTU_PAGE_TOKEN", "")
        self._token, self._timeout_s = token.strip(), timeout_s
        if not (self._token.isascii() and self._token.isprintable()):
            raise InputError("the page's token should be one line of ASCII text")
        self._url = checked_url(url, ("http", "https"))

    def ask(self, path: str, body: object = None) -> dict[str, Any]:
        """Return the answer to a GET, or with a `body` to a POST."""
        from http.client import HTTPConnection, HTTPException, HTTPSConnection
        from urllib.parse import urlsplit

        parts, headers = urlsplit(self._url), {"Content-Type": "application/json"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        connection = kind(parts.netloc, timeout=self._timeout_s)
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
        try:
            connection.request(method, f"{parts.path}/api/{path}", data, headers)
            response = connection.getresponse()
            answer = dict(json.loads(response.read()))
        except (OSError, HTTPException) as error:
            fault = f"nothing answers at {self._url} ({error})"
            raise InputError(f"{fault}; start 'tonttu run', or give its --url") from None
        except (ValueError, TypeError):
            raise InputError(f"what answers at {self._url} is not Tonttu's page") from None
        finally:
            connection.close()
        if response.status != 200:
            raise InputError(str(answer.get("error", f"the page answered {response.status}")))
        return answer
