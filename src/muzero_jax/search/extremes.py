"""Reductions over a node's children, several in one pass.

On a CPU the number of passes sets both a rule's speed and its compile time, and the care that
`jnp.max` takes over NaN costs more than its comparisons.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax


class Reduction(NamedTuple):
    values: Array
    start: float
    combine: Callable[[Array, Array], Array]


def _larger(a: Array, b: Array) -> Array:
    return lax.select(a > b, a, b)


def highest(values: Array) -> Reduction:
    return Reduction(values, -np.inf, _larger)


def lowest(values: Array) -> Reduction:
    return Reduction(values, np.inf, lambda a, b: lax.select(a < b, a, b))


def total(values: Array) -> Reduction:
    return Reduction(values, 0, lax.add)


def in_one_pass(*reductions: Reduction) -> tuple[Array, ...]:
    """As in `low, high = in_one_pass(lowest(q), highest(q))`, in float32."""

    def combine(left: tuple[Array, ...], right: tuple[Array, ...]) -> tuple[Array, ...]:
        return tuple(r.combine(a, b) for r, a, b in zip(reductions, left, right, strict=True))

    values = tuple(r.values.astype(jnp.float32) for r in reductions)
    return lax.reduce(values, tuple(np.float32(r.start) for r in reductions), combine, (0,))


def argmax(scores: Array, lots: Array | None = None) -> tuple[Array, Array]:
    """The index of the highest score, and that score. Ties go to the highest lot, or the first."""
    low_bits = (1 << (len(scores) - 1).bit_length()) - 1
    ranks = low_bits - lax.iota(jnp.int32, len(scores))
    if lots is not None:
        ranks |= lots & ~low_bits

    def better(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
        wins = (a[0] > b[0]) | ((a[0] == b[0]) & (a[1] > b[1]))
        return _larger(a[0], b[0]), lax.select(wins, a[1], b[1])

    best, rank = lax.reduce((scores, ranks), (np.float32(-np.inf), np.int32(-1)), better, (0,))
    return low_bits - (rank & low_bits), best
