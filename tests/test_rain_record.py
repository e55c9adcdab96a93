"""Reading rain records into the events of a model's gages."""

import random
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from swmm_gym.config.rain import Events, RainRecord
from swmm_gym.errors import RainError
from swmm_gym.storms.recorded import load_rain

START = datetime(2024, 6, 13, 23, 45)
RAIN = [0, 1.5, 0, 12.25, 3.2, 0]
EVENT = (datetime(2024, 6, 13, 23, 50), 300, "mm", [[1.5], [0], [12.25], [3.2]])
DAT = """;station year month day hour minute value
A 2024 6 13 23 50 1.5
A 2024 6 14 0 0 2
A 2024 06 14 00 05 3 ; peak

A 2024 6 14 0 10 4
A 2024 6 14 0 15 5
"""


def table(values=RAIN, header="time,rain (mm)", row="{t:%Y-%m-%d %H:%M},{v}", start=START, step=5):
    """Return a record's text. A value of None leaves its row out."""
    rows = [
        row.format(t=start + timedelta(minutes=step * at), v=value, at=at)
        for at, value in enumerate(values)
        if value is not None
    ]
    return "\n".join([header, *rows, ""])


def hourly(values):
    return table(values, start=datetime(2024, 6, 13), step=60)


def summary(events):
    return [(e.recorded_at, e.interval, e.unit, e.values.tolist()) for e in events]


CLEAN = table()


def read_events(path, gages, **options):
    """Options are the keys of `events`, and the other keys without their `rain_`."""
    events = {key: options.pop(key) for key in Events.model_fields if key in options}
    keys = {f"rain_{key}": value for key, value in options.items()}
    return load_rain(path, RainRecord(**keys, events=events), gages).events


@pytest.fixture
def read(tmp_path):
    def read(content, gages=("RG1",), **options):
        path = tmp_path / "rain.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_events(path, gages, **options)

    return read


SAVED = {
    "clean": CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": table(row='"{t}","{v}"').replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": ("Niederschlag in München\n" + CLEAN).encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "titles": "Gage 7, north\nExported,2024-07-01\n\n" + CLEAN,
    "dated title": "2024-07-01,export\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,\n\n  \n"),
    "comments": CLEAN.replace("1.5\n", "1.5\n# cleaned, dried, levelled\n"),
    "total": CLEAN + "Total,16.95\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "padded to a title": "Gage,7,north,side,roof\n" + CLEAN.replace("\n", ",,,\n"),
    "upper case": CLEAN.upper(),
    "unit row": table(header="time,rain\n,mm"),
    "unit twice": table(header="time,RG1 (mm)\n,mm"),
    "full-width brackets": table(header="time,RG1\uff08mm\uff09"),
    "date and time": table(header="Date,Time,mm", row="{t:%d.%m.%Y,%H:%M:%S},{v}"),
    "hhmm": table(header="Date,Time,mm", row="{t:%Y%m%d,%H%M},{v}"),
    "midnight in the date": table(header="Date,Time,mm", row="{t:%Y-%m-%d} 00:00,{t:%H:%M},{v}"),
    "extras": table(header="station,time,rain_mm,flag,temp", row="20240101,{t},{v},1,17"),
    "index": table(header=",time,rain_mm", row="{at},{t},{v}"),
    "24:00": CLEAN.replace("14 00:00", "13 24:00"),
    "bare midnight": CLEAN.replace(" 00:00", ""),
    "clock change": table(row="{t}+02:00,{v}").replace("14 00:05:00+02", "13 23:05:00+01"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_ways_of_saving_give_the_same_event(read, content):
    assert summary(read(content)) == [EVENT]


@pytest.mark.parametrize(
    "spelling",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%y %H.%M",
        "%d-%b-%Y %H:%M:%S",
        "%A, %B %d, %Y %I:%M:%S %p",
        "%Y/%m/%d %H:%M",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y-%m-%dT%H:%M:%S-05:00",
        "%Y%m%d%H%M",
        "%Y%m%dT%H%M%SZ",
    ],
)
def test_date_spellings(read, spelling):
    assert summary(read(table(row='"{t:' + spelling + '}",{v}'))) == [EVENT]


