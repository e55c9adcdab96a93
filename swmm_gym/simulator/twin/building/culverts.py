"""The flow that a culvert's inlet lets in, by the equations of the FHWA's manual HDS-5."""

import numpy as np

from swmm_gym.model.inp import Row
from swmm_gym.model.network import Link
from swmm_gym.simulator.twin.building.facts import Facts, whole_number
from swmm_gym.simulator.twin.building.sections import LEVELS, critical_flows
from swmm_gym.simulator.twin.records import FOOT, GRAVITY

# The form of the unsubmerged equation, and K, M, c and Y, for SWMM's culvert codes from 1 on.
_INLETS = (
    *((1, 0.0098, 2.0, 0.0398, 0.67), (1, 0.0018, 2.0, 0.0292, 0.74)),
    *((1, 0.0045, 2.0, 0.0317, 0.69), (1, 0.0078, 2.0, 0.0379, 0.69)),
    *((1, 0.021, 1.33, 0.0463, 0.75), (1, 0.034, 1.5, 0.0553, 0.54)),
    *((1, 0.0018, 2.5, 0.03, 0.74), (1, 0.0018, 2.5, 0.0243, 0.83)),
    *((1, 0.026, 1.0, 0.0347, 0.81), (1, 0.061, 0.75, 0.04, 0.8)),
    *((1, 0.061, 0.75, 0.0423, 0.82), (2, 0.51, 0.667, 0.0309, 0.8)),
    *((2, 0.486, 0.667, 0.0249, 0.83), (2, 0.515, 0.667, 0.0375, 0.79)),
    *((2, 0.495, 0.667, 0.0314, 0.82), (2, 0.486, 0.667, 0.0252, 0.865)),
    *((2, 0.545, 0.667, 0.04505, 0.73), (2, 0.533, 0.667, 0.0425, 0.705)),
    *((2, 0.522, 0.667, 0.0402, 0.68), (2, 0.498, 0.667, 0.0327, 0.75)),
    *((2, 0.497, 0.667, 0.0339, 0.803), (2, 0.493, 0.667, 0.0361, 0.806)),
    *((2, 0.495, 0.667, 0.0386, 0.71), (2, 0.497, 0.667, 0.0302, 0.835)),
    *((2, 0.495, 0.667, 0.0252, 0.881), (2, 0.493, 0.667, 0.0227, 0.887)),
    *((1, 0.0083, 2.0, 0.0379, 0.69), (1, 0.0145, 1.75, 0.0419, 0.64)),
    *((1, 0.034, 1.5, 0.0496, 0.57), (1, 0.01, 2.0, 0.0398, 0.67)),
    *((1, 0.0018, 2.5, 0.0292, 0.74), (1, 0.0045, 2.0, 0.0317, 0.69)),
    *((1, 0.01, 2.0, 0.0398, 0.67), (1, 0.0018, 2.5, 0.0292, 0.74)),
    *((1, 0.0095, 2.0, 0.0317, 0.69), (1, 0.0083, 2.0, 0.0379, 0.69)),
    *((1, 0.03, 1.0, 0.0463, 0.75), (1, 0.034, 1.5, 0.0496, 0.57)),
    *((1, 0.03, 1.5, 0.0496, 0.57), (1, 0.0088, 2.0, 0.0368, 0.68)),
    *((1, 0.003, 2.0, 0.0269, 0.77), (1, 0.03, 1.5, 0.0496, 0.57)),
    *((1, 0.0088, 2.0, 0.0368, 0.68), (1, 0.003, 2.0, 0.0269, 0.77)),
    *((1, 0.0083, 2.0, 0.0379, 0.69), (1, 0.03, 1.0, 0.0473, 0.75)),
    *((1, 0.034, 1.5, 0.0496, 0.57), (2, 0.534, 0.555, 0.0196, 0.9)),
    *((2, 0.519, 0.64, 0.021, 0.9), (2, 0.536, 0.622, 0.0368, 0.83)),
    *((2, 0.5035, 0.719, 0.0478, 0.8), (2, 0.547, 0.8, 0.0598, 0.75)),
    *((2, 0.475, 0.667, 0.0179, 0.97), (2, 0.56, 0.667, 0.0446, 0.85)),
    *((2, 0.56, 0.667, 0.0378, 0.87), (2, 0.5, 0.667, 0.0446, 0.65)),
    *((2, 0.5, 0.667, 0.0378, 0.71),),
)
_MITRED = (5, 37, 46)
_UNSUBMERGED = 0.95  # of the height
_SUBMERGED = 4.0 * np.array([1, 1.1, 1.25, 1.5, 2, 3, 5, 10])  # values of Q / (A √D), in feet


def culvert_code(shape: Row) -> int:
    """Return 0 for a conduit that is no culvert."""
    if shape.says(1, "IRREGULAR") or shape.says(1, "STREET"):
        return 0
    code = whole_number(shape, 7)
    return code if code <= len(_INLETS) else 0


def inlet_curve(code: int, conduit: Link, facts: Facts) -> tuple[np.ndarray, np.ndarray]:
    """Return depths of the headwater in m, and the flow into one barrel at each in m³/s."""
    form, k, m, c, y = _INLETS[code - 1]
    section, height = facts.section(conduit), conduit.full_depth
    slope_term = facts.started_links[conduit.index].slope * (-7.0 if code in _MITRED else 0.5)
    unit_flow = section.area[-1] * np.sqrt(height * FOOT)  # where Q / (A √D) is 1, in feet

    flows = critical_flows(section, facts.is_open(conduit))[1:]
    headwater = k * (flows / unit_flow) ** m
    if form == 1:
        speed_head = (flows / section.area[1:]) ** 2 / (2 * GRAVITY)
        headwater += LEVELS[1:] + speed_head / height - slope_term
    low = np.linspace(0, _UNSUBMERGED, 20)
    low_flows = np.interp(low, np.maximum.accumulate(np.append(0, headwater)), np.append(0, flows))
    high = np.maximum(c * _SUBMERGED**2 + y - slope_term, _UNSUBMERGED + 1e-3)
    all_flows = np.append(low_flows, _SUBMERGED * unit_flow)
    return np.append(low, high) * height, np.maximum.accumulate(all_flows)
