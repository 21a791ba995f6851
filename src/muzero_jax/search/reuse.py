"""Keeps the part of a tree that is still of use after some moves."""

import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.search.table import NO_NODE, STANDING, Record, write
from muzero_jax.search.tree import CompactTree


def subtree(tree: CompactTree, moves: Array, legal: Array) -> tuple[CompactTree, Array]:
    """One tree's nodes below `moves`, renumbered from 1, and the new root's child by action.

    Node 0 and the root's other arrays are left for `graft` to replace.
    """
    nodes = Record(tree.nodes)
    index = jnp.arange(len(tree.nodes), dtype=jnp.int32)
    in_use = (nodes.visits > 0) & (index > 0)
    root = jnp.int32(0)
    for move in moves:
        root = jnp.max(
            jnp.where(in_use & (nodes.parent == root) & (nodes.action == move), index, NO_NODE)
        )

    # A learned model may have searched moves that the new root turns out not to allow.
    is_child = in_use & (nodes.parent == root) & legal[nodes.action]
    kept, ancestor = is_child, jnp.maximum(nodes.parent, 0)
    for _ in range(len(index).bit_length()):
        kept, ancestor = kept | kept[ancestor], ancestor[ancestor]

    new_index = jnp.where(kept, jnp.cumsum(kept, dtype=jnp.int32), 0)
    size = 1 + jnp.sum(kept, dtype=jnp.int32)
    old_index = jnp.zeros_like(index).at[new_index].set(index)

    def moved(array: Array) -> Array:
        used = (index < size).reshape(-1, *[1] * (array.ndim - 1))
        return jnp.where(used, array[old_index], jnp.zeros_like(array))

    children = (
        jnp.zeros(len(legal), jnp.int32).at[nodes.action].max(jnp.where(is_child, new_index, 0))
    )
    tree = tree.replace(
        nodes=moved(write(tree.nodes[None], index * 0, index, parent=new_index[nodes.parent])[0]),
        slots=moved(new_index[tree.slots].astype(tree.slots.dtype)),
        logits=moved(tree.logits),
        embeddings=jax.tree.map(moved, tree.embeddings),
        q_bounds=jnp.stack(
            [
                jnp.min(nodes.q, where=kept, initial=jnp.inf),
                jnp.max(nodes.q, where=kept, initial=-jnp.inf),
            ]
        ),
        size=size,
        finite=tree.finite | (size == 1),
    )
    return tree, children


def graft(fresh: CompactTree, kept: CompactTree) -> CompactTree:
    """Puts one tree's kept nodes under its freshly evaluated root."""
    nodes, slots, logits, embeddings = jax.tree.map(
        lambda new, old: old.at[0].set(new[0]),
        (fresh.nodes, fresh.slots, fresh.logits, fresh.embeddings),
        (kept.nodes, kept.slots, kept.logits, kept.embeddings),
    )
    tree = fresh.replace(
        nodes=nodes, slots=slots, logits=logits, embeddings=embeddings,
        q_bounds=kept.q_bounds, size=kept.size, finite=fresh.finite & kept.finite,
    )  # fmt: skip
    child = tree.candidates.child
    tree = tree.with_parts({"standing": jnp.where(child > 0, nodes[child, STANDING].T, 0)})
    visits, q = tree.candidates.records.visits, tree.candidates.records.q
    total = 1 + jnp.sum(visits, dtype=jnp.int32)
    value = (tree.root_value + jnp.sum(visits * q)) / total
    zero = jnp.zeros_like(total)
    return tree.replace(
        nodes=write(nodes[None], zero, zero, value=value, pending=zero, visits=total)[0]
    )
