"""New policies and values for stored rows, and how far their returns should look ahead."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.agents.config import Reanalyse
from muzero_jax.core.types import Decision, Exploration, Player, PyTree, Step, TimeStep


def decide_again(player: Player, params: PyTree, key: Array, rows: Step, span: slice) -> Decision:
    """A player's `[B, T]` decisions in a span of each window."""
    obs, legal = jax.tree.map(lambda x: lax.collapse(x[:, span], 0, 2), (rows.obs, rows.legal))
    explore = Exploration(temperature=jnp.zeros(len(legal), jnp.float32))
    decision = player.act(params, key, TimeStep.showing(obs, legal), explore)
    return jax.tree.map(lambda x: x.reshape(len(rows.last), -1, *x.shape[1:]), decision)


def horizons(config: Reanalyse, td_steps: int, age: Array, updates: Array) -> Array:
    """The steps of real reward in each return. Old rows followed an outdated policy."""
    steps = jnp.full_like(age, td_steps)
    if config.shorten_every is not None:
        steps = jnp.maximum(td_steps - age // config.shorten_every, 1)
    if config.search_value_age is not None:
        trusted = (age > config.search_value_age) & (updates >= config.search_value_start)
        steps = jnp.where(trusted, 0, steps)
    return steps