@pytest.mark.parametrize(
    ("header", "unit", "mm"),
    [
        ("RG1 [mm]", "mm", 6),
        ("rain in mm", "mm", 6),
        ("Intensity (mm/hr)", "mm/h", 6 / 12),
        ("rg1_mm_per_hour", "mm/h", 6 / 12),
        ("Rain (inches)", "in", 6 * 25.4),
        ("in/h", "in/h", 6 * 25.4 / 12),
    ],
)
def test_unit_comes_from_the_header(read, header, unit, mm):
    (event,) = read(table([0, 6], f"time,{header}"), min_depth_mm=0)
    assert (event.unit, event.values.tolist()) == (unit, [[6]])
    assert event.depths.sum() == pytest.approx(mm)


def test_a_file_needs_no_header(read):
    assert summary(read(table(header=""), units="mm")) == [EVENT]


def test_columns_follow_the_gages(read):
    text = table([1, 2], "time,b (mm),flag,A_mm,C [mm]", "{t},{v},ok,{v}0,7")
    assert read(text, ["a", "B"])[0].values.tolist() == [[10, 1], [20, 2]]


def test_gage_ids_may_look_like_units_or_numbers(read):
    text = table([1, 2], "time,North_in,CM1,7", "{t},{v},3,4")
    (event,) = read(text, ["7", "CM1", "North_in"], units="mm")
    assert event.values.tolist() == [[4, 3, 1], [4, 3, 2]]


def test_one_column_feeds_every_gage(read):
    assert read(table([1, 2]), ["A", "B"])[0].values.tolist() == [[1, 1], [2, 2]]


def test_day_first_settles_an_ambiguous_date(read):
    text = table(row="{t:%d/%m/%Y %H:%M},{v}", start=datetime(2024, 2, 1))
    with pytest.raises(RainError, match=r"row 2: '01/02/2024'.*rain_day_first"):
        read(text)
    assert read(text, day_first=True)[0].recorded_at == datetime(2024, 2, 1, 0, 5)
    assert read(text, day_first=False)[0].recorded_at == datetime(2024, 1, 2, 0, 5)


def test_events_split_at_exactly_the_dry_time(read):
    events = read(hourly([2, 0, 3, 0, 0, 4]), min_dry_h=2)
    assert [(e.recorded_at.hour, e.values.ravel().tolist()) for e in events] == [
        (0, [2, 0, 3]),
        (5, [4]),
    ]


def test_depth_is_the_mean_over_gages(read):
    text = table([0.4] * 10, "time,A_mm,B_mm", "{t},{v},0")
    assert len(read(text, ["A", "B"], min_depth_mm=2)) == 1
    with pytest.raises(RainError, match=r"deepest has 2 mm.*events\.min_depth_mm"):
        read(text, ["A", "B"], min_depth_mm=2.1)


@pytest.mark.parametrize("hole", [None, "", "NA", "NaN", "-9999", "-999.0", "999.99"])
def test_gaps_and_missing_values(read, hole):
    text = hourly([2, 0, 0, hole, 0, 3, 0, 0, 4, 0, hole, 0, 0, 5])
    with pytest.raises(RainError, match=r"row 5: .*rain_missing"):
        read(text, min_dry_h=2)
    for missing, depths in (("skip", [2, 5]), ("dry", [2, 3, 4, 5])):
        assert [e.values.sum() for e in read(text, min_dry_h=2, missing=missing)] == depths


def test_few_wet_readings_need_the_interval(read):
    text = table([None, 1.5, None, 12.25, 3.2])
    with pytest.raises(RainError, match="rain_interval"):
        read(text, missing="dry")
    assert summary(read(text, missing="dry", interval=300)) == [EVENT]


def test_dat_omits_dry_intervals(read):
    (event,) = read("Rain at A\n" + DAT, ["X", "Y"], units="in")
    assert (event.recorded_at, event.interval, event.unit) == (EVENT[0], 300, "in")
    assert event.values.T.tolist() == [[1.5, 0, 2, 3, 4, 5]] * 2


def test_dat_stations_follow_the_gages(read):
    text = DAT + "b 2024 6 13 23 45 9\nunused 2024 6 13 1 1 9\n"
    (event,) = read(text, ["B", "a"], units="mm")
    assert event.values.T.tolist() == [[9, 0, 0, 0, 0, 0, 0], [0, 1.5, 0, 2, 3, 4, 5]]


