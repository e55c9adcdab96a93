"""Showing what was understood of a rain record."""

import shutil

import pandas as pd
import pytest
from matplotlib.image import imread

from swmm_gym.cli.rain import show_rain
from swmm_gym.config import parse_config
from swmm_gym.errors import ConfigError
from swmm_gym.storms.summary import summary_line
from tests.networks import CONFIGS


@pytest.fixture
def record(tmp_path):
    """Four days around New Year, with two events, a shower, and three hours that are omitted."""
    rain = pd.Series(0.0, pd.date_range("2022-12-30", periods=96, freq="h"), name="[bold]A (mm)")
    rain.iloc[[10, 11, 30, 70, 71, 72]] = [2, 3, 0.5, 4, 12, 1]
    rain.drop(rain.index[50:53]).to_csv(tmp_path / "rain.csv", index_label="time")
    return tmp_path / "rain.csv"


def printed(capsys):
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_a_file_is_summed_up_and_drawn(record, capsys):
    show_rain(str(record), record.with_name("rain.png"), {"rain_missing": "skip"})
    lines = printed(capsys)
    for expected in [
        "Columns: [bold]A",
        "Stamps: the start of each interval (assumed; see rain_stamps)",
        "Interval: 1 h",
        "Period: 2022-12-30 00:00:00 to 2023-01-03 00:00:00",
        "Gaps: 1, 3 h in all, nearby events left out",
        "year measured [bold]A, mm",
        f"2022 {48 / 8760:.1%} 5.5",
        f"2023 {45 / 8760:.1%} 17.0",
        "2023-01-01 02:00:00 3 h",
        "Events: 2 of at least 2 mm, at least 6 h apart",
    ]:
        assert expected in lines
    largest = lines.index("2023-01-01 22:00:00 3 h 17.0 12.0")
    assert lines[largest + 1] == "2022-12-30 10:00:00 2 h 5.0 3.0"
    assert imread(record.with_name("rain.png")).std() > 0


def test_a_record_without_events_is_still_shown(record, capsys):
    keys = {"rain_missing": "dry", "events": {"min_depth_mm": 50}}
    show_rain(str(record), record.with_name("rain.png"), keys)
    assert "no event reaches 50 mm, the deepest has 17 mm" in capsys.readouterr().out
    assert record.with_name("rain.png").exists()


def test_a_config_gives_its_record_and_keys(record, capsys):
    shutil.copy(CONFIGS / "ponds.inp", record.parent)
    config = record.with_name("city.yaml")
    config.write_text("inp_file: ponds.inp\nrain_file: rain.csv\nrain_missing: dry\n")
    show_rain(str(config), None, {"rain_stamps": "end", "rain_missing": None})
    lines = printed(capsys)
    assert "Stamps: the end of each interval" in lines
    assert "2023-01-01 21:00:00 3 h 17.0 12.0" in lines
    assert any(line.startswith("Gages:") and "from [bold]A" in line for line in lines)
    assert summary_line(parse_config(config), ["Gage"]) == (
        "Rain: 22.5 mm from 2022-12-30 to 2023-01-03, every 1 h, 1 gap(s); "
        "2 event(s), the largest 17.0 mm."
    )
    with pytest.raises(ConfigError, match="no rain_file"):
        show_rain("ponds", None, {})
