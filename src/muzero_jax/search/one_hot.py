"""Reads and writes of one tree's arrays by comparison, which a TPU runs faster than gathers.

Each selects with a mask and never multiplies by it, so infinities and full precision survive.
"""

import contextlib
import contextvars
import math
from collections.abc import Iterator

import jax.numpy as jnp
from jax import Array, lax

# A mask reads every row to find one. That pays only for rows narrower than a TPU's registers.
_WIDEST_ROW = 128

for_reads = contextvars.ContextVar("one_hot_reads", default=False)
for_writes = contextvars.ContextVar("one_hot_writes", default=False)


@contextlib.contextmanager
def used(reads: bool, writes: bool) -> Iterator[None]:
    """Makes `table`'s reads, its writes or both take this form, in the code traced meanwhile."""
    tokens = for_reads.set(reads), for_writes.set(writes)
    try:
        yield
    finally:
        for token in tokens:
            token.var.reset(token)


def take(array: Array, *index: Array) -> Array:
    for position in index:
        if len(array) == 1:
            array = array[0]
        elif math.prod(array.shape[len(index) :]) > _WIDEST_ROW:
            array = lax.dynamic_index_in_dim(array, position, keepdims=False)
        else:
            masked = jnp.where(_at(array, 0, position), array, jnp.zeros_like(array))
            array = jnp.sum(masked, axis=0, dtype=array.dtype)
        index = index[1:]
    return array


def put(array: Array, values: Array, *index: Array) -> Array:
    """A negative index writes nothing."""
    mask = jnp.ones(array.shape, bool)
    for axis, position in enumerate(index):
        mask &= _at(array, axis, position)
    return jnp.where(mask, jnp.broadcast_to(values, array.shape), array)


def _at(array: Array, axis: int, position: Array) -> Array:
    return lax.broadcasted_iota(jnp.int32, array.shape, axis) == position
