"""Descent and backup with no loop over levels, each trip of which makes a GPU wait for its host.

Every node chooses its child at once. Pointer jumping then finds where those choices lead from
each node, and what is earned on the way. A leaf's ancestors are the nodes that lead to it.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.search.backup import mean_backup
from muzero_jax.search.descent import Edge, choose_child, edge_if, enters
from muzero_jax.search.rules import Rule, is_compact
from muzero_jax.search.table import NO_NODE, Record, read, rewrite, take, take_row
from muzero_jax.search.tree import CompactTree
from muzero_jax.search.views import Viewer

_HOPS = 6  # links followed in one kernel
# Few nodes can have many children. From this many slots in a batch, it pays to set those apart.
_MANY_SLOTS = 2**22
_FEW_CHILDREN = 6


class Trail(NamedTuple):
    """For each node, the way down to the parent of a simulation's leaf."""

    on_path: Array
    reward: Array  # the discounted sum along it
    discount: Array  # the product


def sweep_down(
    viewer: Viewer, first: Edge, *, rule: Rule, max_depth: int | Array | None
) -> tuple[Edge, Trail]:
    """`descend` in one tree."""
    edges = _every_choice(viewer, rule)
    index = edges.parent
    edges = jax.vmap(edge_if, (0, None, 0))(index == 0, first, edges)
    children = read(viewer.tree.nodes, viewer.row, edges.child)
    links = jnp.where(enters(edges, children, max_depth), edges.child, index)
    ends, reward, discount = _follow(links, children.reward, children.discount)
    on_path = ends == ends[0]
    score = jnp.where(jnp.any(on_path & (edges.score == jnp.inf)), jnp.inf, first.score)
    return take_row(edges, ends[0])._replace(score=score), Trail(on_path, reward, discount)


def sweep_up(
    tree: CompactTree, leaf: Array, answer: Record, trail: Trail, was_pending: bool
) -> CompactTree:
    """`back_up` with the mean, in all trees."""
    nodes = Record(tree.nodes)
    is_leaf, visited = _visited(leaf, trail)
    told = {
        name: jnp.where(is_leaf, getattr(answer, name)[:, None], getattr(nodes, name))
        for name in ("reward", "discount", "raw_value", "num_children")
    }
    passed = (answer.reward + answer.discount * answer.raw_value)[:, None]
    mean, _ = mean_backup(nodes.value, nodes.visits, trail.reward + trail.discount * passed)
    value = jnp.where(is_leaf, told["raw_value"], jnp.where(visited, mean, nodes.value))
    q = jnp.where(visited, told["reward"] + told["discount"] * value, nodes.q)
    edges = visited & (nodes.parent != NO_NODE)
    low = jnp.minimum(tree.q_bounds[:, 0], jnp.min(q, -1, where=edges, initial=jnp.inf))
    high = jnp.maximum(tree.q_bounds[:, 1], jnp.max(q, -1, where=edges, initial=-jnp.inf))
    pending, visits = nodes.pending - (visited & was_pending), nodes.visits + visited
    return tree.replace(
        nodes=rewrite(tree.nodes, value=value, pending=pending, visits=visits, q=q, **told),
        q_bounds=jnp.stack([low, high], axis=-1),
    )


def mark_trail(tree: CompactTree, leaf: Array, trail: Trail) -> CompactTree:
    """`mark_pending` in all trees."""
    pending = Record(tree.nodes).pending + _visited(leaf, trail)[1]
    return tree.replace(nodes=rewrite(tree.nodes, pending=pending))


def _visited(leaf: Array, trail: Trail) -> tuple[Array, Array]:
    is_leaf = lax.broadcasted_iota(jnp.int32, trail.on_path.shape, 1) == leaf[:, None]
    return is_leaf, is_leaf | (trail.on_path & (leaf[:, None] != NO_NODE))


def _every_choice(viewer: Viewer, rule: Rule) -> Edge:
    """The edge that the rule takes out of each node. Those of nodes not entered mean nothing."""
    tree = viewer.tree
    nodes, width = Record(take(tree.nodes, viewer.row)), tree.slots.shape[-1]
    index = lax.iota(jnp.int32, len(nodes.parent))
    ones = jnp.ones_like(nodes.value)
    depths = _follow(jnp.maximum(nodes.parent, 0), ones, ones)[1].astype(jnp.int32)

    def choose(most: int, node: Array) -> Edge:
        zero = jnp.zeros_like(node)
        into = Edge(zero, zero, node, take(depths, node), jnp.float32(0))
        slot, child, score, _ = choose_child(viewer, rule, into, most)
        edge = into.below(slot, child)._replace(score=score)
        if not is_compact(rule):
            return edge
        childless = read(tree.nodes, viewer.row, node).num_children == 0
        return edge_if(childless, into.below(zero, zero), edge)

    choose_in_full = jax.vmap(functools.partial(choose, width))
    if not is_compact(rule) or tree.slots.size < _MANY_SLOTS or width < 4 * _FEW_CHILDREN:
        return choose_in_full(index)
    crowded = (nodes.num_children > _FEW_CHILDREN) & (index > 0)
    place = jnp.cumsum(crowded, dtype=jnp.int32) - 1
    listed = jnp.zeros_like(place, shape=len(index) // (_FEW_CHILDREN + 1))
    listed = listed.at[jnp.where(crowded, place, len(listed))].set(index, mode="drop")
    return jax.vmap(edge_if)(
        crowded,
        take_row(choose_in_full(listed), jnp.maximum(place, 0)),
        jax.vmap(functools.partial(choose, _FEW_CHILDREN))(index),
    )


def _follow(links: Array, reward: Array, discount: Array) -> tuple[Array, Array, Array]:
    """Where links end from each node, with a `Trail`'s sum and product. An end links to itself."""

    def fields(words: Array) -> tuple[Array, Array, Array]:
        ends, reward, discount = jnp.unstack(words, axis=-1)
        reward, discount = (lax.bitcast_convert_type(x, jnp.float32) for x in (reward, discount))
        return ends, reward, discount

    moves = links != lax.iota(jnp.int32, len(links))
    ends, reward, discount = links, jnp.where(moves, reward, 0), jnp.where(moves, discount, 1)
    reach = 1
    while reach < len(links) - 1:
        # One array behind a barrier makes each round one kernel.
        words = [lax.bitcast_convert_type(x, jnp.int32) for x in (ends, reward, discount)]
        way = lax.optimization_barrier(jnp.stack(words, axis=-1))
        ends, reward, discount = fields(way)
        for _ in range(_HOPS - 1):
            ends, further_reward, further_discount = fields(take(way, ends))
            reward, discount = reward + discount * further_reward, discount * further_discount
        reach *= _HOPS
    return ends, reward, discount
