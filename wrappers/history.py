"""A record of every step."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from swmm_gym.env.flat import Info, Outcome
from swmm_gym.files import write_atomically
from swmm_gym.simulator.readings import Quantity
from swmm_gym.wrappers.base import Wrapper

if TYPE_CHECKING:
    import pandas as pd


class History:
    """One row for each reset (step 0) and each step, kept until `clear()`."""

    def __init__(self, agents: list[str], features: list[str]) -> None:
        self._agents, self._features = agents, features
        self._rows: list[tuple[Info, list[float], np.ndarray]] = []
        self.episodes = 0

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, facts: Info, settings: list[float], observation: np.ndarray) -> None:
        self._rows.append(({"episode": self.episodes - 1, **facts}, settings, observation))

    def clear(self) -> None:
        self._rows.clear()

    def to_frame(self) -> "pd.DataFrame":
        """Return episode, storm, step, reward, info, `setting:<agent>`, `obs:<agent>:<name>`."""
        import pandas as pd

        facts, settings, observations = zip(*self._rows) if self._rows else ((), (), ())
        # The prefixes also keep a spreadsheet from taking an id for a formula.
        parts = (
            pd.DataFrame(list(facts)),
            pd.DataFrame(list(settings), columns=[f"setting:{name}" for name in self._agents]),
            pd.DataFrame(list(observations), columns=[f"obs:{name}" for name in self._features]),
        )
        return pd.concat(parts, axis=1)

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        write_atomically(Path(path), self.to_frame().to_csv(index=False).encode())


class RecordHistory(Wrapper):
    """Keep a `History` of what passes this point, with the settings that the links really had.

    Reach it with `env.get_wrapper_attr("history")`.
    """

    played: list[tuple[int, list[float]]]  # this simulation's settings, each with its start time

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self._need_vectors()
        self._start_history()

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("history", "played")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_history()

    def reset_flat(self, seed: int | None, options: Info | None) -> tuple[np.ndarray, Info]:
        vector, info = self.inner.reset_flat(seed, options)
        self.history.episodes += 1
        settings = self._record(vector, 0.0, info)
        if not self.core.resumed:
            self.played = [(0, settings)]
        return vector, info

    def step_flat(self, action: list[float]) -> Outcome:
        began = self.core.engine.elapsed
        vector, reward, _, _, info = outcome = self.inner.step_flat(action)
        self.played.append((began, self._record(vector, reward, info)))
        return outcome

    def _start_history(self) -> None:
        features = [
            f"{agent}:{name}" for agent, names in self.feature_names.items() for name in names
        ]
        self.history = History(list(self.core.engine.agents), features)
        self.played = []
        self.core.engine.simulator.cut_outs = {}

    def _record(self, vector: np.ndarray, reward: float, info: Info) -> list[float]:
        core, engine = self.core, self.core.engine
        settings = [
            engine.read(Quantity("link_setting", agent.link)) for agent in engine.agents.values()
        ]
        facts = {"storm": core.storm, "step": core.steps, "reward": reward, **info}
        self.history.add(facts, settings, vector.copy())
        return settings
