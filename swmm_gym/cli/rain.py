"""Showing what was understood of a rain record."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from swmm_gym.cli.terminal import print_table
from swmm_gym.config.loading import bundled_names, merge, parse_config
from swmm_gym.config.rain import RainRecord
from swmm_gym.errors import ConfigError, RainError
from swmm_gym.model.storm import Storm
from swmm_gym.records.grid import Record
from swmm_gym.records.reader import read_record
from swmm_gym.simulator.choice import load_model
from swmm_gym.storms import summary
from swmm_gym.storms.recorded import cut_events, load_rain, to_datetime, unmeasured

_LISTED = 5


def show_rain(source: str, plot: Path | None, keys: dict[str, Any]) -> None:
    """Print a rain file's or a config's record, and draw it to `plot`.

    `keys` are `rain_*` keys and `events`. They replace a config's own, except where None.
    """
    keys = {key: value for key, value in keys.items() if value is not None}
    settings: RainRecord
    gages: list[str] = []
    events: Sequence[Storm] = ()
    no_events = ""
    if Path(source).suffix.lower() in (".yaml", ".yml", ".inp") or source in bundled_names():
        settings = config = parse_config(merge(source, keys))
        if config.rain_file is None:
            raise ConfigError(
                f"{source} has no rain_file; name a rain record, or a config with one"
            )
        gages = [gage.id for gage in load_model(config, own_rain=False).network.gages]
        record, columns, events = load_rain(config.rain_file, config, gages)
    else:
        settings = RainRecord.of(keys)
        record = read_record(source, settings, gages)
        columns = list(range(record.rain.shape[1]))
        try:
            events = cut_events(record, columns, settings)
        except RainError as error:  # the record is still worth showing
            no_events = str(error)

    _print_record(record, settings)
    if gages:
        fed = (f"{gage} from {record.rain.columns[at]}" for gage, at in zip(gages, columns))
        print(f"Gages:    {', '.join(fed)}")
    _print_years(record)
    _print_gaps(record)
    if events:
        _print_events(events, settings)
    else:
        print(f"Events:   {no_events}")
    if plot:
        from swmm_gym.pictures.rain import save_rain_plot  # loads matplotlib

        save_rain_plot(record, events, columns, plot)
        print(f"Wrote {plot}")


def _print_record(record: Record, settings: RainRecord) -> None:
    start, end = map(to_datetime, record.period)
    meanings = {"tips": "tips", "running_total": "a running total"}
    meaning = meanings.get(settings.rain_values or "", "the rain of each interval")
    print(f"Columns:  {', '.join(record.rain.columns)}")
    print(f"Values:   {meaning}, taken in {settings.rain_units or record.unit}")
    if settings.rain_values not in meanings:
        stamps = "end" if record.at_end else "start"
        assumed = "" if record.at_end or settings.rain_stamps else " (assumed; see rain_stamps)"
        print(f"Stamps:   the {stamps} of each interval{assumed}")
    print(f"Interval: {summary.duration(record.interval)}")
    print(f"Period:   {start} to {end}")
    gaps = unmeasured(record)
    lost = summary.duration(int((gaps[:, 1] - gaps[:, 0]).sum()))
    effect = "counted as dry" if settings.rain_missing == "dry" else "nearby events left out"
    print(f"Gaps:     {len(gaps):,}, {lost} in all, {effect}" if len(gaps) else "Gaps:     none")


def _print_years(record: Record) -> None:
    totals = summary.yearly_depths(record)
    rows = [
        [str(year), f"{summary.measured_share(record, year):.1%}", *(f"{x:,.1f}" for x in depths)]
        for year, depths in totals.iterrows()
    ]
    print_table(["year", "measured", *(f"{name}, mm" for name in totals.columns)], rows)


def _print_gaps(record: Record) -> None:
    gaps = unmeasured(record)
    longest = gaps[(gaps[:, 0] - gaps[:, 1]).argsort(kind="stable")[:_LISTED]]
    rows = [[str(to_datetime(start)), summary.duration(end - start)] for start, end in longest]
    if rows:
        print_table(["longest gaps", "length"], rows)


def _print_events(events: Sequence[Storm], settings: RainRecord) -> None:
    depth, dry = settings.events.min_depth_mm, settings.events.min_dry_h
    print(f"Events:   {len(events):,} of at least {depth:g} mm, at least {dry:g} h apart")
    rows = [
        [
            str(event.recorded_at),
            summary.duration(event.seconds),
            f"{summary.event_depth(event):,.1f}",
            f"{summary.peak_intensity(event):,.1f}",
        ]
        for event in summary.largest(events, _LISTED)
    ]
    print_table(["largest events", "length", "depth, mm", "peak, mm/h"], rows)
