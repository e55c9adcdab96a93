"""A user's model read into memory, whole: after this nothing touches their folder."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from swmm_gym.errors import ModelError
from swmm_gym.files import decode, read_bytes
from swmm_gym.model.clock import parse_date, parse_time
from swmm_gym.model.inp import Inp, Row, fold, split_rows
from swmm_gym.model.series import Series
from swmm_gym.model.side_files import SideFiles
from swmm_gym.model.units import UNITS, Units


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    inp: Inp  # without its time series
    series: Mapping[bytes, Series]  # by folded name
    files: Mapping[str, bytes]  # by placeholder
    start: datetime
    end: datetime
    digests: Mapping[Path, bytes]

    @property
    def units(self) -> Units:
        return UNITS[self.inp.option("FLOW_UNITS", "CFS")[:3]]

    def uses(self, kind: str) -> str | None:
        """Return the placeholder of the file that [FILES] says to USE, such as HOTSTART."""
        return next((row.word(2) for row in self.inp.rows("FILES") if row.says(1, kind)), None)

    def is_current(self) -> bool:
        """Tell whether the files on disk still hold what was read."""
        return all(
            path.is_file() and _digest(read_bytes(path)) == digest
            for path, digest in self.digests.items()
        )


def read_source(path: Path, options: Mapping[str, str], hotstart: Path | None) -> Source:
    data = read_bytes(path)
    inp = Inp.parse(decode(data))
    if not inp.rows("OUTFALLS", "JUNCTIONS", "STORAGE"):
        raise ModelError(f"{path} is not a SWMM model of a network: it has no nodes")
    inp = inp.with_options(options)
    if hotstart:
        read_bytes(hotstart)  # refuses a missing one, where a search might find a namesake
        inp = inp.edit("FILES", lambda row: None if row.says(1, "HOTSTART") else row)
        inp = inp.with_rows("FILES", [Row(("USE", "HOTSTART", str(hotstart)))])
    side = SideFiles(path)
    inp = side.collect(inp)
    files = dict(side.contents)
    start, end = _moment(inp, "START", path), _moment(inp, "END", path)
    series = _read_series(inp, side, start)
    digests = {each: _digest(side.contents[name]) for each, name in side.paths.items()}
    digests[path] = _digest(data)
    return Source(path, inp.without("TIMESERIES"), series, files, start, end, digests)


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _moment(inp: Inp, which: str, path: Path) -> datetime:
    date, time = inp.option(f"{which}_DATE", "01/01/2004"), inp.option(f"{which}_TIME", "0")
    try:
        return parse_date(date) + timedelta(seconds=round(parse_time(time)))
    except (ValueError, OverflowError):
        line = next(row.line for row in inp.rows("OPTIONS") if row.says(0, which))
        message = f"ERROR 213: invalid date/time {date} {time} (dates are month/day/year)"
        raise ModelError(f"{path}, line {line}: {message}") from None


def _read_series(inp: Inp, side: SideFiles, start: datetime) -> dict[bytes, Series]:
    """Read every series, also from files: the solver would read those as it steps, unsafely."""
    rows: dict[bytes, list[Row]] = defaultdict(list)
    names: dict[bytes, str] = {}
    for row in inp.rows("TIMESERIES"):
        key = fold(row.words[0])
        names.setdefault(key, row.words[0])
        if row.word(1).upper() == "FILE":
            text = decode(side.contents[side.read(row.word(2), row.line)]).replace(",", " ")
            rows[key] += (Row(point.words[:3], row.line) for point in split_rows(text))
        else:
            rows[key].append(Row(row.words[1:], row.line))
        if len(row.words) < 3 or not rows[key]:
            raise ModelError(f"{side.model}, line {row.line}: ERROR 203: too few items")
    return {key: Series.parse(name, start, rows[key]) for key, name in names.items()}
