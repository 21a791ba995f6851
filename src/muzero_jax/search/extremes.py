"""Reductions over a node's children or actions, several in one pass.

On a CPU the number of passes sets both a rule's speed and its compile time. `jnp.max` also takes a
care over NaN that costs more than its comparisons; here NaN gives no particular result.
"""

import contextvars
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

# From this length on floats are compared as integers, which LLVM can vectorise.
_LONG = 24
_INT = np.iinfo(np.int32)
# Set around code that takes little of the search's time, where vectorising would only
# lengthen the compile.
seldom = contextvars.ContextVar("seldom", default=False)


class Reduction(NamedTuple):
    values: Array
    kind: Literal["highest", "lowest", "total"]


def highest(values: Array) -> Reduction:
    return Reduction(values, "highest")


def lowest(values: Array) -> Reduction:
    return Reduction(values, "lowest")


def total(values: Array) -> Reduction:
    return Reduction(values, "total")


def in_one_pass(*reductions: Reduction) -> list[Array]:
    """As in `low, high = in_one_pass(lowest(q), highest(q))`. Results are float32 or int32."""
    is_long = _is_long(reductions[0].values)
    if is_long and len(reductions) == 1:
        # XLA splits a long reduction of one array into slow windows, and leaves a pair alone.
        # The barrier has the values worked out once, in a loop that vectorises.
        only = reductions[0]._replace(values=lax.optimization_barrier(reductions[0].values))
        return [lax.max(*in_one_pass(only, only))]
    operands, starts, combiners, keyed = [], [], [], []
    for values, kind in reductions:
        is_float = jnp.issubdtype(values.dtype, jnp.floating)
        values = values.astype(jnp.float32 if is_float else jnp.int32)
        keyed.append(is_long and not seldom.get() and is_float and kind != "total")
        operands.append(
            _in_order(lax.bitcast_convert_type(values, jnp.int32)) if keyed[-1] else values
        )
        start, combine = (_FLOATS if is_float and not keyed[-1] else _INTEGERS)[kind]
        starts.append(start)
        combiners.append(combine)

    def combine_all(left: list[Array], right: list[Array]) -> list[Array]:
        return [f(a, b) for f, a, b in zip(combiners, left, right, strict=True)]

    results = lax.reduce(operands, starts, combine_all, (0,))
    return [
        lax.bitcast_convert_type(_in_order(result), jnp.float32) if is_key else result
        for result, is_key in zip(results, keyed, strict=True)
    ]


def argmax(scores: Array, lots: Array | None = None) -> tuple[Array, Array]:
    """The index of the highest score, and that score. Ties go to the highest lot, or the first."""
    low_bits = (1 << (len(scores) - 1).bit_length()) - 1
    ranks = low_bits - lax.iota(jnp.int32, len(scores))
    if lots is not None:
        ranks |= lots & ~low_bits

    def better(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
        wins = (a[0] > b[0]) | ((a[0] == b[0]) & (a[1] > b[1]))
        return _larger(a[0], b[0]), lax.select(wins, a[1], b[1])

    if not _is_long(scores) or seldom.get():
        best, rank = lax.reduce((scores, ranks), (np.float32(-np.inf), np.int32(-1)), better, (0,))
    else:
        (best,) = in_one_pass(highest(scores))
        (rank,) = in_one_pass(highest(jnp.where(scores < best, -1, ranks)))
    return low_bits - (rank & low_bits), best


def _is_long(values: Array) -> bool:
    return len(values) >= _LONG and jax.default_backend() == "cpu"


def _in_order(bits: Array) -> Array:
    """Makes floats' bits sort as the floats do. It is its own inverse."""
    return bits ^ ((bits >> 31) & _INT.max)


def _larger(a: Array, b: Array) -> Array:
    return lax.select(a > b, a, b)


_FLOATS: dict[str, Any] = {
    "highest": (np.float32(-np.inf), _larger),
    "lowest": (np.float32(np.inf), lambda a, b: lax.select(a < b, a, b)),
    "total": (np.float32(0), lax.add),
}
_INTEGERS: dict[str, Any] = {
    "highest": (np.int32(_INT.min), lax.max),
    "lowest": (np.int32(_INT.max), lax.min),
    "total": (np.int32(0), lax.add),
}
