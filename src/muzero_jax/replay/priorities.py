"""Drawing in proportion to weights. Sums are made afresh each time, so none can drift."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.core.actions import inverse_cdf


def draw(key: Array, weights: Array, count: int) -> Array:
    """Indices into flat `weights`, never of a zero.

    A block is drawn, then an entry in it. One running sum over millions of entries would be slower,
    and too coarse in float32.
    """
    width = math.isqrt(len(weights)) + 1
    blocks = jnp.pad(weights, (0, -len(weights) % width)).reshape(-1, width)
    for_block, for_entry = jax.random.uniform(key, (2, count, 1))
    block = inverse_cdf(for_block, jnp.sum(blocks, axis=1)[None])
    return block * width + inverse_cdf(for_entry, blocks[block])