MM = {"units": "mm"}
REFUSED = [
    ("", {}, "no row with a date"),
    (table(header="time,rain"), {}, ".*no unit.*rain_units"),
    (CLEAN, {"units": "in"}, ".*is in mm but rain_units says in"),
    (table(header="time,rain (cm)"), MM, ".*is in cm but rain_units says mm"),
    (table(header="time,rain\n,cm"), MM, ".*is in cm but rain_units says mm"),
    (table(header="time,rain (tenths of mm)"), {}, ".*no unit.*0.1 mm"),
    (table(header="time,rain 0.1 mm"), {}, ".*no unit.*0.1 mm"),
    (table(header="time,rain (mm/day)"), {}, ".*no unit.*rain_units"),
    (table(header="time,A_mm,B_in", row="{t},{v},0"), {"gages": "AB"}, "in in but .* says mm"),
    (table(header="time,A_mm,C", row="{t},{v},0"), {"gages": "AB"}, "rain_column from 'A_mm', 'C'"),
    (table(header="time,RG1_mm,rg1_in", row="{t},{v},0"), {}, "2 columns"),
    (CLEAN.replace("12.25", "-1"), {}, "row 5: rain '-1' is negative"),
    (CLEAN.replace("12.25", "inf"), {}, "row 5: .*not a number"),
    (CLEAN.replace("12.25", "1_2"), {}, "row 5: .*not a number"),
    (CLEAN.replace("12.25", "1\x002"), {}, "row 5: "),
    ("Title\n\n" + CLEAN.replace("12.25", "x").replace("\n", "\n\n"), {}, "row 11: rain 'x'"),
    (table([0, 1, "x"], "time,mm,note", '{t},{v},"a\nb"'), {}, "row 6: rain 'x'"),
    (CLEAN.replace("12.25", "12,25"), {}, "row 5: more cells"),
    (table([0] * 600 + ["1,2,3,4"]), {}, "row 602: more cells"),
    (CLEAN.replace("12.25", '"12.25'), {}, "row 5: a quote"),
    (CLEAN.replace("00:05", "00:00"), {}, r"row 6: the time repeats .*row 5"),
    (CLEAN.replace("14 00:05", "13 00:05"), {}, "row 6: time runs backwards"),
    (CLEAN.replace("00:05", "00:07"), {}, "row 6: .* 420 s after row 5"),
    (CLEAN.replace("00:05", "25:05"), {}, "row 6: '25:05' is not a time"),
    (CLEAN.replace("00:05", "00:05Z"), {}, "row 6: .*time zone"),
    (CLEAN.replace("2024-06-13 23:45", "x 23:45"), {}, "row 2: 'x' is not a date"),
    (CLEAN.replace("23:45,0", "23:45e0"), {}, "row 2: .*not a time"),
    (CLEAN.replace("2024-06-13 23:45", ""), {}, "row 2: '' is not a date"),
    (CLEAN + "9999-06-14 00:15,1\n", {"missing": "dry"}, "row 8: '9999-06-14' is not a date"),
    (CLEAN + "2204-06-14 00:15,1\n", {"missing": "dry"}, "row 8: time jumps"),
    (
        CLEAN + "".join(f"{year}-06-14 00:15,1\n" for year in range(2025, 2043)),
        {"missing": "dry", "interval": 12, "min_dry_h": 8784, "gages": ["A", "B"]},
        "too many to hold",
    ),
    (table(row="{t:%y-%m-%d %H:%M},{v}"), {}, "row 2: .*four-digit years"),
    (table(row="{t:%d/%m/%Y %H:%M},{v}"), {"day_first": False}, "row 2: .*rain_day_first: false"),
    (table([0, 0]), {}, "no value is above zero"),
    (table([5, "NA"]), {"missing": "skip"}, "no event is 6 h clear of gaps"),
    (table([5]), {}, "rain_interval"),
    (DAT, {}, "rain_units"),
    (DAT.replace("0 10 4", "0 10"), MM, "row 6: too few fields"),
    (DAT.replace("0 10 4", "0 10 4 4"), MM, "row 6: more cells"),
    (DAT.replace("0 10 4", "0 10 -9999"), MM, "row 6: a value is missing"),
    (DAT + "B 2024 6 14 0 0 1\n", MM, "station for gage 'RG1'"),
    ("".join(f"A 2024 6 14 0 {m}5 1\n" for m in range(5)), MM, "rain_interval"),
]


@pytest.mark.parametrize(("content", "options", "message"), REFUSED, ids=[r[2] for r in REFUSED])
def test_refusals_name_the_file_and_the_cause(read, content, options, message):
    with pytest.raises(RainError, match=r"rain\.csv: .*" + message):
        read(content, **options)


