from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from tonttu.core import InputError
from tonttu.home.history import read_history

OSLO = ZoneInfo("Europe/Oslo")
HEADER = "entity_id,state,last_changed\n"
NOON = "2026-03-05T12:00:00.000Z"
ROWS = [
    (datetime(2026, 3, 5, 0, 10, 18, tzinfo=UTC), "binary_sensor.hall", "on"),
    (datetime(2026, 3, 5, 12, 0, 1, tzinfo=UTC), "sensor.lux", "1234.5"),
    (datetime(2026, 3, 15, 17, 0, 0, tzinfo=UTC), "binary_sensor.hall", "off"),
    (datetime(2026, 3, 15, 17, 0, 9, tzinfo=UTC), "sensor.lux", "unavailable"),
]
EXPECTED = [(time.timestamp(), entity, state) for time, entity, state in ROWS]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(*texts, encoding="utf-8", **options):
        for name, text in zip("abc", texts, strict=False):
            (tmp_path / name).write_bytes(text.encode(encoding))
        return read_history(list("abc"[: len(texts)]), timezone=OSLO, **options)

    return read


def rows_of(history):
    return [(time, event.name, event.value) for time, event in history.events()]


def table(stamp="%Y-%m-%dT%H:%M:%S.000Z", row="{e},{s},{t}\n", zone=UTC):
    lines = [row.format(e=e, s=s, t=t.astimezone(zone).strftime(stamp)) for t, e, s in ROWS]
    return row.format(e="entity_id", s="state", t="last_changed") + "".join(lines)


