import pytest

from tonttu.core import InputError
from tonttu.core.xml_file import parse_xml, read_xml


def test_elements_know_their_place_and_match_in_any_case(tmp_path):
    text = '\n<?xml version="1.0" encoding="ISO-8859-1"?>\n<a Id="1">\n <b> ä &lt; </b></a>'
    (tmp_path / "a.xml").write_bytes(text.encode("latin-1"))
    root = read_xml(tmp_path / "a.xml")
    assert (root.get("ID"), root.one("B").text, root.one("b").place[1:]) == ("1", "ä <", (4, 2))
    with pytest.raises(InputError, match="<a> needs one <c>, but has 0"):
        root.one("c")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY word "text">]><a>&word;</a>', "entity 'word' is not supported"),
        ("<a>" * 100, "65 levels of nested elements is past the limit"),
        ("<a>\n</b>", "a.xml:2:3: not valid XML: mismatched tag"),
        ("", "not valid XML: no element found"),
    ],
)
def test_what_is_broken_or_past_a_limit_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_xml(text, "a.xml")
