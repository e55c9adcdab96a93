"""Advancing the solver by a step, in one stride where that will do and in several where not."""

import math
from collections.abc import Sequence
from fractions import Fraction

from swmm_gym.model.episode import Episode
from swmm_gym.model.model import Model
from swmm_gym.model.network import Link
from swmm_gym.simulator.protocol import SettingsOverTime
from swmm_gym.simulator.swmm.link_volumes import LinkVolumes
from swmm_gym.simulator.swmm.readers import SETTING
from swmm_gym.simulator.swmm.simulation import Simulation
from swmm_gym.simulator.swmm.wells import wells_to_guard

_FLOW_SAMPLING_STRIDE = 5  # s; a look at flows more often than this costs more than it gains


class Stepper:
    """Gives one simulation's owned links their settings, and moves its clock."""

    def __init__(
        self,
        simulation: Simulation,
        model: Model,
        episode: Episode,
        owned: Sequence[Link],
        link_volumes: LinkVolumes,
    ) -> None:
        self._simulation, self._network = simulation, model.network
        self._start, self._duration = episode.start, episode.seconds
        self._indexes = [link.index for link in owned]
        self._set_value = simulation.api.swmm_setValue
        self.elapsed, self.ended = 0, False
        # What the links have, as far as their agents know, and what the solver was last given.
        self.settings = [simulation.api.swmm_getValue(SETTING, index) for index in self._indexes]
        self._written = self.settings
        self._last_change = 0
        self._close_times = {
            at: link.close_time for at, link in enumerate(owned) if link.close_time
        }
        self._wells = wells_to_guard(model.network, owned, simulation, model.source.units)
        self._link_volumes = link_volumes
        self._in_parts = bool(self._close_times or self._wells or link_volumes.links)
        self._whole_steps = _whole_seconds(model.network.routing_step)
        self.cut_outs: dict[int, SettingsOverTime] | None = None

    def advance(self, targets: list[float], seconds: int) -> None:
        if self._in_parts:
            self._advance_in_parts(targets, self.elapsed + seconds)
        else:
            self.settings = targets
            self._stride(targets, seconds)

    def _advance_in_parts(self, targets: list[float], end: int) -> None:
        """Take short strides while orifices travel, wells are low or flows are being summed."""
        if targets != self.settings:
            self._last_change = self.elapsed
        for well in self._wells:
            well.begin_step(targets)
        while self.elapsed < end and not self.ended:
            began = self.elapsed
            stride = int(min(end - began, self._longest_stride(targets)))
            self.settings = self._settings_after(targets, stride)
            self._stride(self._with_cut_outs(self.settings, stride), stride)
            self._link_volumes.add(self.elapsed - began, began == self._last_change)
        if self.settings != self._written:  # what a cut-out takes off is not a change of setting
            self._write(self.settings)

    def _longest_stride(self, targets: list[float]) -> float:
        longest, whole = math.inf, self._whole_steps
        if any(targets[at] != self.settings[at] for at in self._close_times):
            longest = math.ceil(self._network.routing_step)
        if self._link_volumes.links:
            # Flows change fastest just after a gate has moved, so the strides start small.
            shortest = 1 if self._network.step_varies else whole
            growing = max(self.elapsed - self._last_change, shortest)
            longest = min(longest, growing, math.ceil(_FLOW_SAMPLING_STRIDE / whole) * whole)
        for well in self._wells:
            if (safe := well.safe_seconds()) < longest:
                longest = min(longest, max(safe // whole, 1) * whole)
        return longest

    def _settings_after(self, targets: list[float], seconds: int) -> list[float]:
        """Return the targets, but for orifices on their way: the solver's API would snap those."""
        settings = targets.copy()
        for at, close_time in self._close_times.items():
            reach, gap = seconds / close_time, targets[at] - self.settings[at]
            if abs(gap) > reach + 1e-9:
                settings[at] = self.settings[at] + math.copysign(reach, gap)
        return settings

    def _with_cut_outs(self, wanted: list[float], seconds: int) -> list[float]:
        settings = wanted.copy()
        for well in self._wells:
            if well.safe_seconds() < seconds:
                well.cut_out(settings, seconds)
            if self.cut_outs is not None:
                for at in well.pumps:
                    self.cut_outs.setdefault(at, {})[self.elapsed] = settings[at]
        return settings

    def _stride(self, settings: list[float], seconds: int) -> None:
        if settings != self._written:
            self._write(settings)
        self.elapsed += seconds
        if self._simulation.stride(seconds) or self.elapsed >= self._duration:
            # The solver's period can fall a second short of the file's.
            simulated = self._simulation.pyswmm.current_time - self._start
            self.elapsed, self.ended = round(simulated.total_seconds()), True

    def _write(self, settings: list[float]) -> None:
        for index, setting in zip(self._indexes, settings):
            self._set_value(SETTING, index, setting)
        self._written = settings


def _whole_seconds(routing_step: float) -> int:
    """Return the shortest stride that cuts no routing step, or else one just over a step."""
    whole = Fraction(routing_step).limit_denominator(1000).numerator
    return whole if whole <= 10 * max(routing_step, 1) else math.ceil(routing_step)
