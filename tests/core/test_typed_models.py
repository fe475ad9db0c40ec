"""Slips in typing a model give the clean file's result, or a message that names them."""

import re
from pathlib import Path

import pytest

from tonttu import networks, pomdp
from tonttu.core import InputError, read_text
from tonttu.trees import read_table

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def changed(tmp_path):
    def write(name, change):
        (tmp_path / name).write_text(change(read_text(SAMPLES / name)), "utf-8")
        return tmp_path / name

    return write


def test_a_pomdp_may_be_in_capitals(changed):
    clean, model = pomdp.read(SAMPLES / "door.pomdp"), pomdp.read(changed("door.pomdp", str.upper))
    assert model.start.tolist() == clean.start.tolist()
    assert model.rewards.tolist() == clean.rewards.tolist()


def test_a_list_with_commas_is_named_in_a_pomdp(changed):
    with pytest.raises(InputError, match="the states need spaces between them"):
        pomdp.read(changed("door.pomdp", lambda text: text.replace("open shut", "open, shut")))


@pytest.mark.parametrize("name", ["hall.bif", "umbrella.xml"])
def test_decimal_commas_are_named_in_a_network(changed, name):
    with pytest.raises(InputError, match="write them with decimal points"):
        networks.read(changed(name, lambda text: re.sub(r'(?<!")0\.', "0,", text)))


def test_arff_rows_may_have_tabs_and_a_stray_quote_loses_nothing(changed):
    tabbed = changed("lamps.arff", lambda text: re.sub(r",(?=\S)", "\t", text))
    assert read_table(tabbed) == read_table(SAMPLES / "lamps.arff")
    with pytest.raises(InputError, match="has no value \"'hall's'\""):
        read_table(changed("lamps.arff", lambda text: text + "'hall's',1,no"))
