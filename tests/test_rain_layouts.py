"""`read_rain` on records as agencies and loggers write them. Stations and numbers are invented."""

import csv
import doctest
import io
import random
from datetime import datetime, timedelta
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from swmm_gym import ConfigError, RainError, read_rain
from swmm_gym.records import reader

FOLDER = Path(__file__).parent / "rain"
CASES = yaml.safe_load((FOLDER / "cases.yaml").read_text(encoding="utf-8"))
START = datetime(2024, 6, 13, 18)
TIPS = [0, 0, 1, 3, 8, 12, 5, 0, 2, 1, *[0] * 20]  # of 0.2 mm, in each hour from START
MM = [round(0.2 * tips, 1) for tips in TIPS]
END = {"rain_stamps": "end"}
TOTAL = {"rain_values": "running_total"}


@pytest.fixture
def read(tmp_path):
    def read(text, **keys):
        (tmp_path / "rain.txt").write_text(text, encoding="utf-8")
        return read_rain(tmp_path / "rain.txt", **keys)

    return read


def wet(frame):
    """Return the wet intervals of the only gauge."""
    (_, depths), *others = frame.items()
    assert not others
    return {time.to_pydatetime(): round(mm, 6) for time, mm in depths[depths > 0].items()}


def hours(header, row):
    """Write the hours of `TIPS`. In `row`, t is an hour's start and e is its end."""
    lines = [header]
    for at, (tips, count) in enumerate(zip(TIPS, accumulate(TIPS))):
        t = START + timedelta(hours=at)
        fields = {"t": t, "e": t + timedelta(hours=1), "late": t + timedelta(seconds=at % 7 - 3)}
        fields |= {"n": at, "hour": t.hour + 1, "hhmm": t.hour * 100, "tips": tips, "count": count}
        fields |= {"mm": MM[at], "comma": str(MM[at]).replace(".", ","), "tenths": 2 * tips}
        fields |= {"cm": tips / 50, "sum": round(sum(MM[max(at - 2, 0) : at + 1]), 1)}
        fields |= {"per_minute": MM[at] / 60}
        lines.append(row.format(**fields))
    return "\n".join([*lines, ""])


def minutes(values, header="time,rain (mm)", at=None, start=START):
    at = at or range(0, 10 * len(values), 10)
    return "\n".join([header, *(f"{start + timedelta(minutes=m)},{x}" for m, x in zip(at, values))])


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_saved_record_is_read_with_its_keys_and_never_misread_without(case):
    keys, path = case["keys"], FOLDER / case["file"]
    frame = read_rain(path, **keys)
    assert sum(wet(frame).values()) == pytest.approx(case["total_mm"], rel=1e-3)
    miss = abs(min(wet(frame)) - case["first_wet"])
    assert miss <= timedelta(minutes=case.get("within_minutes", 0))
    given = {key: keys[key] for key in case.get("unsigned", [])}
    try:
        assert wet(read_rain(path, **given)) == wet(frame)
    except RainError as error:
        assert any(key in str(error) for key in keys.keys() - given.keys())


