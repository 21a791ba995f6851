"""From an environment's settings to its `Task`."""

from typing import Any

from muzero_jax.core.errors import UsageError
from muzero_jax.envs.boards import board_task, minatar_task
from muzero_jax.envs.config import Atari, Board, EnvConfig, Envpool, Gymnasium, MinAtar, Own
from muzero_jax.envs.hosts.atari import atari_task
from muzero_jax.envs.hosts.envpool import envpool_task
from muzero_jax.envs.hosts.gymnasium import gymnasium_task
from muzero_jax.envs.own import own_task
from muzero_jax.envs.task import Task


def make_task(config: EnvConfig, own: Any = None) -> Task:
    match config:
        case Board():
            return board_task(config)
        case MinAtar():
            return minatar_task(config)
        case Atari():
            return atari_task(config)
        case Envpool():
            return envpool_task(config)
        case Gymnasium():
            return gymnasium_task(config)
        case Own() if own is not None:
            return own_task(own, config)
    raise UsageError("This run's environment comes from a script. Pass it in Python, as env=...")
