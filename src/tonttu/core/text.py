"""Reading users' text files, and writing files whole or not at all."""

import math
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from tonttu.core.errors import InputError, Place
from tonttu.core.limits import Limit

FILE_SIZE = Limit("bytes", 2**30)
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # The first that fits is taken.
_NOT_TEXT = {
    b"PK\x03\x04": "is a workbook or a zip archive; save the sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "is a workbook or a document; save it as CSV or text",
    b"{\\rtf1": "is rich text; save it as plain text",
    b"\x1f\x8b": "is compressed; unpack it first",
}


def read_text(path: str | os.PathLike[str], *, limit: Limit = FILE_SIZE) -> str:
    """Return a file's text, from UTF-8, UTF-16 or Windows-1252, with "\\n" ending each line."""
    from charset_normalizer import from_bytes

    try:
        limit.check(size := Path(path).stat().st_size, Place(path))
        with Path(path).open("rb") as file:
            # Asking for the limit in one call would reserve that much memory.
            data = file.read(size + 1)
            while size < len(data) <= limit.most and (more := file.read(len(data))):
                data += more
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", Place(path)) from None
    limit.check(len(data), Place(path))  # A pipe has no size until it has been read.
    for magic, fault in _NOT_TEXT.items():
        if data.startswith(magic):
            raise InputError(fault, Place(path))
    # Left to judge by how natural the text looks, the library garbles one short file in six.
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, steps=1, chunk_size=8)
    text = str(min(readings, key=lambda match: _ENCODINGS.index(match.encoding), default="\0"))
    if "\0" in text:
        raise InputError("is not text in UTF-8, UTF-16 or Windows-1252", Place(path))
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def write_files(texts: Mapping[Path, str | bytes]) -> None:
    """Write each file, text as UTF-8. No file is replaced until all the texts are on disk."""
    drafts: dict[Path, Path] = {}
    try:
        for path, text in texts.items():
            content = text.encode() if isinstance(text, str) else text
            if path.exists() and not path.is_file():  # A pipe or a device is not ours to replace.
                path.write_bytes(content)
                continue
            target = path.resolve()
            drafts[target] = draft = target.with_name(f".{target.name}.{os.getpid()}.part")
            with draft.open("wb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    except UnicodeEncodeError as error:
        fault = f"cannot be written: {error.object[error.start]!r} is no character"
        raise InputError(fault, Place(path)) from None
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", Place(path)) from None
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()
