"""Reading XML within limits, with each element's place. Nothing outside the file is opened."""

from dataclasses import dataclass, field
from os import PathLike
from xml.parsers import expat

from tonttu.core.errors import InputError, Place
from tonttu.core.limits import Limit
from tonttu.core.text import read_text

XML_SIZE = Limit("bytes", 2**28)
XML_DEPTH = Limit("levels of nested elements", 64)
XML_ELEMENTS = Limit("elements", 2**21)


@dataclass(slots=True)
class Element:
    """An XML element. `text` is its own, without the white space around it."""

    tag: str
    attributes: dict[str, str]
    place: Place
    text: str = ""
    children: list["Element"] = field(default_factory=list)

    def all(self, *tags: str) -> list["Element"]:
        """Return the children with any of these tags, in any letter case."""
        wanted = {tag.casefold() for tag in tags}
        return [child for child in self.children if child.tag.casefold() in wanted]

    def one(self, tag: str) -> "Element":
        """Return the only child with this tag, or raise `InputError`."""
        if len(found := self.all(tag)) != 1:
            raise InputError(f"<{self.tag}> needs one <{tag}>, but has {len(found)}", self.place)
        return found[0]

    def get(self, attribute: str, default: str = "") -> str:
        """Return an attribute whose name may be in any letter case."""
        wanted = attribute.casefold()
        return next((v for k, v in self.attributes.items() if k.casefold() == wanted), default)


def read_xml(path: str | PathLike[str]) -> Element:
    """Return the root element of a file."""
    return parse_xml(read_text(path, limit=XML_SIZE), path)


def parse_xml(text: str, path: str | PathLike[str]) -> Element:
    """Return the root element of `text`, which errors place in `path`.

    >>> child = parse_xml("<a>\\n<b> 1 </b></a>", "a.xml").one("B")
    >>> print(child.place, child.text)
    a.xml:2:1 1
    """
    XML_ELEMENTS.check(text.count("<") - text.count("</"), Place(path))
    parser = expat.ParserCreate()
    top = Element("", {}, Place(path))
    opened: list[tuple[Element, list[str]]] = [(top, [])]
    body = text.lstrip()
    skipped = text.count("\n", 0, len(text) - len(body))

    def here() -> Place:
        return Place(path, parser.CurrentLineNumber + skipped, parser.CurrentColumnNumber + 1)

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag, attributes, here())
        XML_DEPTH.check(len(opened), element.place)
        opened[-1][0].children.append(element)
        opened.append((element, []))

    def end(_: str) -> None:
        element, parts = opened.pop()
        element.text = "".join(parts).strip()

    def refuse(name: str, *_: object) -> None:
        raise InputError(f"the entity {name!r} is not supported; write its text in place", here())

    parser.buffer_text = parser.specified_attributes = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda data: opened[-1][1].append(data)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        raise InputError(f"not valid XML: {expat.ErrorString(error.code)}", here()) from None
    return top.children[0]
