"""Keeping what SWMM times from the start of a run in step when that start moves."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np

from swmm_gym.model.clock import DAY, format_date, format_time, is_date, parse_date, parse_time
from swmm_gym.model.inp import Inp, Row, fold


def keep_in_step(inp: Inp, own_start: datetime, start: datetime) -> Inp:
    """Return the model for a run that begins at `start`."""
    offset = (start - own_start).total_seconds()
    tides = {fold(row.word(3)) for row in inp.rows("OUTFALLS") if row.says(2, "TIDAL")}
    for tide in sorted(tides):
        inp = _rotate_tide(inp, tide, offset % DAY / 3600)

    def shift_climate(row: Row) -> Row:
        """The file's own start date, if given, stands for the first day of the run."""
        if not (row.says(0, "FILE") and is_date(row.word(2))):
            return row
        days = start.date() - own_start.date()
        return row.with_word(2, format_date(parse_date(row.word(2)) + days))

    return _shift_rules(inp, offset).edit("TEMPERATURE", shift_climate)


def _shift_rules(inp: Inp, offset: float) -> Inp:
    """Let rules read SIMULATION TIME, also through a variable, from the model's own start."""
    variables = (row for row in inp.rows("CONTROLS") if row.says(0, "VARIABLE"))
    timers = {row.word(1).upper() for row in variables if _is_timer(row, 3)}

    def shift_name(name: re.Match[str]) -> str:
        days = f"{'+' if offset > 0 else '-'}{abs(offset) / DAY:.15f}"
        return f"({name[0]}{days})" if name[0].upper() in timers else name[0]

    def shift(row: Row) -> Row:
        if row.says(0, "EXPRESSION"):
            formula = (re.sub(r"\w+", shift_name, word) for word in row.words[3:])
            return Row((*row.words[:3], *formula), row.line)
        named = row.word(1).upper() in timers and not row.says(0, "VARIABLE")
        if named or _is_timer(row, 1):
            position = 3 if named else 4
            with suppress(ValueError):  # it is compared with another variable
                return row.with_word(position, format_time(parse_time(row.word(position)) - offset))
        return row

    return inp.edit("CONTROLS", shift)


def _is_timer(row: Row, position: int) -> bool:
    return row.says(position, "SIMULATION") and row.says(position + 1, "TIME")


def _rotate_tide(inp: Inp, tide: bytes, hours: float) -> Inp:
    """SWMM reads a tidal curve at the hours elapsed, modulo 24, not at the hour of the clock."""
    rows = [row for row in inp.rows("CURVES") if fold(row.words[0]) == tide]
    numbers = [float(word) for row in rows for word in row.words[1:] if not word.isalpha()]
    times, stages = np.array(numbers).reshape(-1, 2).T
    times -= times[0]
    midnight = 24 - hours
    knots = np.array([0, 24, midnight - 1e-6, *(times[times < 24] - hours) % 24])
    knots = np.unique(knots.round(9))
    # The tiny lead keeps the knot at midnight on the new day's side of a jump.
    rotated = np.interp((knots + hours + 1e-8) % 24, times, stages)
    name = rows[0].words[0]
    points = [(repr(x), repr(y)) for x, y in zip(knots.tolist(), rotated.tolist())]
    curve = [Row((name, "TIDAL", *points[0])), *(Row((name, *point)) for point in points[1:])]
    inp = inp.edit("CURVES", lambda row: None if fold(row.words[0]) == tide else row)
    return inp.with_rows("CURVES", curve)
