"""The records of pumps."""

import numpy as np

from swmm_gym.model.network import Link
from swmm_gym.simulator.twin.building.curves import CurvePool
from swmm_gym.simulator.twin.building.facts import Facts
from swmm_gym.simulator.twin.building.volumes import OwnVolumes
from swmm_gym.simulator.twin.records import LinkKind, Record

_RAMP = 0.01  # m on each side of a step in a curve, over which the flow changes


def describe_pump(
    element: Record, pump: Link, facts: Facts, pool: CurvePool, own_volumes: OwnVolumes
) -> None:
    element["is_pump"] = True
    if not pump.subtype:
        element["kind"] = LinkKind.PASS_THROUGH
        element["leaves_storage"] = facts.ends(pump)[0].kind == "storage"
        return
    x_unit = facts.units.volume if pump.subtype == "PUMP1" else facts.units.length
    x, flows = facts.curve(facts.row(pump).word(3), x_unit, facts.units.flow)
    if pump.subtype == "PUMP1":
        depths, volumes = own_volumes[facts.ends(pump)[0].index]
        x = np.interp(x, volumes, depths, right=depths[-1] + 1)
    if pump.subtype in ("PUMP1", "PUMP2") and len(x) > 1:
        x, flows = _steps(x, flows)
    kinds = {"PUMP3": LinkKind.HEAD_PUMP, "PUMP5": LinkKind.SPEED_PUMP}
    element["kind"] = kinds.get(pump.subtype, LinkKind.DEPTH_PUMP)
    element["curve"] = pool.add(x, flows)


def _steps(depths: np.ndarray, flows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each flow holds up to its depth, and the last beyond it too."""
    edges = np.column_stack([depths[:-1] - _RAMP, depths[:-1] + _RAMP]).ravel()
    return np.maximum.accumulate(edges), np.column_stack([flows[:-1], flows[1:]]).ravel()
