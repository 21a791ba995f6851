"""A 64-bit hash of a position in shogi or a smaller game like it."""

import jax.numpy as jnp
import numpy as np
from jax import Array

# For 81 squares, 14 counts in hand and the colour, and for each value from -1 (empty) to 27.
_KEYS = np.random.default_rng(0).integers(2**32, size=(96, 29, 2), dtype=np.uint32)


def position_hash(board: Array, hand: Array, color: Array) -> Array:
    values = jnp.concatenate([board, hand.ravel(), color[None]])
    return jnp.asarray(_KEYS)[jnp.arange(len(values)), values + 1].sum(0)
