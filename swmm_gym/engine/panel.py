"""All the readings that a step needs, taken together."""

import ctypes
import struct
from functools import partial

from swmm_gym.engine.engine import SWMMEngine
from swmm_gym.engine.meters import Meter, Statistics, connect_total
from swmm_gym.engine.statistics import storage_factor
from swmm_gym.errors import SolverError

# Readings in SI: totals since the start, then the settings of owned links, then other meters.
State = list[float]
TIME, FLOODED, OUTFLOW, ENERGY, RAIN, STORED, UNACCOUNTED = TOTALS = range(7)
_ROUTING_TOTALS = struct.Struct("9d8x2d")
_ABSURD = 1e30  # not far beyond it, float32 overflows


class Panel:
    """Keeps the state before and after the last step. Ask for slots, then `start` each episode."""

    def __init__(self, engine: SWMMEngine) -> None:
        self.engine = engine
        self.before: State = []
        self.now: State = []
        self._slots: dict[Meter, int] = {}
        for link in engine.owned:
            self.slot(Meter("link_setting", link))

    def slot(self, meter: Meter) -> int:
        return self._slots.setdefault(meter, len(TOTALS) + len(self._slots))

    def start(self) -> None:
        """Connect to the engine's present run and take the first reading."""
        engine = self.engine
        run, units, network = engine.run, engine.model.source.units, engine.network
        meters = list(self._slots)[len(engine.owned) :]
        self._meters = [engine.connect(meter) for meter in meters]
        pumps = [link for link in network.links if link.kind == "pump"]
        self._energy = connect_total("pump_energy", pumps, run, units)[0] if pumps else float
        self._ponds = engine.ponds
        self._to_m3, self._stored_to_m3 = units.volume, storage_factor(units)
        self._totals = Statistics()
        self._totals_pointer = ctypes.byref(self._totals)
        self._unpack_totals = partial(_ROUTING_TOTALS.unpack_from, self._totals)
        self._fill_totals = run.api.swmm_getSystemRoutingTotals
        self._rain = engine.rain[None].depth
        self.read()
        self.before = self.now

    def read(self) -> None:
        time, to_m3 = float(self.engine.elapsed), self._to_m3
        self._fill_totals(self._totals_pointer)
        dry, wet, ground, rdii, external, lost, outflow, evaporated, seeped, at_first, stored = (
            self._unpack_totals()
        )
        net_inflow = dry + wet + ground + rdii + external - lost - outflow - evaporated - seeped
        now = [
            time,
            lost * to_m3 + self._ponds.total,
            outflow * to_m3,
            self._energy(),
            self._rain(time),
            stored * self._stored_to_m3,
            net_inflow * to_m3 - (stored - at_first) * self._stored_to_m3,
            *self.engine.settings,
        ]
        for read, factor in self._meters:
            now.append(read() * factor)
        if not -_ABSURD < sum(now) - now[UNACCOUNTED] < _ABSURD:  # which would cancel the rest
            raise SolverError(f"the solver went unstable by {time:g} s; try a shorter ROUTING_STEP")
        self.before, self.now = self.now, now
