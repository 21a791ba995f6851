"""Explains what is wrong with an environment, before training on it."""

import contextlib
from typing import Any

from muzero_jax.core.types import Spec
from muzero_jax.envs import own
from muzero_jax.envs.check.game import check_game
from muzero_jax.envs.check.gymnasium_env import check_gymnasium
from muzero_jax.envs.check.requirements import users_code
from muzero_jax.envs.config import Own
from muzero_jax.envs.hosts import gymnasium


def check_env(env: Any, config: Own = Own()) -> Spec:
    """Plays a few short random episodes, and raises a `UsageError` at the first fault.

    `env` is anything that `train` takes as `env`, or a Gymnasium id.
    """
    max_steps = config.max_steps
    with users_code("Making the environment"):
        source = (
            gymnasium.registered(env) if isinstance(env, str) else own.recognise(env, max_steps)
        )
        if isinstance(source, own.OwnGame):
            spec = source.spec
        else:
            spec = gymnasium.factory_task(source, config).spec
    if isinstance(source, own.OwnGame):
        check_game(source)
    else:
        with contextlib.closing(source()) as made:
            check_gymnasium(made, spec)
    return spec