SPREADSHEETS = {
    "clean": table(),
    "semicolons": table(row="{e};{s};{t}\r\n").replace("1234.5", "1.234,50"),
    "tabs": table(row="{e}\t{s}\t{t}\n").replace("1234.5", "1 234,5"),
    "quoted": table(row='"{e}", "{s}", "{t}"\n').replace("1234.5", "1,234.5"),
    "one cell a line": table(row='"{e},{s},{t}"\n'),
    "stray semicolons": table(row="{e},{s},{t};;\n"),
    "column order": table(row="{t},x,{s},{e},\n"),
    "capitals": table().upper().replace(",ON,", ",TRUE,").replace("UNAVAILABLE", ""),
    "title": "sep=,\nMy history,,\n\n" + table().replace("entity_id", "Entity ID") + ",,\n \n",
    "joined downloads": table() + "\ufeff" + table(),
    "no offset": table("%Y-%m-%d %H:%M:%S"),
    "offset": table("%Y-%m-%dT%H:%M:%S%z", zone=timezone(-timedelta(hours=3, minutes=30))),
    "American": table("%m/%d/%Y %I:%M:%S %p"),
    "British": table("%d/%m/%Y %H:%M:%S"),
    "Finnish": table("%d.%m.%y %H.%M.%S"),
    "a column named for UTC": table("%Y-%m-%d %H:%M:%S").replace("last_changed", "Time (UTC)"),
    "local time": table("%d.%m.%Y %H:%M:%S", zone=OSLO).replace("last_changed", "Local time"),
    "a bare decimal comma": table(row="{t},{e},{s}\n").replace("1234.5", "1234,5"),
    "a cell's unit": table().replace("1234.5", "1234.5 lx"),
    "Markdown": table(row="| {e} | {s} | {t} |\n").replace("\n", "\n|---|:--|---|\n", 1),
    "month name": table("%d-%b-%Y %H:%M:%S"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", SPREADSHEETS)
def test_a_spreadsheets_copy_gives_the_clean_result(read, name, encoding):
    assert rows_of(read(SPREADSHEETS[name], encoding=encoding)) == EXPECTED


def test_ragged_rows_and_unquoted_text_are_read_as_home_assistant_writes_them(read):
    history = read(
        "entity_id,state,last_changed,temperature,hvac_action,temperature\n"
        f"climate.a,heat,{NOON},20,idle\n"
        f"sensor.comma,one,two,{NOON}\n"
        f"sensor.lines,one\ntwo,{NOON}\n"
        f'sensor.quote,"one,{NOON}\n'
        f'sensor.size,12",{NOON}\n'
    )
    assert [row[2] for row in rows_of(history)] == ["heat", "one,two", "one two", '"one', '12"']


def test_files_merge_and_unwanted_entities_are_only_named(read):
    lines, shares = table().splitlines(keepends=True), []
    parts = HEADER + "".join(lines[2:]) + "sensor.broken,1,never\n", "".join(lines[:4])
    history = read(*parts, entities=["Binary_Sensor.Hall"], progress=shares.append)
    assert rows_of(history) == EXPECTED[::2]
    assert history.other_ids == ("sensor.lux",)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert len(read(table(), entities=[])) == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "light.a,on,03/04/2026 10:00:00", "a:2: '03/04/2026' could be 2026-03-04 or"),
        (table("%d/%m/%Y %H:%M:%S") + "light.a,on,3/16/2026 1:00:00", "a:6: .* the other way"),
        (table("%Y-%m-%d %H:%M"), "a:2: the time '2026-03-05 00:10' has lost its seconds"),
        (table("%M:%S.0"), "a:2: '10:18.0' is not a whole date and time"),
        (table() + "\nlight.a,on,2026-02-30T00:00:00Z", "a:7: '2026-02-30' is not a date"),
        (table() + "light.a,on,soon", "a:6: 'soon' is not a date and time"),
        (table() + f"sensor.a,12\nlight.a,on,{NOON}", "a:6: the row has no time"),
        (table() + f",on,{NOON}", "a:6: the row has no entity_id"),
        (HEADER + f'sensor.a,"1,234",{NOON}', "a:2: '1,234' could be 1234 or 1.234"),
        (table() + "light.a,on,1970-01-01T00:00:00Z", "a:6: a row is dated 1970-01-01"),
        (table() + "light.a,on,9999-01-01T00:00:00Z", "a:6: a row is dated 9999-01-01"),
        (table() + "light.a,on,2062-01-01T00:00:00Z", "a:6: .* is the date 2062-01-01 right"),
        (HEADER + f"light.a,on,{NOON}\n" * 9000 + "light.a", "a:9002: the row has no time"),
        (table(row="{e};{s};{t}\n").replace("1234.5", "1.234"), "a:3: '1.234' could be 1234 or"),
        (table("%Y-%m-%d %H:%M:%S").replace("last_changed", "time"), "a:1: .* or in Europe/Oslo"),
        (table().replace(",on,", ",Erkannt,"), "a:2: binary_sensor.hall should be on or off, not"),
        (HEADER + "x" * 200_000, "a:2: the line is too long"),
        ("entity_id,stat,last_changed\n", "a:1: the header has no 'state' column. Is it 'stat'"),
        (HEADER, "a: holds no rows"),
        ("\n", "a: is empty"),
        ("PK\x03\x04", "a: is a workbook"),
        ("Dear diary\n", "a:1: is not a history"),
        ("2026-03-05 10:00:00 M1 ON\n2026-03-05 10:00:01 M1\n", "a:2: expected a date, a time"),
        ("2026-03 M1 ON\n2026-03-05 10:00:01 M1 OFF\n", "a:1: expected a date, a time"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_input_is_refused_with_its_line_and_cause(read, text, message):
    with pytest.raises(InputError, match=f"^{message}"):
        read(text)


@pytest.mark.parametrize(
    ("row", "entity"),
    [
        ("2026-03-05 13:00:0{}.25\tM003\t{}\n", "m003"),
        ("2026-03-05  13:00:0{}.250999 M003 {} Sleeping begin\n", "m003"),
        ("2026-03-05 13:00:0{}.25 Bedroom Closet {} Sleep\n", "bedroom.closet"),
        ('2026-03-05,13:00:0{}.25,Bedroom,{},Sleep="begin"\n', "bedroom"),
        ("05.03.2026;13:00:0{},25;Bedroom;{};\n", "bedroom"),
        ("5 Mar 2026,1:00:0{}.25 PM,Bedroom,{}\n", "bedroom"),
    ],
)
def test_each_form_of_casas_log_is_read_in_local_time(read, row, entity):
    start = datetime.fromisoformat(NOON).timestamp()
    history = read("A title\n" + row.format(0, "OPEN") + "\n" + row.format(1, "CLOSE"))
    assert rows_of(history) == [(start + 0.25, entity, "on"), (start + 1.25, entity, "off")]
    assert history.device_classes == {entity: "door"}


def test_a_casas_log_may_have_a_header_and_names_of_any_length(read):
    rows = ["Hall,ON", "Living Room,ON", "Room 2,OFF", "Hall,OFF", "Room 2,21.5", "T1,20,Door open"]
    lines = [f"2026-03-05,13:00:0{at},{row}\n" for at, row in enumerate(rows)]
    assert [row[1:] for row in rows_of(read("Date,Time,Sensor,State\n" + "".join(lines)))] == [
        *[("hall", "on"), ("living.room", "on"), ("room.2", "off"), ("hall", "off")],
        *[("room.2", "21.5"), ("t1", "20")],
    ]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("day", [datetime(2026, 3, 28), datetime(2026, 10, 24)])
def test_a_casas_log_crosses_a_clock_change(read, day, step):
    times = [day.replace(tzinfo=UTC).timestamp() + 420 * i for i in range(500)]
    lines = [
        f"{datetime.fromtimestamp(time, OSLO):%Y-%m-%d %H:%M:%S} T{i % 10} {i}\n"
        for i, time in enumerate(times)
    ]
    assert read("".join(lines[::step])).times.tolist() == times
    for sensor in range(10):  # One sensor's rows alone do not show the step back.
        history = read("".join(lines[::step]), entities=[f"T{sensor}"])
        assert history.times.tolist() == times[sensor::10]
