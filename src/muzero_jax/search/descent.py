"""The first step of a simulation: follow the rules from the root to an edge to evaluate."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.search.extremes import argmax
from muzero_jax.search.forms import Form
from muzero_jax.search.halving import SequentialHalving
from muzero_jax.search.node import Node, Root
from muzero_jax.search.noise import LOWEST
from muzero_jax.search.rules import Rule, is_compact
from muzero_jax.search.table import TERMINAL, read, take
from muzero_jax.search.views import Viewer
import os
# Most nodes have few children, so the serial form compiles a rule for these widths too.
_NARROW_WIDTHS = eval(os.environ.get("NW", "(4, 12)"))


class Edge(NamedTuple):
    root_slot: Array
    first_step: Array  # the node in that slot, or 0
    parent: Array
    slot: Array
    child: Array  # 0 if the edge is new
    depth: Array  # of the child
    score: Array  # the root's winning score: -inf if it waits, NaN if any rule gave NaN


def descend(
    viewer: Viewer,
    root: Node,
    root_children: Array,
    *,
    root_rule: Rule,
    interior_rule: Rule,
    max_depth: int | Array | None,
    form: Form,
) -> Edge:
    tree, row, many_leaves = viewer.tree, viewer.row, viewer.many_leaves
    full_width = tree.slots.shape[-1]

    def below(edge: Edge, slot: Array, child: Array) -> Edge:
        return edge._replace(parent=edge.child, slot=slot, child=child, depth=edge.depth + 1)

    def choose(edge: Edge, view: Callable[[Array, Array, Array], Node], width: int) -> Edge:
        children = take(tree.slots, row, edge.child)[:width].astype(jnp.int32)
        slot, score = _best(interior_rule, view(edge.child, edge.depth, children), many_leaves)
        score = jnp.where(jnp.isnan(score), score, edge.score)
        return below(edge, slot, take(children, slot))._replace(score=score)

    def first_child(edge: Edge) -> Edge:
        none = jnp.zeros_like(edge.slot)
        return below(edge, none, none)

    def step(edge: Edge) -> Edge:
        if not is_compact(interior_rule):
            return choose(edge, viewer.every_action, full_width)
        narrow = [w for w in _NARROW_WIDTHS if 1.5 * w <= full_width and form == "serial"]
        tried = read(tree.nodes, row, edge.child).num_children
        branch = sum((tried + 2 > width for width in narrow), (tried > 0).astype(jnp.int32))
        choices = [
            functools.partial(choose, view=viewer.compact, width=width)
            for width in [*narrow, full_width]
        ]
        return lax.switch(branch, [first_child, *choices], edge)

    def can_go_on(edge: Edge) -> Array:
        child = read(tree.nodes, row, edge.child)
        is_open = (edge.child > 0) & (child.visits > 0) & (child.num_children != TERMINAL)
        return is_open if max_depth is None else is_open & (edge.depth < max_depth)

    # Halving spreads a wave over the root's children itself, and must rank them on real values.
    slot, score = _best(root_rule, root, many_leaves and not isinstance(root_rule, SequentialHalving))
    zero = jnp.zeros_like(slot)
    child = take(root_children, slot)
    return lax.while_loop(can_go_on, step, Edge(slot, child, zero, slot, child, zero + 1, score))


def _best(rule: Rule, node: Node, virtual_loss: bool) -> tuple[Array, Array]:
    scores = jnp.asarray(rule(node.with_virtual_loss() if virtual_loss else node), jnp.float32)
    if scores.shape != node.visits.shape:
        raise ValueError(
            f"a rule must give one score per child, shape {node.visits.shape}, not {scores.shape}"
        )
    if virtual_loss:
        # A leaf that is already waiting for the model has nothing more to tell.
        scores = jnp.where((node.visits == 0) & (node.pending > 0), -1e30, scores)
    # Only halving may pass with every score at -inf; otherwise some legal child must win.
    floor = -jnp.inf if isinstance(rule, SequentialHalving) else LOWEST
    ranked = jnp.where(node.legal, jnp.where(scores > floor, scores, floor), -jnp.inf)
    slot, best = argmax(ranked, node.lots if isinstance(node, Root) else None)
    return slot, jnp.where(jnp.any(node.legal & jnp.isnan(scores)), jnp.nan, best)
