"""Drawing in proportion to weights. Sums are made afresh each time, so none can drift."""

import math

import jax
import jax.numpy as jnp
from jax import Array


def draw(key: Array, weights: Array, count: int) -> Array:
    """Indices into flat `weights`, never of a zero.

    A block is drawn, then an entry in it. One running sum over millions of entries would be slower,
    and too coarse in float32.
    """
    width = math.isqrt(len(weights)) + 1
    blocks = jnp.pad(weights, (0, -len(weights) % width)).reshape(-1, width)
    for_block, for_entry = jax.random.uniform(key, (2, count, 1))
    block = _choose(for_block, jnp.sum(blocks, axis=1)[None])
    return block * width + _choose(for_entry, blocks[block])


def _choose(uniform: Array, weights: Array) -> Array:
    """The last positive entry that starts at or before the draw, whatever the rounding."""
    ends = jnp.cumsum(weights, axis=-1)
    index = jnp.arange(weights.shape[-1], dtype=jnp.int32)[None]
    reached = (ends - weights <= uniform * ends[:, -1:]) & (weights > 0)
    first = jnp.argmax(weights > 0, axis=-1, keepdims=True).astype(jnp.int32)
    return jnp.max(jnp.where(reached, index, first), axis=-1)
