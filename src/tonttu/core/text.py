"""Reading users' text files, and writing files whole or not at all."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from tonttu.core.errors import InputError, Place
from tonttu.core.limits import Limit

FILE_SIZE = Limit("bytes", 2**30)


def read_text(path: str | os.PathLike[str], *, limit: Limit = FILE_SIZE) -> str:
    """Return a file's text, in whichever encoding it was saved, with "\\n" ending each line."""
    from charset_normalizer import from_bytes

    try:
        limit.check(Path(path).stat().st_size, Place(path))
        with Path(path).open("rb") as file:
            data = file.read(limit.most + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", Place(path)) from None
    limit.check(len(data), Place(path))  # A pipe has no size until it has been read.
    text = from_bytes(data).best()
    if text is None:
        raise InputError("is not a text file", Place(path))
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def write_files(texts: Mapping[Path, str]) -> None:
    """Write each text as UTF-8. No file is replaced until all the texts are on disk."""
    drafts: dict[Path, Path] = {}
    try:
        for path, text in texts.items():
            if path.exists() and not path.is_file():  # A pipe or a device is not ours to replace.
                path.write_text(text, encoding="utf-8", newline="")
                continue
            target = path.resolve()
            drafts[target] = draft = target.with_name(f".{target.name}.{os.getpid()}.part")
            with draft.open("w", encoding="utf-8", newline="") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", Place(path)) from None
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()
