import math

import numpy as np
import pytest

from tonttu.core import InputError, Limit, LimitError
from tonttu.core.documents import Format

LAMP = Format("tonttu lamp", ["watts"], ["about"], version=2, way_out="save it again")


def test_what_is_written_reads_back(tmp_path):
    fields = {"watts": np.array([1.5, np.inf]), "about": ["keittiö \ud800", math.inf]}
    LAMP.write(tmp_path / "lamp", fields)
    with LAMP.read(tmp_path / "lamp") as data:
        assert data == LAMP.data(fields | {"watts": [1.5, None]})


def test_an_earlier_version_is_given_to_the_reader():
    with LAMP.parse('{"format": "tonttu lamp", "version": 1, "watts": 5}') as data:
        assert data["version"] == 1


def test_what_could_not_be_read_again_is_not_written():
    with pytest.raises(LimitError):
        Format("tonttu lamp", size=Limit("bytes", 60)).text({"about": "x" * 60})


@pytest.mark.parametrize(
    ("rest", "fault"),
    [
        ('3, "watts": 5}', "a: has format version 3, and this release reads 2"),
        ("2}", "a: the key 'watts' is missing"),
        ('2, "Watts": 5}', "a: unknown key 'Watts'. Did you mean 'watts'?"),
        ('2, "watts": 5, "watts": 6}', "a: the key 'watts' is given twice in one object"),
        ('2, "watts": 5,}', "no comma may come before a closing bracket"),
        ('2,\n// Old.\n"watts": 5}', "a:2:1: not valid JSON: JSON has no comments"),
        ("2, 'watts': 5}", "text needs straight double quotes"),
        ('2, "watts": None}', "write true, false and null in lower case"),
        ('2, "watts": .5}', "a number needs a digit before its point"),
        ('2, "watts": [5', "the text ends too soon"),
        ('2, "watts": "five"}', "a: is a damaged tonttu lamp (could not convert"),
    ],
)
def test_a_fault_gets_its_place_its_cause_and_the_way_out(rest, fault):
    text = '{"format": "tonttu lamp", "version": ' + rest
    with pytest.raises(InputError, match=r"; save it again$") as caught, LAMP.parse(text, "a") as x:
        float(x["watts"])
    assert fault in str(caught.value)
