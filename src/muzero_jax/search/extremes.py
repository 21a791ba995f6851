"""Maxima and minima of short vectors."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero_jax.search.forms import WIDEST_REDUCTION


def highest(values: Array) -> Array:
    """`jnp.max` without its care for NaN, which on a CPU costs more than the comparison."""
    if len(values) > WIDEST_REDUCTION:
        return jnp.max(values)
    start = np.array(-np.inf, values.dtype)
    return lax.reduce(values, start, lambda a, b: lax.select(a > b, a, b), (0,))


def lowest(values: Array) -> Array:
    return -highest(-values)


def argmax(scores: Array, lots: Array | None = None) -> tuple[Array, Array]:
    """The index of the highest score, and that score. Ties go to the highest lot, or the first."""
    best = highest(scores)
    index = lax.iota(jnp.int32, len(scores))
    if lots is None:
        return jnp.min(jnp.where(scores < best, len(scores) - 1, index)), best
    low_bits = (1 << (len(scores) - 1).bit_length()) - 1
    return jnp.max(jnp.where(scores < best, 0, (lots & ~low_bits) | index)) & low_bits, best
