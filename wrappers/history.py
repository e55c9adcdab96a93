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
    """One row for each reset (step 0) and each step, kept until `clear()`.

    `RecordHistory` makes it.

    Args:
        agents: The names of the columns of settings.
        features: The names of the columns of observations.

    Examples:
        >>> env = gym.make("SWMM/Ponds-v0", history=True)
        >>> _ = env.reset(seed=0)
        >>> history = env.get_wrapper_attr("history")
        >>> history.to_csv("history.csv")
        >>> history.clear()
        >>> len(history.to_frame())
        0
    """

    def __init__(self, agents: list[str], features: list[str]) -> None:
        self._agents, self._features = agents, features
        self._rows: list[tuple[Info, list[float], np.ndarray]] = []
        self.episodes = 0

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, facts: Info, settings: list[float], observation: np.ndarray) -> None:
        self._rows.append(({"episode": self.episodes - 1, **facts}, settings, observation))

    def clear(self) -> None:
        """Forget all rows."""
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
        """Write the table of `to_frame`.

        Args:
            path: The file, which is replaced if it exists.
        """
        write_atomically(Path(path), self.to_frame().to_csv(index=False).encode())


class RecordHistory(Wrapper):
    """Keep a `History` of what passes this point, with the settings that the links really had.

    Args:
        env: A stack with a vector of observations for each agent.

    Examples:
        >>> env = wrappers.RecordHistory(gym.make("SWMM/Ponds-v0"))
        >>> _ = env.reset(seed=0)
        >>> _ = env.step({"north_gate": 0.5, "south_gate": 1})
        >>> env.get_wrapper_attr("history").to_frame()["setting:north_gate"].tolist()
        [1.0, 0.5]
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
        self.core.engine.simulator.record_settings()

    def _record(self, vector: np.ndarray, reward: float, info: Info) -> list[float]:
        core, engine = self.core, self.core.engine
        settings = [
            engine.read(Quantity("link_setting", agent.link)) for agent in engine.agents.values()
        ]
        facts = {"storm": core.storm, "step": core.steps, "reward": reward, **info}
        self.history.add(facts, settings, vector.copy())
        return settings
