from . import wrappers as wrappers
from .config import load_config as load_config
from .engine.engine import SWMMEngine as SWMMEngine
from .env.core import SWMMEnv as SWMMEnv
from .env.features import Feature as Feature
from .env.rewards import CustomRewardFunction as CustomRewardFunction
from .errors import ConfigError as ConfigError
from .errors import ModelError as ModelError
from .errors import RainError as RainError
from .errors import SolverError as SolverError
from .evaluation.compare import evaluate as evaluate
from .evaluation.export import export_episode as export_episode
from .evaluation.lookahead import lookahead as lookahead
from .policy.folder import load_policy as load_policy
from .rllib_env import SWMMMultiAgentEnv as SWMMMultiAgentEnv
from .rllib_env import make_rllib_env as make_rllib_env
from .stack import SWMMParallelEnv as SWMMParallelEnv
from .stack import make_env as make_env
from .stack import validate_config as validate_config
from .training.loop import train as train

__version__: str
