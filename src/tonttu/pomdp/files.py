"""Reading and writing models."""

from os import PathLike
from pathlib import Path

from tonttu.core import InputError, Limit, Place, blamed_on, read_text, write_files
from tonttu.core.xml_file import parse_xml
from tonttu.pomdp import cassandra, pomdpx
from tonttu.pomdp.model import POMDP

MODEL_SIZE = Limit("bytes", 2**28)


def read(path: str | PathLike[str], *, discount: float | None = None) -> POMDP:
    """Read a .pomdp or a .pomdpx file, whatever its name. `discount` replaces the file's own."""
    with blamed_on(path):
        text = read_text(path, limit=MODEL_SIZE)
        if text.lstrip().startswith("<"):
            return pomdpx.parse(parse_xml(text, path), discount)
        return cassandra.parse(text, path, discount)


def write(model: POMDP, path: str | PathLike[str]) -> None:
    """Write Cassandra's format. Where it cannot spell a name, all of that kind become numbers."""
    if Path(path).suffix.lower() == ".pomdpx":
        raise InputError("POMDPX is read but not written; name a .pomdp file", Place(path))
    write_files({Path(path): cassandra.text(model)})
