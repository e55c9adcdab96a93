"""SWMM's complaints about the working copy, retold in terms of the user's file."""

import re
from datetime import datetime
from pathlib import Path

from swmm_gym.errors import ModelError
from swmm_gym.model.inp import Inp, Row, fold
from swmm_gym.model.series import Series

_MOST = 5
_OUT_OF_SEQUENCE, _ENDS_TOO_EARLY = "ERROR 173", "ERROR 191"
_AT_LINE = re.compile(r" at line (\d+) of (.*?):?$")
_ABOUT = re.compile(
    r"\b(Node|Link|Conduit|Pump|Outfall|Divider|Regulator|Gage|Subcatchment|Series|Curve|Aquifer"
    r"|LID|Hydrograph|Unit|Street) +([^ ]+?)\.?(?: |$)"
)
_NODES = ("JUNCTIONS", "OUTFALLS", "STORAGE", "DIVIDERS")
_LINKS = ("CONDUITS", "PUMPS", "ORIFICES", "WEIRS", "OUTLETS")
_SECTIONS = {"Node": _NODES, "Link": _LINKS, "Regulator": _LINKS, "Gage": ("RAINGAGES",)}
_SECTIONS |= {"Series": ("TIMESERIES",), "Unit": ("STORAGE",), "LID": ("LID_CONTROLS",)}


def explain_complaints(report: str, inp: Inp, model: Path) -> ModelError:
    """Return the errors in a report, each with the line of the user's file that it is about."""
    complaints = re.findall(r"ERROR \d+:.*", report)
    located = [_locate(each.strip(), inp, model) for each in dict.fromkeys(complaints)]
    if len(located) > 1:  # error 200 only says that there are others
        located = [each for each in located if "ERROR 200" not in each]
    more = [f"and {len(located) - _MOST} more"] if len(located) > _MOST else []
    return ModelError("\n".join(located[:_MOST] + more) or f"{model}: {report.strip()[-200:]}")


def _locate(complaint: str, inp: Inp, model: Path) -> str:
    row = Row(())
    if at := _AT_LINE.search(complaint):
        row = inp.row_at(int(at[1]))
        complaint = f"{complaint[: at.start()].rstrip()} in {at[2]}"
    elif complaint.startswith(_ENDS_TOO_EARLY):
        row = inp.option_row("END_DATE")
    elif about := _ABOUT.search(complaint):
        rows = inp.rows(*_SECTIONS.get(about[1], (about[1].upper() + "S",)))
        rows = [each for each in rows if fold(each.words[0]) == fold(about[2])]
        if complaint.startswith(_OUT_OF_SEQUENCE):
            rows = _out_of_sequence(rows)
        row = rows[0] if rows else row
    complaint = complaint.replace("\xa0", " ")  # as in quoted ids
    if "\xa0" in "".join(row.words):
        complaint += "; the line holds a no-break space, which separates nothing"
    return f"{model}, line {row.line}: {complaint}" if row.line else f"{model}: {complaint}"


def _out_of_sequence(rows: list[Row]) -> list[Row]:
    points = (Row(row.words[1:], row.line) for row in rows)
    times = Series.parse("", datetime.min, points).times.tolist()
    return [row for row, before, time in zip(rows[1:], times, times[1:]) if time <= before] or rows
