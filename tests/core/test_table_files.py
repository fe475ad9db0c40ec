"""A table as people save it gives the clean table, or a message that names the cause."""

import random
import re

import pytest

from tonttu.core import InputError
from tonttu.trees import read_table

TABLE = {
    "room": ["hall", "living room", "hall", "living room"],
    "lux": [3, 1200, None, 40],
    "warmth": [20.5, -3.25, 19, 21.125],
    "lamp": ["on", "off", "off", "on"],
}
HEADER = "room,lux,warmth,lamp\n"
BODY = "hall,3,20.5,on\nliving room,1200,-3.25,off\nhall,,19,off\nliving room,40,21.125,on\n"
CLEAN = HEADER + BODY
HOURS = [f"{hour}{half}" for half in ("am", "pm") for hour in range(1, 13)]

ABOVE = ["", "Lamps\n", "Lamps,,,\n\n", "Saved,5 March,by Aino,\n", "Device,7,,\n", "# a, b\n"]
ABOVE += ["Where,Sensors,,Output\n", "sep=,\n"]
UNDER = [
    "",
    ",lx,°C,\n",
    ",-,-,\n",
    "-,[lx],(deg C),-\n",
    "text,real,real,text\n,lx,C,\n",
    "---,--,--,---\n",
]
BELOW = ["", "Total,1243,57.375,\n", "\nSum:,1243,,\nAverage,414,14.3,\n", ",1243,57.375,\n"]
BELOW += ["Summe,,57.375,\n", "Source: the hub,,,\n", "From the hub\n", ",,,\n \n", HEADER]
SPELLINGS = [
    {},
    {"-3.25": "(3.25)", "hall,,": "hall,#DIV/0!,"},
    {"-3.25": "3.25-", "hall,,": "HALL ,unavailable,"},
    {"-3.25": "\N{MINUS SIGN}3.25", "hall,,": "hall,-,", "1200": "1 200"},
    {"living room,40": "living\N{NO-BREAK SPACE}room,\N{FULLWIDTH DIGIT FOUR}0"},
    {"20.5,": "20.5 °C,", "3.25,": "3.25 °C,", "19,": "19 °C,", "21.125,": "21.125°C,"},
]
LAYOUTS = [
    lambda text: text,
    lambda text: text.replace(",", ";").replace(".", ","),
    lambda text: text.replace(",", "\t").replace(".", ",").replace("\n", "\r\n"),
    lambda text: re.sub("(?m)^(.+)$", r"|\1|", text.replace(",", " | ")),
    lambda text: re.sub("(?m)^(.+)$", r'"\1"', text),
    lambda text: text.replace("\n", ";;\n"),
    lambda text: re.sub("([^,\n]+)", r'"\1"', text),
]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text):
        (tmp_path / "t").write_bytes(text.encode())
        return read_table("t")

    return read


def test_any_mix_of_titles_units_totals_spellings_and_separators_gives_the_clean_table(read):
    rng = random.Random(0)
    for _ in range(150):
        body = BODY
        for old, new in rng.choice(SPELLINGS).items():
            body = body.replace(old, new)
        text = rng.choice(ABOVE) + HEADER + rng.choice(UNDER) + body + rng.choice(BELOW)
        assert read(text := rng.choice(LAYOUTS)(text)) == TABLE, text