# A header, a row, and the keys that the file needs.
LAYOUTS = {
    "dates in the preamble": (
        "Stationsnamn;Nummer\nBjörkö;99100\n\nTidsperiod (fr.o.m);Tidsperiod (t.o.m);Höjd\n"
        "2008-11-01 00:00:00;2024-07-01 00:00:00;12.0\n\nDatum;Tid (UTC);Mängd;Kvalitet;;Utsnitt:",
        "{t:%Y-%m-%d;%H:%M:%S};{mm};G",
        {"rain_units": "mm"},
    ),
    "hours with a zone": (
        "REGIAO:;SE\nDATA DE FUNDACAO:;2006-07-25\nData;Hora UTC;PRECIPITAÇÃO (mm);PRESSAO (mB);",
        "{t:%Y/%m/%d;%H%M} UTC;{comma};921,4;",
        {},
    ),
    "japanese": (
        "ダウンロードした時刻,2024/07/01 09:00:00\n\n,北山,北山\n年月日時,降水量(mm),品質情報",
        "{t.year}/{t.month}/{t.day} {t.hour}:00:00,{mm},8",
        {"rain_column": "降水量"},
    ),
    "day before year": (
        "Giorno;Mese;Anno;Ora;Pioggia (mm)",
        "{t.day};{t.month};{t.year};{t.hour};{comma}",
        {"rain_time_column": ["Anno", "Mese", "Giorno", "Ora"]},
    ),
    "five parts": (
        "Vuosi,Kk,Pv,Tunti,Min,Sade [mm]",
        "{t.year},{t.month},{t.day},{t.hour},0,{mm}",
        {"rain_time_column": ["Vuosi", "Kk", "Pv", "Tunti", "Min"]},
    ),
    "date, hour and minute": (
        "dag,uur,minuut,neerslag (mm)",
        "{t:%Y-%m-%d},{t.hour},0,{mm}",
        {"rain_time_column": ["dag", "uur", "minuut"]},
    ),
    "clock without leading zeros": ("Date,HHMM,Rain (mm)", "{t:%m/%d/%Y},{hhmm},{mm}", {}),
    "hours 1 to 24": ("Date,Hour,Rain (mm)", "{t:%Y-%m-%d},{hour},{mm}", END),
    "from and to": ("From,To,Rain (mm)", "{t},{e},{mm}", {}),
    "to and from": ("End time,Start time,Rain (mm)", "{e},{t},{mm}", {}),
    "a column for the end's hour": ("Date,Hour ending,Rain (mm)", "{t:%Y-%m-%d},{hour},{mm}", {}),
    "header in two rows": (
        "\t\tTemp\t\tRain\nDate\tTime\tOut\tRain\tRate",
        "{t:%m/%d/%y\t%I:%M %p}\t17.2\t{mm}\t{tips}",
        {"rain_column": "Rain", "rain_units": "mm"},
    ),
    "aligned with spaces": (
        "Station 7\n\nstn   time           rre150h0",
        "ABC   {t:%Y%m%d%H}   {mm:8}",
        {"rain_units": "mm"},
    ),
    "tenths in the header": ("time,RR (0.1 mm)", "{t},{tenths}", {"rain_units": "0.1 mm"}),
    "tenths in words": ("time,PRCP tenths of mm", "{t},{tenths}", {"rain_units": "0.1 mm"}),
    "a row of formats": (
        "Quando;Pioggia\n[date];[mm]",
        "{t:%d.%m.%Y %H:%M};{comma}",
        {},
    ),
    "a dated title": ("Exported,2024-07-01\nflag,when,mm", "ok,{t},{mm}", {}),
    "centimetres": ("time,rain (cm)", "{t},{cm}", {}),
    "tips in each hour": ("time,tips", "{t},{tips}", {"rain_units": "0.2 mm"}),
    "a counter": ("time,pulses", "{e},{count}", TOTAL | {"rain_units": "0.2 mm"}),
    "a drifting clock": ("time,rain (mm)", "{late},{mm}", {"rain_interval": 3600}),
    "a rolling sum": (
        "Zeit;N3;Regen gleitend (mm)",
        "{t:%d.%m.%Y %H:%M};{comma};{sum}",
        {"rain_column": "N3", "rain_units": "mm"},
    ),
    "rain and snow": ("time,P (mm),snow (mm)", "{t},{mm},0", {"rain_column": "P"}),
    "quantities in rows": (
        "fecha,variable,valor (mm)",
        "{t},nivel,310\n{t},lluvia,{mm}",
        {"rain_station": "lluvia"},
    ),
    "stations in turn": (
        "Messstelle;Zeit;N (mm)",
        "Aue;{t};{comma}\nBerg;{t:%Y-%m-%d %H}:30;0,1",
        {"rain_station": "Aue"},
    ),
    "numbered stations": (
        "id,time,rain (mm)",
        "0071,{t},{mm}\n0072,{t},0",
        {"rain_station": 71},
    ),
    "stations of one letter": (
        "where,time,rain (mm)",
        "A,{t},{mm}\nB,{t:%Y-%m-%d %H}:30,0.1",
        {"rain_station": "A"},
    ),
    "loggers in turn": (
        "logger,time,rain (mm)",
        "12,{t},{mm}\n14,{t:%Y-%m-%d %H}:30,0.1",
        {"rain_station": 12},
    ),
    "a sum beside its gauge": ("time,G (mm),3h sum (mm)", "{t},{mm},{sum}", {"rain_column": "G"}),
    "a depth and a rate": ("time,d (mm),i (mm/h)", "{t},{mm},{mm}", {"rain_column": "d"}),
    "an end in camel case": ("intervalEnd,rain (mm)", "{e},{mm}", {}),
    "an end in the past tense": ("Period ended,rain (mm)", "{e},{mm}", {}),
    "an end in the title": ("Totals for the hour ending at\ntime,rain (mm)", "{e},{mm}", END),
    "an end in the rain's header": ("time,rain in preceding hour (mm)", "{e},{mm}", END),
    "hour beginning and ending": ("Hour beginning,Hour ending,mm", "{t},{e},{mm}", {}),
    "24:00 on each day": ("time,rain (mm)", "{t:%Y-%m-%d} {hour:02}:00,{mm}", END),
    "a zone's name": ("time,rain (mm)", "{t} PST,{mm}", {}),
    "an offset and a name": ("time,rain (mm)", "{t} +0000 UTC,{mm}", {}),
    "a header behind a hash": (
        "#G;When;H",
        "{comma};{t};0",
        {"rain_column": "G", "rain_units": "mm"},
    ),
    "no header": ("", "{t},{n},{mm}", {"rain_column": "column 3", "rain_units": "mm"}),
    "date parts as floats": (
        "y,m,d,h,rain (mm)",
        "{t.year}.0,{t.month}.0,{t.day}.0,{t.hour}.0,{mm}",
        {"rain_time_column": ["y", "m", "d", "h"]},
    ),
    "names that differ only in case": (
        "YY MM DD hh mm rain",
        "{t:%Y %m %d %H %M} {mm}",
        {"rain_time_column": ["YY", "MM", "DD", "hh", "mm"], "rain_units": "mm"},
    ),
    "units after a space": ("Date Time Air (C) Rain (mm) Wind RH", "{t} 12 {mm} 3 80", {}),
    "a colon after the date": ("time,mm", "{t:%Y%m%d:%H%M},{mm}", {}),
    "a date and an hour": ("time;mm", "{t:%Y-%m-%d %H};{comma}", {}),
    "a date without separators": ("date,time,mm", "{t:%d%b%Y,%H:%M},{mm}", {}),
    "packed stamps as floats": ("time,mm", "{t:%Y%m%d%H}.0,{mm}", {}),
    "a word for o'clock": ("Zeit;mm", "{t:%d.%m.%Y %H:%M} Uhr;{comma}", {}),
    "spans of time": ("date,time,mm", "{t:%Y-%m-%d,%H:%M}-{e:%H:%M},{mm}", {}),
    "stamps of several lengths": ("time,mm", "{t:%B} {t.day} {t.year} {t.hour}:00,{mm}", {}),
    "a duration called rain": ("time,Rain duration,depth", "{t},{n},{mm}", {"rain_units": "mm"}),
    "evaporation in short": ("time,ETo (mm),RR (mm)", "{t},0.1,{mm}", {"rain_column": "RR"}),
    "a lone column called gauge": ("time,gauge", "{t},{mm}", {"rain_units": "mm"}),
    "a rate for each minute": ("time,i (mm/min)", "{t},{per_minute}", {"rain_units": "60 mm/h"}),
    "an end in a note": ("Stamps mark the end of interval\ntime,mm", "{e},{mm}", END),
    "an end in one word": ("Intervallende,mm", "{e},{mm}", END),
    "an end that is a place": ("Gauge at the end of the street\ntime,mm", "{t},{mm}", {}),
    "six stations in turn": (
        "pluviometro,time,mm",
        "\n".join(["P0,{t},{mm}", *(f"P{n},{{t:%Y-%m-%d %H}}:{n}0,0.2" for n in range(1, 6))]),
        {"rain_station": "P0"},
    ),
    "a station's number in one word": (
        "Stationsnummer,Zeit,N (mm)",
        "11,{t},{mm}\n12,{t:%Y-%m-%d %H}:30,0.2",
        {"rain_station": 11},
    ),
    "row numbers that pass for years": ("no,time,rain (mm)", "20{n:02},{t},{mm}", {}),
}


