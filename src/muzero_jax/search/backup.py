"""The last step of a simulation: carry the leaf's value up to the root."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.search.forms import form_of, sealed
from muzero_jax.search.table import NO_NODE, STANDING, Record, put, put_column, read, take, write
from muzero_jax.search.tree import CompactTree

Backup = Callable[[Array, Array, Array], tuple[Array, Array]]
"""`(value, visits, sample) -> (new value, what to pass up)`, element by element.

`sample` is what the child passed up, with the edge's reward and discount applied.
"""


def mean_backup(value: Array, visits: Array, sample: Array) -> tuple[Array, Array]:
    return (value * visits + sample) / (visits + 1), sample


def back_up(
    tree: CompactTree,
    row: Array,
    leaf: Array,
    answer: Record,
    backup: Backup,
    was_pending: bool,
    levels: int | None,
) -> CompactTree:
    """Stores the model's `answer` in `leaf`, and updates its path, in one tree or all."""

    def visited(record: Record, value: Array) -> tuple[Array | None, ...]:
        q = record.reward + record.discount * value
        # A lone leaf is never marked as pending, so the loop need not carry the count.
        return value, record.pending - 1 if was_pending else None, record.visits + 1, q

    def climb(carry: Any) -> Any:
        nodes, node, (value, pending, visits, q), passed, low, high = carry
        pending = pending if was_pending else jnp.zeros_like(visits)
        # Writing before any read keeps XLA from copying the table at each level.
        nodes = write(nodes, row, node, value=value, pending=pending, visits=visits, q=q)
        own = read(nodes, row, jnp.maximum(node, 0))
        parent = read(nodes, row, jnp.maximum(own.parent, 0))
        value, passed = backup(parent.value, parent.visits, own.reward + own.discount * passed)
        q = jnp.where(node > 0, q, jnp.nan)  # the root has no edge, and NaN moves no bound
        low, high = jnp.where(q < low, q, low), jnp.where(q > high, q, high)
        return nodes, own.parent, visited(parent, value), passed, low, high

    # A skipped simulation writes to the root, and must leave its value as it is.
    node = jnp.maximum(leaf, 0)
    nodes = write(
        tree.nodes,
        row,
        node,
        reward=answer.reward,
        discount=answer.discount,
        raw_value=jnp.where(leaf > 0, answer.raw_value, take(tree.root_value, row)),
        num_children=answer.num_children,
    )
    low, high = jnp.unstack(take(tree.q_bounds, row), axis=-1)
    start = (
        nodes,
        leaf,
        visited(read(nodes, row, node), answer.raw_value),
        answer.raw_value,
        low,
        high,
    )
    nodes, *_, low, high = _to_the_root(climb, start, row, levels)
    return tree.replace(
        nodes=nodes, q_bounds=put(tree.q_bounds, (row,), jnp.stack([low, high], axis=-1))
    )


def mark_pending(tree: CompactTree, row: Array, leaf: Array, levels: int | None) -> CompactTree:
    """Notes along the path to `leaf` that a simulation awaits the model."""

    def arrive(nodes: Array, node: Array) -> tuple[Array, Array, Array]:
        return nodes, node, read(nodes, row, jnp.maximum(node, 0)).pending + 1

    def climb(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        nodes, node, pending = carry
        nodes = write(nodes, row, node, pending=pending)
        return arrive(nodes, read(nodes, row, jnp.maximum(node, 0)).parent)

    nodes, *_ = _to_the_root(climb, arrive(tree.nodes, leaf), row, levels)
    return tree.replace(nodes=nodes)


def report(tree: CompactTree, row: Array, slot: Array) -> CompactTree:
    """Brings the root's copy of one child's statistics up to date."""
    child = take(tree.candidates.child, row, slot)
    words = jnp.where(child[..., None] > 0, take(tree.nodes, row, child)[..., STANDING], 0)
    return tree.with_parts({"standing": put_column(tree.candidates.standing, row, slot, words)})


def _to_the_root(climb: Callable[[Any], Any], start: Any, row: Array, levels: int | None) -> Any:
    if levels is None:
        return lax.while_loop(_climbing, sealed(climb, form_of(row)), start)
    # A tree that has arrived stays at `NO_NODE`, where nothing is written.
    return lax.fori_loop(0, levels + 1, lambda _, carry: climb(carry), start)


def _climbing(carry: tuple[Any, ...]) -> Array:
    return jnp.any(carry[1] != NO_NODE)
