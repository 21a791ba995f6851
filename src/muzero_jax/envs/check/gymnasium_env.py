"""Checks a Gymnasium environment by playing it.

Gymnasium's own checker only warns of NaN and of the old `step`, and refuses harmless things such as
float64 in a float32 space.
"""

import inspect
from typing import Any

import numpy as np

from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import PyTree, Spec
from muzero_jax.envs import own
from muzero_jax.envs.check.requirements import (
    describe,
    require,
    require_a_move,
    require_finite,
    users_code,
)
from muzero_jax.envs.hosts import gymnasium
from muzero_jax.envs.hosts.action_spaces import ActionCodec

_EPISODES, _STEPS = 3, 40


def check_gymnasium(env: Any, spec: Spec) -> None:
    from gymnasium.utils.env_checker import data_equivalence

    parameters = inspect.signature(env.unwrapped.reset).parameters
    require(
        "seed" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values()),
        "`reset` takes no seed. Define `reset(self, *, seed=None, options=None)`, and call "
        "`super().reset(seed=seed)` in it.",
    )
    for seed in range(_EPISODES):
        episode = _episode(env, spec, seed)
        require(
            (env.spec and env.spec.nondeterministic)
            or data_equivalence(episode, _episode(env, spec, seed)),
            "The same seed and actions gave different episodes. Call `super().reset(seed=seed)` in "
            "`reset` and draw from `self.np_random`. If the environment cannot be seeded, register "
            "it with `nondeterministic=True`.",
        )


def _episode(env: Any, spec: Spec, seed: int) -> list[PyTree]:
    rng = np.random.default_rng(seed)
    encode = gymnasium.encoder(env.observation_space)
    codec = ActionCodec.of(env.action_space, max(spec.factors or [2]))
    with users_code("`reset`"):
        result = env.reset(seed=seed)
    require(
        isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict),
        "`reset` must return `(observation, info)`, where `info` is a dictionary.",
    )
    obs, info = result
    _check_observation(obs, env.observation_space, "reset")
    mask = _checked_mask(env, obs, info, spec, "reset")
    masked, episode = mask is not None, [encode(obs)]
    for _ in range(min(spec.max_steps, _STEPS)):
        action = own.random_moves(rng, spec, np.ones(spec.num_actions) if mask is None else mask)
        obs, reward, over, info = _checked_step(env, codec.native(action))
        episode.append((encode(obs), reward, over))
        if over:
            break
        mask = _checked_mask(env, obs, info, spec, "step")
        require(
            (mask is not None) == masked,
            "The action mask is sometimes missing. Give it after `reset` and after every `step`.",
        )
    return episode


def _checked_step(env: Any, action: Any) -> tuple[Any, float, bool, dict[str, Any]]:
    form = (
        "`step` must return `(observation, reward, terminated, truncated, info)`. Split Gym's old "
        "`done` into `terminated`, for a real end, and `truncated`, for a time limit."
    )
    with users_code("`step`"):
        try:
            result = env.step(action)
        except ValueError as error:
            # A wrapper meets the old form first.
            if "(expected 5, got 4)" in str(error):
                raise UsageError(form) from error
            raise
    require(isinstance(result, tuple) and len(result) == 5, form)
    obs, reward, terminated, truncated, info = result
    _check_observation(obs, env.observation_space, "step")
    for name, value in {"reward": reward, "terminated": terminated, "truncated": truncated}.items():
        require(
            np.ndim(value) == 0 and _is_numeric(value),
            f"`{name}` from `step` must be a scalar, not {value!r}.",
        )
    require_finite(reward, "The reward from `step`")
    require(isinstance(info, dict), "`info` from `step` must be a dictionary.")
    return obs, float(reward), bool(terminated or truncated), info


def _is_numeric(value: Any) -> bool:
    return np.asarray(value).dtype.kind in "biuf"


def _check_observation(obs: Any, space: Any, method: str) -> None:
    from gymnasium import spaces

    for path, leaf in gymnasium.leaf_spaces(space).items():
        what = f"`observation{''.join(f'[{key!r}]' for key in path)}` from `{method}`"
        try:
            value = np.asarray(gymnasium.part_at(obs, path))
        except (LookupError, TypeError, ValueError) as error:
            raise UsageError(f"{what} is missing or ragged. Its space is {leaf}.") from error
        require(
            _is_numeric(value) and value.shape == leaf.shape,
            f"{what} is {describe(value)}, but its space is {leaf}. Make them agree.",
        )
        require_finite(value, what)
        # Nothing reads a `Box`'s bounds, and another dtype matters only if casting loses something.
        cast = value.astype(leaf.dtype)
        require(
            (leaf.dtype.kind == "f" or (cast == value).all())
            and (isinstance(leaf, spaces.Box) or leaf.contains(cast)),
            f"{what} holds values that its space, {leaf}, cannot. Make them agree.",
        )


def _checked_mask(env: Any, obs: Any, info: Any, spec: Spec, method: str) -> np.ndarray | None:
    with users_code("`action_masks`"):
        given = gymnasium.action_mask(env, obs, info)
        if given is None:
            return None
        mask = np.asarray(given)
    require(
        mask.shape == (spec.num_actions,) and _is_numeric(mask) and np.isin(mask, (0, 1)).all(),
        f"The action mask after `{method}` must have a 0 or 1 for each of the {spec.num_actions} "
        f"actions, but is {np.array2string(mask, threshold=10)}.",
    )
    require_a_move(mask, spec, method)
    return mask
