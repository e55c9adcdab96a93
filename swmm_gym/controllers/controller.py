"""What `evaluate`, `train` and `export` need from anything that they play."""

from collections.abc import Callable
from typing import Any

from swmm_gym.controllers.feedback import for_baselines
from swmm_gym.controllers.tuning import Tuner
from swmm_gym.env.scenario import Scenario

Policy = Callable[[Any], Any]  # from an observation to an action


class Controller:
    """A way to steer the agents, which states its own facts. A subclass writes `begin`.

    By default it plays on a flat stack in SI, where an observation holds each agent's upstream and
    downstream depth in m, and an action is a setting for each agent.
    """

    description = "a controller"
    knows_future = False
    erratic = False  # if so, plots show it faintly
    tuned: bool | None = None  # None if there is nothing to tune

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = for_baselines(scenario, watch_only=False)  # the stack that it plays on

    def tune(self, tuner: Tuner) -> None:
        """Fit any parameters, on the train split. It is called once, before the first episode."""

    def begin(self, env: Any, seed: int) -> Policy:
        """Return the policy for the episode that `env` has just begun."""
        raise NotImplementedError

    def caveats(self, name: str) -> list[str]:
        """Return what a reader of its results must know. `name` is what the results call it."""
        if self.knows_future:
            return [f"{name} knows the future rain and the true state: it is a yardstick only."]
        return []

    def details(self) -> dict[str, Any]:
        """Return what else to store with its results, such as its parameters."""
        return {}
