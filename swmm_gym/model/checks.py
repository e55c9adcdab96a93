"""Refusing what SWMM accepts and then misreads, crashes on or never finishes."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from swmm_gym.errors import ModelError
from swmm_gym.model.clock import parse_time
from swmm_gym.model.inp import LARGEST, Inp, Row, fold, is_misread, spell
from swmm_gym.model.rainfall import read_interface
from swmm_gym.model.side_files import file_name
from swmm_gym.model.source import Source
from swmm_gym.model.working_copy import NOT_FOR_SOLVER

MAX_WORDS = 40
MAX_LINE = 1022
SHORTEST_STEP = 0.001  # s; the least that SWMM lets a variable step shrink to
LONGEST_HYDROGRAPH = 100_000  # h; SWMM walks the whole of it for each interval of rain
Problems = Iterator[tuple[Row, str]]


def check_source(source: Source) -> None:
    inp = source.inp.without(*NOT_FOR_SOLVER)
    problems = _rows(inp), _numbers(inp, source.series), _options(inp), _hydrographs(inp)
    for row, problem in chain(*problems):
        where = f", line {row.line}" if row.line else " with its solver_options"
        raise ModelError(f"{source.path}{where}: {problem}")
    if name := source.uses("RAINFALL"):
        try:
            read_interface(source.files[name])
        except ValueError:
            message = f"the rainfall interface file {file_name(name)} is damaged"
            raise ModelError(f"{source.path}: {message}") from None


def _rows(inp: Inp) -> Problems:
    for row in (row for section in inp.sections for row in section.rows):
        text = " ".join(map(spell, row.words)).encode()
        if len(row.words) > MAX_WORDS or len(text) > MAX_LINE:
            limits = f"{MAX_WORDS} items and {MAX_LINE} characters"
            yield row, f"SWMM reads at most {limits} of a line; split it"
    for row in inp.rows("CURVES"):
        if len(row.words) < 2:
            yield row, "ERROR 203: too few items"


def _numbers(inp: Inp, series: Iterable[bytes]) -> Problems:
    """An id may look like anything, so only the other words are taken for numbers."""
    rows = [row for section in inp.sections for row in section.rows]
    ids = {*series, *(fold(row.words[0]) for row in rows)}
    ids |= {fold(row.word(1)) for row in inp.rows("CONTROLS", "TRANSECTS") if _names(row)}
    ids |= {fold(row.word(6)) for row in inp.rows("RAINGAGES")}
    for row in rows:
        for word in row.words[1:]:
            if is_misread(word) and fold(word) not in ids:
                yield row, f"{word!r} is neither an id nor a plain number below {LARGEST:g}"


def _names(row: Row) -> bool:
    return re.match("RULE|VARIABLE|EXPRESSION|X1", row.words[0].upper()) is not None


def _hydrographs(inp: Inp) -> Problems:
    for row in inp.rows("HYDROGRAPHS"):
        # A row names one response, or holds all three; each is R, T and K.
        for at in (4,) if row.word(2).isalpha() else (3, 6, 9):
            with suppress(ValueError):  # the row names a gage, or SWMM will refuse it
                peak, recession = float(row.word(at)), float(row.word(at + 1))
                if abs(peak * (1 + recession)) > LONGEST_HYDROGRAPH:
                    yield row, f"a unit hydrograph lasts at most {LONGEST_HYDROGRAPH:,} hours"


def _options(inp: Inp) -> Problems:
    for name, value in (("IGNORE_ROUTING", "YES"), ("FLOW_ROUTING", "NONE")):
        if (row := inp.option_row(name)).says(1, value):
            yield row, f"with {name} {value} no water moves through the network"
    row = inp.option_row("ROUTING_STEP")
    try:
        step = parse_time(row.word(1)) if ":" in row.word(1) else float(row.word(1))
    except (ValueError, OverflowError):
        return  # SWMM will say what is wrong with it
    if step < SHORTEST_STEP:
        yield row, f"ROUTING_STEP must be at least {SHORTEST_STEP} s"