@pytest.mark.parametrize(("header", "row", "keys"), LAYOUTS.values(), ids=LAYOUTS)
def test_other_layouts_are_read_or_ask_for_their_keys(read, header, row, keys):
    text = hours(header, row)
    assert wet(read(text, **keys)) == {
        START + timedelta(hours=at): mm for at, mm in enumerate(MM) if mm
    }
    if keys:
        with pytest.raises(RainError, match="|".join(keys)):
            read(text)


@pytest.mark.parametrize(
    ("name", "choices"),
    [
        ("stations_staggered", "rain_station to one of 'Northfield', 'Quarry'"),
        ("wunderground", "rain_column from 'precipRate', 'precipTotal'"),
        ("split_date", "rain_time_column .* 'year', 'month', 'day', 'hour'"),
        ("interval_change", "rain_interval: 300"),
    ],
)
def test_an_error_offers_the_values_that_fit_the_file(name, choices):
    with pytest.raises(RainError, match=choices):
        read_rain(FOLDER / CASES[name]["file"])


@pytest.mark.parametrize("name", sorted(set(CASES) - {"knmi_hourly", "usgs_rdb"}))
def test_resaving_changes_nothing(tmp_path, name):
    case, rng = CASES[name], random.Random(name)
    text = (FOLDER / case["file"]).read_text(encoding="utf-8-sig")
    rows = list(csv.reader(io.StringIO(text), delimiter=";" if ";" in text else ","))
    expected = read_rain(FOLDER / case["file"], **case["keys"])
    for _ in range(4):
        mark, saved = rng.choice(".,"), io.StringIO()
        titles = rng.choice(
            [[], [["Pluviomètre à côté de la rivière"], []], [["Saved", "2025-01-31"]]]
        )
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(saved, delimiter=rng.choice(",;\t|"), quoting=quoting)
        writer.writerows(titles)
        for row in rows:
            writer.writerow(x if x.strip("-. 0123456789") else x.replace(".", mark) for x in row)
        encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
        (tmp_path / "rain.csv").write_bytes(saved.getvalue().encode(encoding))
        assert read_rain(tmp_path / "rain.csv", **case["keys"]).equals(expected)


