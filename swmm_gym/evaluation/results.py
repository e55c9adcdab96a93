"""An evaluation's episodes, summed up and compared."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from swmm_gym import __version__
from swmm_gym.env.scenario import Scenario
from swmm_gym.evaluation.feedback import DEPTHS
from swmm_gym.evaluation.indicators import INDICATORS, Played
from swmm_gym.evaluation.policies import Contender
from swmm_gym.evaluation.verdicts import JUDGED, Verdict, verdict
from swmm_gym.files import write_atomically

FORMAT = 1
REFERENCE = "model"
_HARMLESS_ERROR, _GROSS_ERROR = 1.0, 5.0  # percent


def mean_with_interval(values: Sequence[float] | np.ndarray) -> dict[str, Any]:
    """Return the mean and its 95% Student interval, which one value does not have."""
    mean, count = float(np.mean(values)), len(values)
    if count < 2:
        return {"mean": mean, "low": None, "high": None}
    half = float(stats.t.ppf(0.975, count - 1) * stats.sem(values))
    return {"mean": mean, "low": mean - half, "high": mean + half}


@dataclass(frozen=True)
class Results:
    """What `evaluate` returns. Every policy met the same `storms` with the same `seeds`."""

    scenario: Scenario
    asked: list[str]  # `model` is played as the reference even if it is not among them
    contenders: dict[str, Contender]
    played: dict[str, list[Played]]
    storms: list[int]
    seeds: list[int]
    tuning_episodes: int

    def values(self, policy: str, indicator: str) -> np.ndarray:
        """Return an indicator for each storm."""
        return np.array([episode.indicators[indicator] for episode in self.played[policy]])

    def change(self, policy: str, indicator: str) -> dict[str, Any]:
        """Return the mean difference from `model`, paired by storm, with its interval."""
        return mean_with_interval(
            self.values(policy, indicator) - self.values(REFERENCE, indicator)
        )

    def verdicts(self, policy: str) -> dict[str, Verdict]:
        """Return, by indicator, whether the policy is better than `model`, worse, or neither."""
        changes = {name: self.change(policy, name) for name in INDICATORS}
        reference = {name: self.values(REFERENCE, name).mean() for name in INDICATORS}
        return {name: verdict(name, changes, reference, self.scenario.config) for name in JUDGED}

    def summary(self, policy: str) -> dict[str, Any]:
        """Return each indicator's mean, `change` and verdict, the worst storm and any doubt."""
        worst = int(self.values(policy, "return").argmin())
        return {name: float(self.values(policy, name).mean()) for name in INDICATORS} | {
            "change": {name: self.change(policy, name) for name in INDICATORS},
            "verdicts": self.verdicts(policy),
            "worst_storm": {"storm": self.storms[worst], **self.played[policy][worst].indicators},
            "continuity_warning": self._continuity_spoils(policy),
            "description": self.contenders[policy].description,
            **self.contenders[policy].details,
        }

    @property
    def caveats(self) -> list[str]:
        """What a reader must know before trusting the comparison."""
        config, notes = self.scenario.config, []
        if "mpc" in self.played:
            notes.append("mpc knows the future rain and the true state: it is a yardstick only.")
        if not self.scenario.episodes.test_is_unseen:
            notes.append(
                "The model's own rain is the only storm, so whatever was tuned or trained has seen "
                "it. Set `storms` or `rain_file` for a test on unseen rain."
            )
        elif len(self.storms) == self.scenario.episodes.count(config.split):
            notes.append(f"The {config.split} split holds only {len(self.storms)} storm(s).")
        if untuned := [n for n, c in self.contenders.items() if c.details.get("tuned") is False]:
            notes.append(
                f"The budget left {', '.join(untuned)} untuned, and so weak: raise --tune."
            )
        if any(episode.cut_short for episode in self.played[REFERENCE]):
            notes.append("max_steps cuts episodes short, so later rain and spills do not count.")
        if "efd" in self.played and (unmet := set(config.sensor_noise) - {"depth", *DEPTHS}):
            notes.append(f"efd reads depths, so the noise on {', '.join(sorted(unmet))} spares it.")
        if spoiled := [policy for policy in self.played if self._continuity_spoils(policy)]:
            notes.append(
                f"The solver's continuity error is large enough to spoil the figures of "
                f"{', '.join(spoiled)}. The manual's troubleshooting page has remedies."
            )
        return notes

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each policy and storm."""
        return pd.DataFrame(self._rows(self.asked))

    def to_dict(self) -> dict[str, Any]:
        packages = ("pyswmm", "swmm-toolkit", "gymnasium", "numpy")
        return {
            "format": FORMAT,
            "policies": {policy: self.summary(policy) for policy in self.asked},
            "episodes": self._rows(self.asked),
            "reference": self.summary(REFERENCE) | {"episodes": self._rows([REFERENCE])},
            "caveats": self.caveats,
            "model": self.scenario.config.inp_file.name,
            "split": self.scenario.config.split,
            "storms": self.storms,
            "seeds": self.seeds,
            "tuning_episodes": self.tuning_episodes,
            "versions": {"swmm_gym": __version__} | {p: metadata.version(p) for p in packages},
        }

    def to_json(self, path: str | os.PathLike[str]) -> None:
        write_atomically(Path(path), json.dumps(self.to_dict(), indent=1).encode())

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report, as one self-contained file."""
        from swmm_gym.evaluation.report import render_report  # loads matplotlib

        write_atomically(Path(path), render_report(self).encode())

    def _rows(self, policies: list[str]) -> list[dict[str, Any]]:
        return [
            {"policy": policy, "storm": storm, "seed": seed, **episode.indicators}
            for policy in policies
            for storm, seed, episode in zip(self.storms, self.seeds, self.played[policy])
        ]

    def _continuity_spoils(self, policy: str) -> bool:
        """True if the error is gross, or could account for half of the change in spilled water."""
        error = np.abs(self.values(policy, "continuity_error")).mean()
        spilled = sum(
            self.change(policy, x)["mean"] for x in ("flooding_volume", "overflow_volume")
        )
        unaccounted = self.change(policy, "continuity_volume")["mean"]
        doubtful = error > _HARMLESS_ERROR and abs(unaccounted) > abs(spilled) / 2 > 0
        return bool(error > _GROSS_ERROR or doubtful)
