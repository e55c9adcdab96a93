"""A user's model read into memory, whole: after this nothing touches their folder."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from swmm_gym.errors import ModelError
from swmm_gym.files import decode, guess_encoding, read_bytes
from swmm_gym.model.clock import is_date, parse_date, parse_time
from swmm_gym.model.inp import LARGEST, Inp, Row, fold, is_misread, split_rows
from swmm_gym.model.series import Series, is_point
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
    id_advice: str  # what to add when an id is not found

    @property
    def units(self) -> Units:
        return UNITS[self.inp.option("FLOW_UNITS", "CFS")[:3]]

    def uses(self, kind: str) -> str | None:
        """Return the placeholder of the file that [FILES] says to USE, such as HOTSTART."""
        rows = reversed(self.inp.rows("FILES"))  # the last one counts
        return next((row.word(2) for row in rows if row.says(1, kind)), None)

    @property
    def corrupts_hotstarts(self) -> bool:
        """SWMM 5.2.4 then saves more buildup values than it reads back."""
        has_buildup = self.inp.rows("LANDUSES") and self.inp.rows("SUBCATCHMENTS")
        return bool(has_buildup) and len(self.inp.rows("POLLUTANTS")) > 1

    @property
    def has_other_series(self) -> bool:
        """Whether any time series is not rain."""
        return bool(set(self.series) - {fold(row.word(5)) for row in self.inp.rows("RAINGAGES")})

    def is_current(self) -> bool:
        """Tell whether the files on disk still hold what was read."""
        return all(
            path.is_file() and _digest(read_bytes(path)) == digest
            for path, digest in self.digests.items()
        )


def read_source(
    path: Path,
    options: Mapping[str, str],
    hotstart: Path | None,
    encoding: str | None,
    own_rain: bool,
) -> Source:
    data = read_bytes(path)
    read_as = encoding or guess_encoding(data)
    text = decode(data, path, ModelError, read_as)
    advice = "" if text.isascii() else _encoding_advice(str(read_as))
    inp = Inp.parse(text)
    if not inp.rows("OUTFALLS", "JUNCTIONS", "STORAGE"):
        raise ModelError(f"{path} is not a SWMM model of a network: it has no nodes")
    for row in split_rows(text) if "\0" in text else ():
        if "\0" in "".join(row.words):
            raise ModelError(f"{path}, line {row.line}: NUL characters; the file is damaged")
    inp = inp.with_options(options)
    if hotstart:
        read_bytes(hotstart)  # refuses a missing one, where a search might find a namesake
        inp = inp.edit("FILES", lambda row: None if row.says(1, "HOTSTART") else row)
        inp = inp.with_rows("FILES", [Row(("USE", "HOTSTART", str(hotstart)))])
    side = SideFiles(path, encoding, advice)
    inp = side.collect(inp if own_rain else side.without_rain_files(inp))
    files = dict(side.contents)
    start, end = _moment(inp, "START", path), _moment(inp, "END", path)
    series = _read_series(inp, side, start)
    digests = {each: _digest(content) for each, content in side.originals.items()}
    digests[path] = _digest(data)
    return Source(path, inp.without("TIMESERIES"), series, files, start, end, digests, advice)


def _encoding_advice(read_as: str) -> str:
    """Unicode files say what they are. Any other guess may have garbled the names."""
    if read_as.lower().startswith("utf"):
        return ""
    return f". The model was read as {read_as}: if that garbles it, set `encoding`, such as gbk"


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _moment(inp: Inp, which: str, path: Path) -> datetime:
    name = f"{which}_DATE"
    try:
        date = parse_date(inp.option(name, "01/01/2004"))
        name = f"{which}_TIME"
        return date + timedelta(seconds=round(parse_time(inp.option(name, "0"))))
    except (ValueError, OverflowError):
        row = inp.option_row(name)
        where = f"{path}, line {row.line}" if row.line else f"solver_options.{name}"
        message = f"ERROR 213: invalid date/time {row.word(1)} (write month/day/year and h:mm)"
        raise ModelError(f"{where}: {message}") from None


def _read_series(inp: Inp, side: SideFiles, start: datetime) -> dict[bytes, Series]:
    """Read every series, also from files: the solver would read those as it steps, unsafely."""
    rows: dict[bytes, list[Row]] = defaultdict(list)
    names: dict[bytes, str] = {}
    for row in inp.rows("TIMESERIES"):
        key, where = fold(row.words[0]), f"{side.model}, line {row.line}"
        names.setdefault(key, row.words[0])
        if len(row.words) < 3:
            raise ModelError(f"{where}: ERROR 203: too few items")
        if row.words[1].upper() == "FILE":
            rows[key] += _external_points(row, side)
            if not rows[key]:
                raise ModelError(f"{where}: {row.words[2]} holds no points")
        elif odd := next(filter(is_misread, row.words[1:]), None):
            raise ModelError(f"{where}: {odd!r} is not a plain number below {LARGEST:g}")
        else:
            rows[key].append(Row(row.words[1:], row.line))
    return {key: Series.parse(name, start, rows[key]) for key, name in names.items()}


def _external_points(row: Row, side: SideFiles) -> Iterator[Row]:
    name = row.words[2]
    for words, line in split_rows(side.text(side.read(name, row.line))):
        point = words[:3] if is_date(words[0]) else words
        if not is_point(point):
            problem = f"expected [month/day/year] time value, not {' '.join(words)!r:.80}"
            raise ModelError(f"{name}, line {line}: {problem}")
        yield Row(point, row.line)
