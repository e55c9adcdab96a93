"""SWMM's complaints about the working copy, retold in terms of the user's file."""

import re
from pathlib import Path

from swmm_gym.errors import ModelError
from swmm_gym.model.inp import Inp, fold

_MOST = 5
_AT_LINE = re.compile(r" at line (\d+) of (.*?):?$")
_ABOUT = re.compile(
    r"\b(Node|Link|Conduit|Pump|Outfall|Divider|Regulator|Gage|Subcatchment|Series|Curve|Aquifer"
    r"|LID|Hydrograph|Unit|Street) +(\S+?)\.?(?: |$)"
)
_NODES = ("JUNCTIONS", "OUTFALLS", "STORAGE", "DIVIDERS")
_LINKS = ("CONDUITS", "PUMPS", "ORIFICES", "WEIRS", "OUTLETS")
_SECTIONS = {"Node": _NODES, "Link": _LINKS, "Regulator": _LINKS, "Gage": ("RAINGAGES",)}
_SECTIONS |= {"Series": ("TIMESERIES",), "Unit": ("STORAGE",), "LID": ("LID_CONTROLS",)}


def refusal(report: str, inp: Inp, model: Path) -> ModelError:
    complaints = re.findall(r"ERROR \d+:.*", report)
    located = [_locate(each.strip(), inp, model) for each in dict.fromkeys(complaints)]
    if len(located) > 1:  # error 200 only says that there are others
        located = [each for each in located if "ERROR 200" not in each]
    more = [f"and {len(located) - _MOST} more"] if len(located) > _MOST else []
    return ModelError("\n".join(located[:_MOST] + more) or f"{model}: {report.strip()[-200:]}")


def _locate(complaint: str, inp: Inp, model: Path) -> str:
    line = 0
    if at := _AT_LINE.search(complaint):
        line = inp.row_at(int(at[1])).line
        complaint = f"{complaint[: at.start()].rstrip()} in {at[2]}"
    elif about := _ABOUT.search(complaint):
        rows = inp.rows(*_SECTIONS.get(about[1], (about[1].upper() + "S",)))
        line = next((row.line for row in rows if fold(row.words[0]) == fold(about[2])), 0)
    return f"{model}, line {line}: {complaint}" if line else f"{model}: {complaint}"