def test_cache_follows_content_and_arguments(read):
    events = read(CLEAN)
    assert read(CLEAN) is events
    assert not events[0].values.flags.writeable
    assert read(CLEAN.replace("1.5", "2.5"))[0].values[0, 0] == 2.5
    assert len(read(CLEAN, min_dry_h=0.1)) == 1
    assert read(CLEAN) is not events


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    values=st.lists(st.just(0.0) | st.floats(0.001, 25), min_size=2, max_size=40).filter(any),
    dry_hours=st.integers(1, 4),
    decimal_commas=st.booleans(),
)
def test_events_hold_exactly_the_rain_of_the_record(read, values, dry_hours, decimal_commas):
    text = hourly(values)
    if decimal_commas:
        text = text.replace(",", ";").replace(".", ",")
    rebuilt, free_from = [0.0] * len(values), 0
    for event in read(text, min_dry_h=dry_hours, min_depth_mm=0):
        first = (event.recorded_at - datetime(2024, 6, 13)) // timedelta(hours=1)
        rain = event.values.ravel().tolist()
        assert first >= free_from
        assert rain[0] > 0 < rain[-1]
        assert "0" * dry_hours not in "".join("1" if each else "0" for each in rain)
        rebuilt[first : first + len(rain)] = rain
        free_from = first + len(rain) + dry_hours
    assert rebuilt == values


def mangle(rng):
    text = rng.choice([DAT] * 5 + list(SAVED.values()))
    data = bytearray(text.encode() if isinstance(text, str) else text)
    pieces = [*(bytes([each]) for each in b'\0\xff\n\r\t ",;:-./#019TZe'), b"9999", b"NA", b""]
    for _ in range(rng.randint(1, 5)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 1, 4, 60])] = rng.choice(pieces)
    return bytes(data)


def test_mangled_files_give_events_or_a_rain_error(read):
    rng = random.Random(0)
    accepted = 0
    for _ in range(300):
        try:
            events = read(mangle(rng), units="mm", missing=rng.choice(["error", "skip", "dry"]))
        except RainError as error:
            assert "rain.csv: " in str(error)
        else:
            accepted += 1
            assert all(np.isfinite(e.values).all() and (e.values >= 0).all() for e in events)
    assert 0 < accepted < 300


@pytest.mark.parametrize(
    ("header", "cells", "keys", "message"),
    [
        ("Rain total (mm)", lambda i: 0.2 * i, {}, "running total"),
        ("Rain (mm)", lambda i: 40 + i % 7, {}, "which is not rain"),
        ("Water level (mm)", lambda i: i % 2, {}, "is not rain"),
        ("Air,Rain", lambda i: f"{i % 2},", {"units": "mm"}, "missing"),
        ("Rain (mm/h)", lambda i: 9 + i % 2, {"interval": 5, "missing": "dry"}, "in seconds"),
    ],
)
def test_numbers_that_cannot_be_the_rain_are_refused(tmp_path, header, cells, keys, message):
    rows = (f"2020-03-01 {i // 12:02}:{i % 12 * 5:02},{cells(i)}" for i in range(24))
    (tmp_path / "rain.csv").write_text("\n".join([f"time,{header}", *rows]))
    with pytest.raises(RainError, match=message):
        read_events(tmp_path / "rain.csv", ["RG1"], **keys)


def test_rain_column_maps_gages_by_name_or_in_order(read):
    text = table([1, 2], "time,North (mm),South (mm)", "{t},{v},7")
    for column, expected in [
        ({"a": "South", "B": "North (mm)"}, [7, 1]),
        (["South", "North"], [7, 1]),
        ("north", [1, 1]),
    ]:
        assert read(text, ["A", "B"], column=column)[0].values[0].tolist() == expected
    assert read(text, ["North", "South"], column=["South", "North"])[0].values[0, 0] == 1
    with pytest.raises(RainError, match="for gage 'B'"):
        read(text, ["A", "B"], column={"A": "South"})
    with pytest.raises(RainError, match="no gage 'C'"):
        read(text, ["A"], column={"A": "South", "C": "North"})


def test_a_frame_gives_events_and_is_cached_by_its_content():
    rain = pd.Series(RAIN, pd.date_range(START, periods=len(RAIN), freq="5min"))
    events = read_events(rain, ["RG1"])
    assert summary(events) == [EVENT]
    assert read_events(rain.copy(), ["RG1"]) is events
    rain.iloc[1] = 4
    assert read_events(rain, ["RG1"])[0].values[0, 0] == 4