def test_the_frame_has_every_interval_and_a_column_for_each_gauge(read):
    text = minutes(["1,0", "NA,2", "0,0.5", "0,0"], "time,A (in),B (in)", at=[0, 10, 40, 50])
    frame = read(text, rain_missing="skip")
    assert list(frame.columns) == ["A", "B"]
    assert list(frame.index) == [START + timedelta(minutes=10 * at) for at in range(6)]
    lost = np.nan
    np.testing.assert_allclose(
        frame.T, [[25.4, lost, lost, lost, 0, 0], [0, 50.8, lost, lost, 12.7, 0]]
    )
    assert read(text, rain_missing="dry").equals(frame.fillna(0))
    assert read_rain(frame, rain_missing="skip").equals(frame)


@pytest.mark.parametrize(
    ("totals", "rain"),
    [
        ([5, 5.5, 5.3, 5.5, 6], [0.5, 0, 0, 0.5]),  # a dip
        ([5, 9, 1, 2, 0], [4, 1, 1, 0]),  # resets
        ([600, 601, 350, 352], [1, np.nan, 2]),  # partly emptied
        ([600, 601, 0, 601, 603], [1, 0, np.nan, 2]),  # dropped out
        ([10, 14, 0, 14, 16], [4, 0, np.nan, 2]),  # dropped out at a low level
    ],
)
def test_falls_of_a_running_total(read, totals, rain):
    frame = read(minutes(totals), **TOTAL, rain_missing="skip")
    assert frame.index[0] == START
    np.testing.assert_allclose(frame["rain"], rain)
    if np.isnan(rain).any():
        with pytest.raises(RainError, match=r"total.*rain_missing"):
            read(minutes(totals), **TOTAL)


