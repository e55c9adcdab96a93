"""Splitting a rain record's text into cells, and reading numbers from them."""

import csv
import io
import math
import re
from typing import Any

import numpy as np
import pandas as pd

from swmm_gym.errors import RainError

_MISSING_WORDS = {"", "-", "--", "---", "?", "m", "missing", "na", "n/a", "#n/a", "nan", "null"}
_MISSING_WORDS |= {"none", "n.a.", "<na>", "\\n", "\N{EN DASH}", "\N{EM DASH}"}
_MISSING_CODES = [-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999]
_MISSING_CODES += [999.9, 999.99, 9999, 9999.9, 99999]
TOO_MANY_CELLS = "more cells than the file has columns; remove or quote the extra separator"


def row_error(row: int, problem: str) -> RainError:
    return RainError(f"row {row}: {problem}")


def shown(cell: str) -> str:
    """Quote a cell for a message, which must stay short whatever the file holds."""
    return repr(cell if len(cell) <= 40 else cell[:40] + "...")


def first_lines(text: str) -> list[str]:
    """Return enough lines to recognise a file's layout by."""
    return text[:200_000].split("\n")[:500]


def read_cells(text: str, first_row: int, separator: str, width: int) -> pd.DataFrame:
    """Return the non-empty rows from line `first_row` on as text, indexed by line number."""
    body = "".join(text.split("\n", first_row - 1)[first_row - 1 :])
    # pandas cuts a cell short at a NUL, and takes surplus cells in its first line for an index.
    body = "\n" + body.replace("\0", "\N{REPLACEMENT CHARACTER}").rstrip("\n")
    options: dict[str, Any] = {"dtype": object, "na_filter": False, "skip_blank_lines": False}
    try:
        cells = pd.read_csv(
            io.BytesIO(body.encode()),
            sep=separator,
            names=range(width),
            skipinitialspace=True,
            **options,
        )
    except (pd.errors.ParserError, csv.Error) as error:
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise row_error(first_row + int(found[1]) - 2, TOO_MANY_CELLS) from None
        if found := re.search(r"string starting at row (\d+)", str(error)):
            raise row_error(first_row + int(found[1]) - 1, "a quote is never closed") from None
        raise RainError("cannot be split into rows; save it again as CSV") from None

    rows = np.arange(len(cells)) + first_row - 1
    if len(cells) <= body.count("\n"):  # quoted cells hold line breaks
        breaks = np.array(["".join(row).count("\n") for row in cells.to_numpy()], dtype=int)
        rows += breaks.cumsum() - breaks
    cells.index = rows
    empty = cells
    for column in cells:
        empty = empty[empty[column].to_numpy() == ""]
    return cells.drop(empty.index)


def holds_numbers(cells: pd.Series) -> bool:
    return any(math.isfinite(_number(cell)) for cell in cells.unique())


def parse_rain(cells: pd.Series) -> np.ndarray:
    """Return a column's values, with NaN where one is marked as missing."""
    codes, spellings = pd.factorize(cells.to_numpy())
    numbers = np.array([_number(each) for each in spellings], dtype=float)
    numbers[np.isin(numbers, _MISSING_CODES)] = np.nan
    wrong = (np.isinf(numbers) | (numbers < 0))[codes]
    if wrong.any():
        at = wrong.argmax()
        cause = "negative" if numbers[codes[at]] < 0 else "not a number"
        raise row_error(
            cells.index[at], f"rain {shown(cells.iloc[at])} is {cause}; correct it or write NA"
        )
    return np.abs(numbers)[codes]  # abs turns -0.0 into 0.0


def _number(cell: str) -> float:
    """Return NaN for a missing value and infinity for an unreadable one."""
    try:
        # No interval holds 1000 units of rain, so a comma is never a thousands separator.
        # Unlike pandas' default converter, float() rounds correctly.
        return math.inf if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        return math.nan if cell.strip().casefold() in _MISSING_WORDS else math.inf
