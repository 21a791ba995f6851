"""The node table, `[B, N, 16]`, and the accessors that reads and writes of the tree go through.

A node's numbers share one row of 32-bit words, so a node is one cache line on a CPU and one gather
elsewhere. Accessors take the tree's index as a scalar (one tree) or a vector (trees side by side).
In the one-hot form a vector must list every tree in order, and a scalar's array has one tree.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero_jax.search import one_hot

NO_NODE = -1
TERMINAL = -1  # in `num_children`

# Fields that are read or written together are adjacent.
FIELDS = {
    "value": jnp.float32,
    "pending": jnp.int32,
    "visits": jnp.int32,
    # The edge from the parent.
    "q": jnp.float32,
    "logit": jnp.float32,
    "prior": jnp.float32,
    "parent": jnp.int32,
    "action": jnp.int32,
    # What the model said.
    "reward": jnp.float32,
    "discount": jnp.float32,
    "raw_value": jnp.float32,
    # The frontier: children are tried in order of prior, so this describes all the untried ones.
    "num_children": jnp.int32,
    "next_logit": jnp.float32,
    "next_prior": jnp.float32,
    "rest_logit": jnp.float32,
    "rest_prior": jnp.float32,
}
_COLUMN = {name: column for column, name in enumerate(FIELDS)}
STANDING = slice(_COLUMN["pending"], _COLUMN["q"] + 1)  # what a rule sees of a child


class Record:
    """Words `[..., W]`, from the field `first` on, read by name as `[...]` arrays."""

    def __init__(self, words: Array, first: str = "value", axis: int = -1) -> None:
        self._words, self._offset, self._axis = words, _COLUMN[first], axis % words.ndim

    def __getattr__(self, name: str) -> Array:
        column = _COLUMN[name] - self._offset
        assert 0 <= column < self._words.shape[self._axis], f"{name} was not read"
        word = lax.index_in_dim(self._words, column, self._axis, keepdims=False)
        return lax.bitcast_convert_type(word, FIELDS[name])


def read(table: Array, row: Array, node: Array) -> Record:
    return Record(take(table, row, node))


def read_span(
    table: Array, row: Array, nodes: Array, first: str, last: str, width: int = 0
) -> Record:
    """The fields from `first` to `last` of several nodes of one tree, padded to `width`."""
    start, stop = _COLUMN[first], _COLUMN[last] + 1
    if one_hot.for_reads.get():
        words = jax.vmap(lambda node: take(table[..., start:stop], row, node))(nodes)
    else:
        words = lax.gather(
            table,
            jnp.stack(jnp.broadcast_arrays(row, nodes, np.int32(start)), -1).astype(jnp.uint32),
            lax.GatherDimensionNumbers((1,), (0, 1), (0, 1, 2)),
            (1, 1, stop - start),
            mode="promise_in_bounds",
        )
    return Record(jnp.pad(words, ((0, max(width - len(nodes), 0)), (0, 0))), first)


def write(table: Array, row: Array, node: Array, **fields: Array) -> Array:
    """Sets adjacent fields of a node in each tree. Vectors of trees skip `NO_NODE`."""
    start, words = _COLUMN[next(iter(fields))], pack(**fields)
    if one_hot.for_writes.get():
        span = slice(start, start + len(fields))
        changed = put(table[..., span], (row, node), words)
        return jnp.concatenate([table[..., :start], changed, table[..., span.stop :]], axis=-1)
    column = jnp.full_like(node, start)
    if not node.ndim:
        block, starts = words[None, None], (row, node, column)
        return lax.dynamic_update_slice(table, block, _unsigned(starts))
    indices = jnp.stack([row, node, column], axis=-1)
    dimensions = lax.ScatterDimensionNumbers((1,), (0, 1), (0, 1, 2))
    return lax.scatter(table, indices, words, dimensions, mode="drop")


def pack(**fields: Array) -> Array:
    """Adjacent fields as words."""
    start = _COLUMN[next(iter(fields))]
    assert list(fields) == list(FIELDS)[start : start + len(fields)]
    words = [
        lax.bitcast_convert_type(jnp.asarray(field, FIELDS[name]), jnp.int32)
        for name, field in fields.items()
    ]
    return jnp.stack(words, axis=-1)


def rewrite(table: Array, **fields: Array) -> Array:
    """Sets fields of every node."""
    return pack(**{name: fields.get(name, getattr(Record(table), name)) for name in FIELDS})


def take(array: Array, *index: Array) -> Array:
    """`array[index]`, for indices known to be in range."""
    if one_hot.for_reads.get():
        if index[0].ndim:
            return jax.vmap(one_hot.take)(array, *jnp.broadcast_arrays(*index)[1:])
        return one_hot.take(array, *index)
    if any(i.ndim for i in index):
        return array.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
    tail = array.shape[len(index) :]
    starts: list[Any] = [*index, *[np.int32(0)] * len(tail)]
    sizes = (1,) * len(index) + tail
    return lax.dynamic_slice(array, _unsigned(starts), sizes).reshape(tail)


def take_row[T](arrays: T, row: Array) -> T:
    return jax.tree.map(lambda array: take(array, row), arrays)


def row_indices(batch: Array) -> Array:
    """`arange(len(batch))`, which under `shard_map` varies across devices as `batch` does."""
    return jnp.zeros_like(batch, jnp.int32, len(batch)) + lax.iota(jnp.int32, len(batch))


def put(array: Array, index: tuple[Array, ...], values: Array) -> Array:
    """`array[index] = values`. Vectors of indices skip the entries that are negative."""
    if values.dtype != array.dtype:
        values = values.astype(array.dtype)
    if one_hot.for_writes.get():
        return jax.vmap(one_hot.put)(array, values, *jnp.broadcast_arrays(*index)[1:])
    if any(i.ndim for i in index):
        return array.at[index].set(values, mode="drop", wrap_negative_indices=False)
    starts: list[Any] = [*index, *[np.int32(0)] * values.ndim]
    block = values.reshape((1,) * len(index) + values.shape)
    return lax.dynamic_update_slice(array, block, _unsigned(starts))


def put_column(array: Array, row: Array, column: Array, values: Array) -> Array:
    """`array[row, :, column] = values`."""
    if one_hot.for_writes.get():
        return put(array.swapaxes(1, 2), (row, column), values).swapaxes(1, 2)
    if row.ndim:
        return array.at[row, :, column].set(values, mode="promise_in_bounds")
    starts: list[Any] = [row, np.int32(0), column]
    block = values[None, :, None]
    return lax.dynamic_update_slice(array, block, _unsigned(starts))


def _unsigned(starts: Sequence[Any]) -> list[Any]:
    """XLA clamps every index, and an unsigned one only from above."""
    return [start.astype(np.uint32) for start in starts]