@pytest.mark.parametrize(
    ("totals", "rain"),
    [([0, 6, 4, 5], [6, 4, 1]), ([0, 0.6, 0.4, 1], [0.6, 0.4, 0.6]), ([3, 4, 3.9, 4], [1, 0, 0])],
)
def test_a_fall_at_midnight_is_a_reset_unless_it_is_slight(read, totals, rain):
    text = minutes(totals, start=datetime(2024, 6, 13, 23, 45))
    assert read(text, **TOTAL)["rain"].tolist() == rain


def test_a_count_of_tips_is_not_taken_for_their_depth(read):
    with pytest.raises(RainError, match="running total"):
        read(minutes(range(1, 20), "time,event"), rain_values="tips", rain_units="0.2 mm")


def test_a_total_that_regains_its_old_level_after_a_dry_spell_has_rained(read):
    assert read(minutes([0, 3, 3, 0, 0, 0, 3, 3]), **TOTAL)["rain"].sum() == 6


def test_a_total_that_rises_only_twice_is_asked_about(read):
    with pytest.raises(RainError, match="rain_values"):
        read(minutes([0, 3, *[6.4] * 50]))


def test_steps_of_steady_rain_are_not_taken_for_a_total(read):
    assert read(minutes([0, 1, 1, 1, 2, 2, 2]))["rain"].sum() == 9


def test_a_stations_number_is_not_taken_for_the_depth_of_a_tip(read):
    frame = read(minutes([3, 3, 3], "time,station"), rain_values="tips", rain_units="0.5 mm")
    assert frame["tips"].sum() == 1.5


def test_stations_one_after_the_other_are_not_joined(read):
    with pytest.raises(RainError, match="rain_station to one of 'A1', 'B2'"):
        read(minutes(["A1,1", "A1,0", "B2,2", "B2,0"], "Fecha,Estación,P (mm)"))


def test_a_changing_wind_is_not_taken_for_stations(read):
    winds = ["N", "E", "S", "E", "N", "W", "S", "N", "W", "E"]
    assert read(minutes([f"1,{wind}" for wind in winds], "time,mm,wind"))["rain"].sum() == 10


def test_names_with_spaces_do_not_shift_columns_that_spaces_part(read):
    text = hours("Date Time Air Temp Rain Wind", "{t} 12 {mm} 3")
    with pytest.raises(RainError, match="save it with commas"):
        read(text, rain_column="Rain", rain_units="mm")


def test_an_unknown_code_for_a_missing_value_is_not_rain(read):
    with pytest.raises(RainError, match=r"18:10:00 has 999 mm.*missing value"):
        read(minutes([0, 999, 0]))


def test_a_column_of_minutes_belongs_to_the_hour_beside_it(read):
    frame = read("Date,Hour,Minute,mm\n2024-06-13,9,45,1\n2024-06-13,10,0,2\n")
    assert wet(frame) == {datetime(2024, 6, 13, 9, 45): 1, datetime(2024, 6, 13, 10): 2}


def test_spaces_and_case_do_not_make_a_second_station(read):
    text = minutes(["1,Aue", "2,Aue ", "0,AUE", "0,Aue", "0,Aue", "0,Aue"], "time,mm,station")
    assert read(text)["rain"].sum() == 3


def test_a_date_that_begins_like_the_one_above_is_its_own(read):
    text = "time,mm\n2024/6/1 9:00,1\n2024/6/10 9:00,2\n"
    frame = read(text, rain_interval=86400, rain_missing="dry")
    assert [time.day for time in wet(frame)] == [1, 10]


