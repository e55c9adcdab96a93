"""Keeping what SWMM times from the start of a run in step when that start moves."""

import numpy as np

from swmm_gym.model.clock import DAY, format_time, parse_time
from swmm_gym.model.inp import Inp, Row, fold


def keep_in_step(inp: Inp, offset: float) -> Inp:
    """Return the model for a run that begins `offset` seconds after the model's own start."""
    tides = {fold(row.word(3)) for row in inp.rows("OUTFALLS") if row.says(2, "TIDAL")}
    for tide in sorted(tides):
        inp = _rotate_tide(inp, tide, offset % DAY / 3600)

    def shift_premise(row: Row) -> Row:
        if row.says(1, "SIMULATION") and row.says(2, "TIME") and row.word(4)[:1].isdigit():
            return row.with_word(4, format_time(parse_time(row.word(4)) - offset))
        return row

    return inp.edit("CONTROLS", shift_premise)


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
