"""The first step of a simulation: follow the rules from the root to an edge to evaluate."""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.search.extremes import argmax
from muzero_jax.search.forms import Form, sealed
from muzero_jax.search.rules import Rule, is_compact
from muzero_jax.search.selection import best_child
from muzero_jax.search.table import TERMINAL, read, take
from muzero_jax.search.views import Viewer

# Most nodes have few children, so the serial form also compiles the rule for just these many,
# and for up to that many.
_EXACT_COUNTS = (1, 2)
_FEW = 6


class Edge(NamedTuple):
    root_slot: Array
    first_step: Array  # the node in that slot, or 0
    parent: Array
    slot: Array
    child: Array  # 0 if the edge is new
    depth: Array  # of the child
    score: Array  # the root's winning score: -inf if it passes, +inf if any rule gave NaN

    def below(self, slot: Array, child: Array) -> "Edge":
        return self._replace(parent=self.child, slot=slot, child=child, depth=self.depth + 1)


class Stride(NamedTuple):
    """An edge, and a guess at its child that was known before the rule had run."""

    edge: Edge
    guess: Array
    guessed_right: Array


def descend(
    viewer: Viewer,
    slot: Array,
    score: Array,
    *,
    rule: Rule,
    max_depth: int | Array | None,
    form: Form,
    shallow: bool,
) -> Edge:
    """Goes on from the root's `slot`. In `shallow` trees few special cases repay compiling."""

    def can_go_on(edge: Edge) -> Array:
        child = read(viewer.tree.nodes, viewer.row, edge.child)
        is_open = (edge.child > 0) & (child.visits > 0) & (child.num_children != TERMINAL)
        return is_open if max_depth is None else is_open & (edge.depth < max_depth)

    step = functools.partial(_step, viewer, rule, form, shallow)

    def follow_guesses(edge: Edge) -> Edge:
        # Going on from the guess, and only checking it in the loop's condition, lets a processor
        # start on the next level while it is still working out this one.
        def guessed(stride: Stride) -> Edge:
            return stride.edge._replace(child=stride.guess)

        return lax.while_loop(
            lambda stride: stride.guessed_right & can_go_on(guessed(stride)),
            lambda stride: step(guessed(stride)),
            Stride(edge, edge.child, edge.child > 0),
        ).edge

    child, zero = take(viewer.tree.candidates.child, viewer.row, slot), jnp.zeros_like(slot)
    go_on = follow_guesses if form == "serial" else lambda edge: step(edge).edge
    return lax.while_loop(can_go_on, go_on, Edge(slot, child, zero, slot, child, zero + 1, score))


def _step(viewer: Viewer, rule: Rule, form: Form, sparing: bool, edge: Edge) -> Stride:
    """Chooses among the children of `edge.child`."""
    tree, row = viewer.tree, viewer.row
    full_width = tree.slots.shape[-1]

    def choose(most: int, exact: int | None) -> Stride:
        children = take(tree.slots, row, edge.child)[: most + 2].astype(jnp.int32)
        if is_compact(rule):
            node = viewer.compact(edge.child, edge.depth, children, exact)
        else:
            node = viewer.every_action(edge.child, edge.depth, children)
        slot, score = best_child(rule, node, viewer.many_leaves)
        chosen = edge.below(slot, take(children, slot))
        chosen = chosen._replace(score=jnp.where(score == jnp.inf, score, edge.score))
        usual = argmax(node.visits.astype(jnp.float32))[0] if most <= _FEW else slot
        return Stride(chosen, take(children, usual), slot == usual)

    def first_child() -> Stride:
        none = jnp.zeros_like(edge.slot)
        return Stride(edge.below(none, none), none, none > 0)

    if not is_compact(rule):
        return choose(full_width, None)
    cases = _cases(full_width, sparing) if form == "serial" else [(full_width, None)]
    tried = read(tree.nodes, row, edge.child).num_children
    case = sum((tried > most for most, _ in cases[:-1]), (tried > 0).astype(jnp.int32))
    branches = [sealed(functools.partial(choose, *c), form) for c in cases]
    return lax.switch(case, [first_child, *branches])


def _cases(full_width: int, sparing: bool) -> list[tuple[int, int | None]]:
    """The rule is compiled for each of these: (the most children, their count if it is exact)."""
    cases: list[tuple[int, int | None]] = []
    sparing &= full_width > 2 * _FEW
    if not sparing:
        cases += [(count, count) for count in _EXACT_COUNTS if count <= full_width]
    if full_width > 2 * _FEW:
        cases.append((2 if sparing and full_width < 4 * _FEW else _FEW, None))
    return cases if cases[-1][0] == full_width else [*cases, (full_width, None)]