@pytest.mark.parametrize(
    ("text", "column", "cells"),
    [
        ("op,x\nadd,1\nadd,2\nsum,7\n", "op", ["add", "add", "sum"]),
        ("op,x\nadd,1\nadd,2\nsum,3\n", "op", ["add", "add"]),
        ("grade,x,y\naverage,,a\ngood,1,b\naverage,2,a\n", "x", [None, 1, 2]),
        ("room,x,y\nhall,1,a\nhall total,1,\nshed,2,a\nshed total,2,\n", "x", [1, 2]),
        ("land,1990,2000,2010\nFinland,4,5,6\nNorway,7,8,9\n", "2000", [5, 8]),
        ("smoker,ill\nsmoker,yes\nnon-smoker,no\nsmoker,no\n", "ill", ["yes", "no", "no"]),
        ("Device,hub\n\nlux,lamp\n3,on\n4,off\n", "lux", [3, 4]),
        ("flat,y\n12a,on\n14a,off\n", "flat", ["12a", "14a"]),
        ("pet,y\nnone,on\ncat,off\n", "pet", ["none", "cat"]),
        ("pet,y\nnone,on\nunknown,off\n", "pet", ["none", "unknown"]),
        ("cost,y\n$1.50,on\n-$2.00,off\n", "cost", [1.5, -2]),
        ("x,tags\n1,a;b\n2,b;c\n3,a;b\n", "tags", ["a;b", "b;c", "a;b"]),
        ("a;b;c\n1;0,5;1.5\n350;1,5;2.125\n", "c", [1.5, 2.125]),
        ("a;b\n1.200;0,5\n350;1,5\n", "a", [1200, 350]),
        ("a,b,c\n+,-,+\n-,-,-\n-,+,+\n", "a", ["+", "-", "-"]),
        ("1h,24h,7d\n3,5,8\n4,6,9\n", "24h", [5, 6]),
        ("900.5,950,ripe\n1,2,no\n3,4,no\n5,6,yes\n7,8,yes\n", "950", [2, 4, 6, 8]),
        ("t,fan,note\n20,off,\n31,max,\n33,max,\n", "fan", ["off", "max", "max"]),
        ("name,age,cm\nAnn,30,170\nMax,25,\nBob,41,180\n", "age", [30, 25, 41]),
        ("score,grade\n10,low\n30,high\n20,average\n", "score", [10, 30, 20]),
        ("kind,x,y\ntotal,1,\npart,2,a\ntotal,2,\n", "x", [1, 2, 2]),
        ("size,kids\nbig,3 or more\nsmall,1\nmid,2\n", "kids", ["3 or more", "1", "2"]),
        ("room,lamp\nhall,on\nliving room,\n", "lamp", ["on", None]),
        ("a,b,y\n1,5,0\n2,7,1\n3,,1\n", "a", [1, 2, 3]),
        ("# by the logger, version 2\nlux,lamp\n0,on\n9,off\n", "lux", [0, 9]),
        ("Lamps, by room\nlux,lamp\n0,on\n9,off\n", "lux", [0, 9]),
        ("# of rooms,lamp\n1,on\n2,off\n", "# of rooms", [1, 2]),
        ("grade,y\n3-,a\n3,a\n(2),b\n", "grade", ["3-", "3", "(2)"]),
        ("p,q\n+,-\n---,-\n", "p", ["+", "---"]),
        ("land,2021,2020\nFinland,4000,5\nNorway,7,8\n", "2020", [5, 8]),
        ("rain,hat\nrain,hat\ndry,hat\nrain,none\n", "rain", ["rain", "dry", "rain"]),
        ("item;note\nlamp;\nfan;\ntv;\nbulb;old\n", "note", [None, None, None, "old"]),
        ("w;note\n1,5;\n2,5;\n3,5;\n4,5;old\n", "w", [1.5, 2.5, 3.5, 4.5]),
        ("at,y\n" + "".join(f"{x},a\n" for x in HOURS), "at", HOURS),
        ("a,b\nx,-\n-,-\ny,1\n", "b", [None, None, 1]),
    ],
)
def test_what_only_looks_like_a_total_a_unit_or_a_number_is_kept(read, text, column, cells):
    assert read(text)[column] == cells


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (BODY, "t:1: the first row must name the columns"),
        ("Lamps\n" + BODY, "t:2: the first row must name the columns"),
        ("5.1,3.5,rare\n4.9,3,on\n4.7,3.2,on\n", "t:1: the first row must name the columns"),
        ("x,y\n1,a\nfoo,b\n2,a\n3,b\n", "t:3: column 'x' holds numbers, but 'foo' is not one"),
        (CLEAN + "Total,99,,\n", "t:6: the row 'Total' does not add up"),
        ("id,x\nA,<0.1\nB,0.4\nC,0.7\nD,1.2\nE,2\nF,3\n", "t:2: column 'x' holds numbers, but"),
        ("1,2,3\n4,5,6\n", "t:1: the first row must name the columns"),
        ("Aino,3.5,7\nOlli,2,9\n", "t:1: the first row must name the columns"),
        ("lux;lamp\n350;on\n1.200;off\n", "t:3: '1.200' could be 1200 or 1.200"),
        ("power,y\n1.5 kW,on\n900 W,off\n", "t:3: column 'power' has both '1.5 kW' and '900 W'"),
        ("lux lamp\n3 on\n", "t: is empty, or has only one column"),
        ("{\\rtf1 lux,lamp}", "t: is rich text"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(read, text, fault):
    with pytest.raises(InputError, match=re.escape(fault)):
        read(text)
