"""What surrounds every page: the menu, the pause switch, and word of what was just done."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from tonttu.home.rules.facts import spoken
from tonttu.live.service import Service
from tonttu.web.section import Section, Visit, link
from tonttu.web.wording import MODES, Clock, amount, heading

_MOST_SAID = 32


class Frame:
    """Fills in the templates. Whatever they are given is escaped."""

    def __init__(self, service: Service, sections: Sequence[Section], form_key: str) -> None:
        self._service, self._sections, self._form_key = service, sections, form_key
        self._said: dict[str, str] = {}  # Kept here, so that a link cannot put words in our mouth.
        self._templates = Environment(
            loader=PackageLoader("tonttu.web"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.filters |= {"amount": amount, "heading": heading, "named": self._named}
        self._templates.globals |= {"link": link, "spoken": spoken, "MODES": MODES}

    def page(
        self,
        section: Section,
        path: str,
        visit: Visit,
        values: Mapping[str, Any] | None,
        *,
        signed_in: bool,
    ) -> str:
        """Return a section's page, given the values that its template needs, or else the frame."""
        service = self._service
        query = [(key, visit.text(key)) for key in visit.fields if key != "said"]
        template = "frame" if values is None else path or "rooms"
        return self._templates.get_template(f"{template}.html").render(
            menu=[
                (one.title, link(next(iter(one.pages))), one is section, one.waiting(service))
                for one in self._sections
                if one.pages and one.shown(service)
            ],
            health=service.health(),
            home=service.home,
            clock=Clock.of(service),
            here=_address(path, query),
            form_key=self._form_key,
            said=self._said.get(visit.text("said"), ""),
            signed_in=signed_in,
            simulated=service.store.get("simulated"),
            **values or {},
        )

    def failure(self, text: str, status: int) -> str:
        """Return a page that says why a request failed. It holds nothing of the home."""
        return self._templates.get_template("failure.html").render(text=text, status=status)

    def after(self, address: str, text: str) -> str:
        """Return the address of one of our pages that will say `text`. Any other leads home."""
        path, _, query = address.removeprefix("./").partition("?")
        if not any(path in section.pages for section in self._sections):
            path = query = ""
        self._said[key := secrets.token_hex(4)] = text
        if len(self._said) > _MOST_SAID:
            del self._said[next(iter(self._said))]
        return _address(path, [*parse_qsl(query), ("said", key)])

    def _named(self, entity_id: str) -> str:
        entity = self._service.core.entities.get(entity_id)
        return (entity and entity.name) or entity_id


def _address(path: str, query: list[tuple[str, str]]) -> str:
    return f"./{path}?{urlencode(query)}".removesuffix("?")
