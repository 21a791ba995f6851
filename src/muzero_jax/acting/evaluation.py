"""Whole episodes of a one-player task, with no exploration."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.core.types import Env, Player, PyTree, TimeStep


class _Episodes(NamedTuple):
    key: Array
    state: PyTree
    step: TimeStep
    playing: Array
    score: Array


def play_episodes(env: Env, player: Player, params: PyTree, key: Array) -> Array:
    """The return of one episode in each environment; NaN where a search failed."""

    def move(now: _Episodes) -> _Episodes:
        key, act_key, step_key = jax.random.split(now.key, 3)
        action, policy, value = player.act(params, act_key, now.step, None)
        state, step = env.step(now.state, step_key, action)
        reward = jnp.where(jnp.isfinite(value + jnp.sum(policy, axis=-1)), step.reward, jnp.nan)
        score = now.score + jnp.where(now.playing, reward, 0)
        return _Episodes(key, state, step, now.playing & ~step.last, score)

    reset_key, key = jax.random.split(key)
    state, step = env.reset(reset_key)
    start = _Episodes(key, state, step, jnp.ones_like(step.last), jnp.zeros_like(step.reward))
    return lax.while_loop(lambda now: jnp.any(now.playing), move, start).score
