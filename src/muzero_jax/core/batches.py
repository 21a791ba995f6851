"""Pytrees whose leaves share a leading axis."""

import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.core.types import PyTree


def select(condition: Array, if_true: PyTree, if_false: PyTree) -> PyTree:
    """Chooses between two batched pytrees, row by row."""

    def choose(a: Array, b: Array) -> Array:
        return jnp.where(condition.reshape(-1, *[1] * (a.ndim - 1)), a, b)

    return jax.tree.map(choose, if_true, if_false)
