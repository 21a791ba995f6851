"""Random numbers hashed from a key, for tie-breaks and Dirichlet noise.

On a CPU each use of `jax.random` adds a tenth to the search's compile time, and its bits can cost
more than the search. These have no use beyond the search that draws them.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_MURMUR3_FINALISER = ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1))


def draw_lots(key: Array, shape: tuple[int, ...], stream: int | Array = 0) -> Array:
    """Uniform non-negative int32s. Each `stream` gives other ones."""
    words = jax.random.key_data(key)
    bits = lax.iota(jnp.uint32, math.prod(shape)).reshape(shape)
    for word in (words[0], words[-1], jnp.asarray(stream, jnp.uint32)):
        bits = bits + word
        for shift, odd in _MURMUR3_FINALISER:
            bits = (bits ^ (bits >> shift)) * np.uint32(odd)
    return (bits >> 1).astype(jnp.int32)


def draw_uniform(key: Array, shape: tuple[int, ...], stream: int | Array) -> Array:
    """Uniform floats strictly between 0 and 1."""
    return ((draw_lots(key, shape, stream) >> 8).astype(jnp.float32) + 0.5) * 2.0**-23