@pytest.mark.parametrize("seed", range(5))
def test_a_daily_counter_gives_back_the_rain_that_it_counted(read, seed):
    rng = np.random.default_rng(seed)
    tips = rng.integers(1, 4, (6, 144)) * (rng.random((6, 144)) < 0.1)
    counts = [0, *tips.cumsum(axis=1).ravel()]
    text = minutes(np.divide(counts, 2), start=datetime(2024, 6, 13))
    assert read(text, **TOTAL)["rain"].tolist() == (tips.ravel() / 2).tolist()
    with pytest.raises(RainError, match="rain_values"):
        read(text)


@pytest.mark.parametrize("seed", range(5))
def test_tips_are_counted_in_the_interval_in_which_they_fall(read, seed):
    seconds = np.sort(np.random.default_rng(seed).integers(0, 3600, 200))
    text = "\n".join(["Tip time", *(str(START + timedelta(seconds=int(x))) for x in seconds)])
    frame = read(text, rain_values="tips", rain_units="0.5 mm", rain_interval=300)
    assert frame["tips"].tolist() == (np.bincount(seconds // 300) / 2).tolist()
    with pytest.raises(RainError, match="rain_values"):
        read(text)


@pytest.mark.parametrize("missing", ["error", "dry"])
def test_depths_over_a_longer_interval_are_spread(read, missing):
    text = minutes([0, 3, 6, 0, 1, 2, 0, 0, 0], at=[0, 15, 30, 45, 60, 65, 70, 75, 80])
    keys = {"rain_interval": 300, "rain_missing": missing}
    spread = [0, 0, 0, 1, 1, 1, 2, 2, 2, 0, 0, 0]
    assert read(text, **keys)["rain"].tolist() == [*spread, 1, 2, 0, 0, 0]
    assert read(text, **keys, **END)["rain"].tolist() == [*spread, 1 / 3, 1 / 3, 1 / 3, 2, 0, 0, 0]


def test_a_smooth_design_storm_is_not_taken_for_a_total(read):
    rain = [*range(20), *range(20, -1, -1)]
    assert read(minutes(rain))["rain"].tolist() == rain


def test_a_frame_keeps_its_first_offset_from_utc():
    index = pd.date_range("2024-10-27 01:00", periods=4, freq="h", tz="Europe/Paris")
    frame = read_rain(pd.Series([1, 2, 0, 3], index, name="A"))
    assert frame["A"].tolist() == [1, 2, 0, 3]
    assert list(frame.index.hour) == [1, 2, 3, 4]


TWO_HOURS = pd.date_range(START, periods=2, freq="h")


@pytest.mark.parametrize(
    ("source", "keys", "error", "message"),
    [
        (pd.Series([1, 2]), {}, RainError, "index"),
        (pd.Series([1, -2], TWO_HOURS), {}, RainError, "row 2: .*negative"),
        (pd.Series([1, None], TWO_HOURS), {}, RainError, "row 2: .*rain_missing"),
        (pd.Series([1, 2], TWO_HOURS), {"rain_station": "A"}, RainError, "only for files"),
        (pd.Series([1, 2], TWO_HOURS), TOTAL | {"rain_units": "mm/h"}, RainError, "a depth"),
        (pd.Series([900, 200], TWO_HOURS), {}, RainError, "1,100 mm in 2 h"),
        (pd.DataFrame({"A (in)": 1, "B": 1}, TWO_HOURS), {}, RainError, "'B' is in mm"),
        ("rain.csv", {"rain_colum": "A"}, ConfigError, "nearest: rain_column"),
        ("rain.csv", {"rain_units": "0 mm"}, ConfigError, "rain_units"),
        ("rain.csv", TOTAL | {"rain_stamps": "start"}, ConfigError, "rain_stamps"),
    ],
)
def test_wrong_frames_and_keys_are_refused(source, keys, error, message):
    with pytest.raises(error, match=message):
        read_rain(source, **keys)


def test_the_docstrings_example_runs():
    assert doctest.testmod(reader) == (0, 2)
