import csv
import os
from contextlib import nullcontext

import pytest

from tonttu.core import InputError, Limit, LimitError, csv_cell, read_text, write_files

WESTERN = ["Küche", "keittiö", "salle à manger", "baño", "Søverom", "ÅÄÖ", "€", "½", "“snug”", ""]
FORMS = ["{}", '[rooms."{}"]\n', "# coding: latin-1 {}\n", "light.a,on\n" * 3000 + "{}\n"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_comes_back_as_it_was_saved(tmp_path, encoding):
    names = WESTERN if encoding == "cp1252" else [*WESTERN, "Кухня", "厨房", "🛏", "Kuchyň"]
    for text in (form.format(name) for form in FORMS for name in names):
        (tmp_path / "a").write_bytes(text.encode(encoding))
        assert read_text(tmp_path / "a") == text


def test_every_line_ending_becomes_a_newline(tmp_path):
    (tmp_path / "a").write_bytes(b"a\r\nb\rc\n")
    assert read_text(tmp_path / "a") == "a\nb\nc\n"


def test_binary_missing_and_oversized_files_are_refused(tmp_path):
    (tmp_path / "a").write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match="is not text"):
        read_text(tmp_path / "a")
    with pytest.raises(InputError, match="cannot be read"):
        read_text(tmp_path / "b")
    with pytest.raises(LimitError, match="256 bytes is past the limit of 10"):
        read_text(tmp_path / "a", limit=Limit("bytes", 10))


def test_a_pipe_is_read_whole_and_within_the_limit():
    for limit, outcome in (30, nullcontext()), (20, pytest.raises(LimitError)):
        source, sink = os.pipe()
        os.write(sink, b"on,off\n" * 3)
        os.close(sink)
        with outcome:
            assert read_text(f"/dev/fd/{source}", limit=Limit("bytes", limit)) == "on,off\n" * 3
        os.close(source)


def test_no_file_is_replaced_if_another_cannot_be_written(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(InputError, match="cannot be written"):
        write_files({tmp_path / "a": "new", tmp_path / "nowhere" / "b": "new"})
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_cells_are_read_back_whole_and_never_as_formulas():
    cells = map(csv_cell, ['a,"b"\nc', "=1+1", " @x", "-1+A1", "-3.5"])
    assert next(csv.reader([",".join(cells)])) == ['a,"b"\nc', "'=1+1", "' @x", "'-1+A1", "-3.5"]
