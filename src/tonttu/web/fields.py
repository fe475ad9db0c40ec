"""A request's fields, from its query, its form or its JSON."""

import json
from urllib.parse import parse_qs

from aiohttp import web

from tonttu.core import InputError

MOST_BYTES = 2**20
MOST_FIELDS = 5000


def is_call(request: web.Request) -> bool:
    """Tell whether this is a program's JSON, which browsers let no other site send to us."""
    return request.path.startswith("/api/") and request.content_type == "application/json"


async def read_fields(request: web.Request) -> dict[str, list[str]]:
    """Return each field's values, as text."""
    sent = request.method == "POST"
    try:
        text = (await request.read()).decode() if sent else request.rel_url.raw_query_string
        if not (sent and is_call(request)):
            return parse_qs(text, keep_blank_values=True, max_num_fields=MOST_FIELDS)
        return {key: [str(value)] for key, value in json.loads(text or "{}").items()}
    except (ValueError, AttributeError, RecursionError):
        wanted = "a JSON object" if is_call(request) else f"a form of up to {MOST_FIELDS} fields"
        raise InputError(f"the request should be {wanted}, in UTF-8") from None
