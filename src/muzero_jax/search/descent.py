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
_EXACT_COUNTS = eval(os.environ.get("EX", "(1, 2)"))
_NARROW_COUNTS = eval(os.environ.get("NW", "(6,)"))


class Edge(NamedTuple):
    root_slot: Array
    first_step: Array  # the node in that slot, or 0
    parent: Array
    slot: Array
    child: Array  # 0 if the edge is new
    depth: Array  # of the child
    score: Array  # the root's winning score: -inf if it waits, +inf if any rule gave NaN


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
        score = jnp.where(score == jnp.inf, score, edge.score)
        return below(edge, slot, take(children, slot))._replace(score=score)

    def first_child(edge: Edge) -> Edge:
        none = jnp.zeros_like(edge.slot)
        return below(edge, none, none)

    def step(edge: Edge) -> Edge:
        if not is_compact(interior_rule):
            return choose(edge, viewer.every_action, full_width)
        # (most children, their count if it is exact), from the narrowest case to the general one.
        cases: list[tuple[int, int | None]] = []
        if form == "serial":
            cases += [(n, n) for n in _EXACT_COUNTS if n <= full_width]
            cases += [(n, None) for n in _NARROW_COUNTS if 2 * n < full_width]
        if not cases or cases[-1][0] < full_width:
            cases.append((full_width, None))
        choices = [
            functools.partial(choose, view=functools.partial(viewer.compact, count=exact), width=most + 2)
            for most, exact in cases
        ]
        tried = read(tree.nodes, row, edge.child).num_children
        case = sum((tried > most for most, _ in cases[:-1]), (tried > 0).astype(jnp.int32))
        return lax.switch(case, [first_child, *choices], edge)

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
    # Only halving may pass, with every score at -inf; otherwise some legal child must win.
    floor = -jnp.inf if isinstance(rule, SequentialHalving) else LOWEST
    # NaN wins as infinity, which no other score can be, so that the winner's score gives it away.
    scores = jnp.where(scores < -LOWEST, jnp.where(scores > floor, scores, floor), jnp.where(scores > 0, -LOWEST, jnp.inf))
    return argmax(jnp.where(node.legal, scores, -jnp.inf), node.lots if isinstance(node, Root) else None)
