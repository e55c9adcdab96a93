"""What was understood of a rain record, in figures that a user can check against its source."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from swmm_gym.config import Config
from swmm_gym.model.storm import Storm
from swmm_gym.records.grid import Record
from swmm_gym.storms.recorded import load_rain, to_datetime, unmeasured


def summary_line(config: Config, gage_ids: Sequence[str]) -> str:
    """Describe `config.rain_file` in one line. Depths are means over the gages."""
    assert config.rain_file is not None
    record, columns, events = load_rain(config.rain_file, config, gage_ids)
    start, end = map(to_datetime, record.period)
    total = record.depths.iloc[:, columns].sum().mean()
    gaps = len(unmeasured(record))
    return (
        f"Rain: {total:,.1f} mm from {start:%Y-%m-%d} to {end:%Y-%m-%d}, "
        f"every {duration(record.interval)}, {gaps:,} gap(s); "
        f"{len(events):,} event(s), the largest {max(map(event_depth, events)):,.1f} mm."
    )


def yearly_depths(record: Record) -> pd.DataFrame:
    """Return each gauge's total in mm for every calendar year of the record."""
    years = record.rain.index.to_numpy().astype("datetime64[s]").astype("datetime64[Y]")
    totals = record.depths.groupby(years.astype(int) + 1970).sum()
    start, end = record.period
    return totals.reindex(
        range(to_datetime(start).year, to_datetime(end - 1).year + 1), fill_value=0
    )


def measured_share(record: Record, year: int) -> float:
    """Return the fraction of a calendar year that lies in the record and outside its gaps."""
    first, last = np.array([f"{year}", f"{year + 1}"], "datetime64[s]").astype(np.int64)
    covered = np.ptp(np.clip(record.period, first, last))
    lost = np.ptp(np.clip(unmeasured(record), first, last), axis=1).sum()
    return float((covered - lost) / (last - first))


def event_depth(event: Storm) -> float:
    """Return the mean depth over the gages, in mm."""
    return float(event.depths.sum(axis=0).mean())


def peak_intensity(event: Storm) -> float:
    """Return the highest intensity of any gage in any interval, in mm/h."""
    return float(event.depths.max() * 3600 / event.interval)


def largest(events: Sequence[Storm], count: int) -> list[Storm]:
    return sorted(events, key=event_depth, reverse=True)[:count]


def duration(seconds: int) -> str:
    """Write a length of time in the largest unit that suits it."""
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length or (seconds == length and unit != "days"):
            return f"{round(seconds / length, 1):,g} {unit}"
    return f"{seconds} s"
