"""What each step of an unroll should predict."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.core.actions import Actions
from muzero_jax.core.types import PyTree, Step


class Targets(NamedTuple):
    """For K steps of the model from one observation. A mask is False where nothing is known."""

    obs: PyTree  # [B]
    next_obs: PyTree  # [B, K], or [B, 0] where no loss reads them
    legal: Array  # [B, A] at the observation
    action: Array  # [B, K]
    reward: Array  # [B, K]
    discount: Array  # [B, K]
    policy: Array  # [B, K + 1, A], all zero where there is none to learn
    value: Array  # [B, K + 1]
    moved: Array  # [B, K], for next_obs
    outcome_mask: Array  # [B, K], for reward and discount
    value_mask: Array  # [B, K + 1]


def unroll_targets(
    key: Array, rows: Step, returns: Array, actions: Actions | None = None
) -> Targets:
    """Targets from windows of rows and their `[B, K + 1]` returns.

    Past a termination the state absorbs: random actions lead to no reward and no value, and there
    is no policy. Past a truncation nothing is known. Neither looks into the next episode.
    """
    length = returns.shape[1]
    last, discount = rows.last[:, :length], rows.discount[:, :length]
    running = jnp.cumsum(last, axis=1) == 0

    def one_later(flags: Array) -> Array:
        return jnp.pad(flags[:, :-1], ((0, 0), (1, 0)))

    absorbed = one_later(jnp.cumsum(running & (discount == 0), axis=1) > 0)
    decided = running & ~absorbed
    reached = decided | one_later(decided)  # a time limit's final row still has a value
    moved = decided[:, :-1]
    actions = actions or Actions(rows.policy.shape[-1:])
    real = moved.reshape(moved.shape + (1,) * len(actions.shape))
    return Targets(
        obs=jax.tree.map(lambda x: x[:, 0], rows.obs),
        next_obs=jax.tree.map(lambda x: x[:, 1:length], rows.obs),
        legal=rows.legal[:, 0],
        action=jnp.where(real, rows.action[:, : length - 1], actions.random(key, moved.shape)),
        reward=jnp.where(moved, rows.reward[:, : length - 1], 0),
        discount=jnp.where(moved, discount[:, :-1], 0),
        policy=jnp.where(decided[..., None], rows.policy[:, :length], 0),
        value=jnp.where(absorbed, 0, returns),
        moved=moved,
        outcome_mask=(decided | absorbed)[:, :-1],
        value_mask=reached | absorbed,
    )
