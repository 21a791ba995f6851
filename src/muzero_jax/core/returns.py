"""Value targets."""

import jax.numpy as jnp
from jax import Array, lax


def n_step_returns(
    reward: Array,
    discount: Array,
    value: Array,
    last: Array,
    *,
    steps: int,
    gamma: float,
    td_lambda: float = 1.0,
    horizon: Array | None = None,
) -> Array:
    """`G(t, steps)` for the first `T - steps` of `[..., T]` rows, where

        G(t, n) = value[t]                                        if n == 0 or last[t]
                = reward[t] + gamma * discount[t] * G(t+1, n-1)   otherwise.

    Below 1, `td_lambda` mixes `value[t+1]` into each `G(t+1, n-1)`. `[...]` horizons shorten n.
    """
    count = reward.shape[-1] - steps

    def at(array: Array, offset: Array | int) -> Array:
        return lax.dynamic_slice_in_dim(array, offset, count, axis=-1)

    def earlier(later: Array, offset: Array) -> tuple[Array, None]:
        later = td_lambda * later + (1 - td_lambda) * at(value, offset + 1)
        onward = at(reward, offset) + gamma * at(discount, offset) * later
        stop = at(last, offset)
        if horizon is not None:
            stop |= offset >= horizon[..., None]
        return jnp.where(stop, at(value, offset), onward), None

    return lax.scan(earlier, at(value, steps), jnp.arange(steps), reverse=True)[0]
