"""Synthetic storms."""

import math

import numpy as np

from swmm_gym.config.rain import Idf, Storms
from swmm_gym.model.storm import Storm

_BACKGROUND = 0.05  # rain between peaks, relative to a peak
_ROUGHNESS = 0.35  # of the logarithm of intensity, from one quarter of an hour to the next


def generate(settings: Storms, shares: np.ndarray, rng: np.random.Generator) -> Storm:
    """Draw a storm. Its depth is the mean over gages, weighted by their `shares` of the area."""
    steps_per_hour = 3600 / settings.interval
    steps = max(1, round(rng.uniform(*settings.duration_h) * steps_per_hour))
    if settings.idf:
        shape = _chicago(settings.idf, steps, settings.interval, rng)
        depth = shape.sum()
        rain = np.tile(shape[:, None], len(shares))
    else:
        depth = rng.uniform(*settings.depth_mm)
        shape = _peaks(int(rng.integers(*settings.peaks, endpoint=True)), steps, rng)
        rain = np.column_stack([shape * _roughness(steps, steps_per_hour, rng) for _ in shares])

    def unevenness(key: str) -> float:
        """A design storm falls evenly, unless the config says otherwise."""
        even = settings.idf and key not in settings.model_fields_set
        return 0.0 if even else getattr(settings, key)

    rain *= rng.lognormal(0, unevenness("gage_spread"), len(shares)) / rain.sum(axis=0)
    lags = (rng.uniform(0, unevenness("gage_lag_h"), len(shares)) * steps_per_hour).round()
    lags = (lags - lags.min() + round(rng.uniform(*settings.lead_h) * steps_per_hour)).astype(int)
    depths = np.zeros((steps + lags.max(), len(shares)))
    for gage, lag in enumerate(lags):
        depths[lag : lag + steps, gage] = rain[:, gage]
    depths *= depth / (depths.sum(axis=0) @ shares)
    return Storm(depths * steps_per_hour, "mm/h", settings.interval)


def longest(settings: Storms) -> int:
    """Return a bound, in seconds, on the length of a storm with its dry lead."""
    hours = settings.lead_h[1] + settings.gage_lag_h + settings.duration_h[1]
    return math.ceil(hours * 3600) + 3 * settings.interval


def _peaks(count: int, steps: int, rng: np.random.Generator) -> np.ndarray:
    """Bursts of differing height that rise and fall at differing speeds."""
    time = (np.arange(steps)[:, None] + 0.5) / steps
    offset = time - (np.arange(count) + rng.uniform(0.1, 0.9, count)) / count
    rise, fall = rng.uniform(0.08, 0.35, (2, count)) / count
    bursts = np.exp(-0.5 * (offset / np.where(offset < 0, rise, fall)) ** 2)
    return _BACKGROUND + bursts @ rng.uniform(0.4, 1, count)


def _roughness(steps: int, steps_per_hour: float, rng: np.random.Generator) -> np.ndarray:
    quarters = np.arange(steps) * 4 / steps_per_hour
    knots = rng.normal(0, _ROUGHNESS, math.ceil(quarters[-1]) + 1)
    return np.exp(np.interp(quarters, np.arange(len(knots)), knots))


def _chicago(idf: Idf, steps: int, interval: int, rng: np.random.Generator) -> np.ndarray:
    """Return each step's depth, such that every window round the peak holds its IDF depth."""
    a, before = rng.uniform(*idf.a), rng.uniform(*idf.peak_position)
    from_peak = (np.arange(steps + 1) - before * steps) * interval / 60
    side = np.where(from_peak < 0, -before, 1 - before)
    window = np.maximum(from_peak / side, 1e-12)  # minutes
    return np.diff(side * a / (window + idf.b) ** idf.c * window / 60)
